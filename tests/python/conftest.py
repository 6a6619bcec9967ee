import os

# Several test processes share the cores and the GPU. These are read when the libraries load.
if os.name == "posix":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", str(min(4, len(os.sched_getaffinity(0)))))
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_ENABLE_X64"] = "1"

import importlib.util
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import towline as tw

pytest.register_assert_rewrite("accuracy", "formulas", "hard_matrices", "matrices", "problems")

settings.register_profile(
    "towline",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("towline")


def pytest_runtest_setup(item):
    """`gpu` marks a test that needs one, and its arguments name the packages it needs there."""
    for mark in item.iter_markers("gpu"):
        missing = [name for name in mark.args if importlib.util.find_spec(name) is None]
        if missing or not tw.devices():
            give_up = pytest.fail if os.getenv("TOWLINE_TEST_REQUIRE_GPU") == "1" else pytest.skip
            give_up(f"{missing[0]} is not installed" if tw.devices() else "there is no GPU")


@pytest.fixture(autouse=True)
def _strict_context():
    """A warning that a test does not expect fails it."""
    with warnings.catch_warnings(), tw.Context(threads=min(4, tw.Context().threads)):
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return request.param


@pytest.fixture(params=["auto", "full", "mixed"])
def precision(request):
    return request.param


@pytest.fixture
def require_room():
    def check(needed):
        if (tw.Context().memory_limit or tw.devices()[0].memory) < 1.1 * needed:
            pytest.skip("the GPU, or its limit, has too little memory")

    return check


@pytest.fixture
def python():
    """Runs Python in a process of its own, which must end with status 0."""

    def run(*arguments, **environment):
        inherited = {k: v for k, v in os.environ.items() if not re.match("TOWLINE_(?!TEST_)", k)}
        package = str(Path(tw.__file__).parents[1])
        inherited["PYTHONPATH"] = os.pathsep.join(filter(None, [package, os.getenv("PYTHONPATH")]))
        child = subprocess.run(
            [sys.executable, "-X", "faulthandler", *map(str, arguments)],
            env=inherited | environment,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert child.returncode == 0, child.stdout + child.stderr
        return child

    return run


@pytest.fixture
def scenario(python):
    """Runs a function of scenarios.py, which must reach its end and print nothing."""

    def run(name, *arguments, quiet=True, **environment):
        child = python(Path(__file__).with_name("scenarios.py"), name, *arguments, **environment)
        assert child.stdout == "finished\n", child.stderr
        assert not (quiet and child.stderr), child.stderr

    return run
