"""Formulas on each kind of memory, and the caches of their kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import towline as tw

pytestmark = pytest.mark.gpu

ONE_FORMULA = """
import numpy as np, towline as tw
assert tw.evaluate("2*x + 1", x=np.ones(3), device="cuda").tolist() == [3, 3, 3]
print(tw.last_report().reason)
"""


def placed(values, memory):
    if memory == "device":
        return tw.to_device(values)
    array = tw.empty(values.shape, values.dtype, memory=memory)
    array[...] = values
    return array


@pytest.mark.parametrize("source", ["host", "pinned", "device"])
@pytest.mark.parametrize("destination", ["host", "pinned", "device"])
def test_arrays_may_be_in_any_memory(device, source, destination):
    values = np.random.default_rng(0).random((1500, 1001))
    x, row = placed(values, source), placed(values[0], source)
    y = placed(np.ones_like(values), destination)
    tw.evaluate("y = y + exp(x) * row", x=x, row=row, y=y, device=device)
    method = "formula"
    if device != "cpu" and (source, destination) != ("device", "device"):
        method = "streamed formula" if "host" in (source, destination) else "mapped formula"
    assert (tw.last_report().device, tw.last_report().method) == (device, method)
    assert_allclose(np.asarray(y), 1 + np.exp(values) * values[0], rtol=2e-15)


def test_device_arrays_in_give_a_device_array_out():
    result = tw.evaluate("x + y > 2", x=tw.to_device(np.arange(3.0)), y=np.ones(3))
    assert isinstance(result, tw.DeviceArray)
    assert_array_equal(result.numpy(), np.array([0, 0, 1], "i4"), strict=True)


@pytest.mark.gpu("cupy")
def test_a_strided_array_on_the_gpu_may_overlap_the_output():
    import cupy

    a = cupy.arange(1e6).reshape(1000, 1000)
    wanted = (a + a.T[::-1] * a[3, 4]).get()
    tw.evaluate("a = a + b*k", a=a, b=a.T[::-1], k=a[3, 4])
    assert_array_equal(a.get(), wanted)


@pytest.mark.large
def test_more_than_2_to_the_32_elements(require_room):
    n = 65600
    require_room(4 * n * n)
    a = tw.empty((n, n), "i4", memory="device")
    tw.evaluate("a = index(0) - 3*index(1)", a=a)
    ends = tw.Kernel(
        "__global__ void ends(const int* a, long long n, int* out) {"
        " out[0] = a[n * n - 1]; out[1] = a[n * n - n]; }",
        "ends",
    )
    out = np.zeros(2, "i4")
    ends.launch(1, 1, a, n, out)
    assert out.tolist() == [-2 * (n - 1), n - 1]
    del a
    tw.release_memory()


def test_a_new_scalar_or_size_compiles_nothing():
    tw.evaluate("x**k + 1.5", x=np.ones(7), k=2, device="cuda")
    for k in (3, 0.5, -1, 7.25):
        result = tw.evaluate("x**k + 1.5", x=np.full(90, 4.0), k=k, device="cuda")
        assert "in memory" in tw.last_report().reason
        assert_allclose(result, 4.0**k + 1.5, rtol=1e-15)


def test_the_disk_cache_serves_a_later_process_and_survives_damage(python, tmp_path):
    def reason():
        return python("-c", ONE_FORMULA, XDG_CACHE_HOME=str(tmp_path)).stdout

    assert "was compiled" in reason()
    assert "disk cache" in reason()
    (file,) = (tmp_path / "towline").iterdir()
    file.write_bytes(file.read_bytes()[:-900] + bytes(900))
    assert "was compiled" in reason()


def test_a_home_that_cannot_be_written_does_no_harm(python):
    child = python("-c", ONE_FORMULA, HOME="/dev/null", XDG_CACHE_HOME="")
    assert ("was compiled" in child.stdout, child.stderr) == (True, "")
