"""CuPy, PyTorch and JAX share a process with Towline, whichever comes first."""

import pytest


@pytest.mark.parametrize("first", ["theirs", "ours"])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.gpu(name.split(".")[0]))
        for name in ["cupy", "torch", "jax.numpy"]
    ],
)
def test_both_libraries_work(scenario, name, first):
    scenario("beside", name, quiet=False, FIRST_LIBRARY=name if first == "theirs" else "")
