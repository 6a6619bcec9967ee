"""empty, pin, to_device and DeviceArray, without other GPU libraries."""

import gc
import pickle
import warnings
import weakref

import numpy as np
import pytest

import towline as tw
from problems import B, M, X, assert_near, assert_solves, random, system

host_memories = pytest.mark.parametrize("memory", ["host", "pinned"])


def is_staged(array):
    assert np.array_equal(tw.to_device(array, device="cuda").numpy(), array)
    tw.to_device(array, device="cuda")
    return {"copy": False, "staged copy": True}[tw.last_report().method]


@host_memories
@pytest.mark.parametrize("order", "CF")
def test_allocated_memory_is_an_ordinary_array(device, dtype, memory, order):
    a, b = system(90, dtype=dtype)
    matrix = tw.empty(a.shape, dtype, order, memory)
    x = tw.empty(90, dtype, memory=memory)
    assert type(matrix) is np.ndarray
    assert (matrix.dtype, matrix.flags[order], matrix.ctypes.data % 256) == (dtype, True, 0)
    matrix[...], x[...] = a, b
    assert_solves(a, b, tw.solve(matrix, x, out=x, device=device))
    assert np.array_equal(matrix, a)


@host_memories
@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (2, 3, 4)])
def test_any_shape_is_allocated(memory, shape):
    array = tw.empty(shape, np.int32, memory=memory)
    array[...] = 7
    assert np.array_equal(array, np.full(shape, 7))


@host_memories
def test_a_view_keeps_its_memory_through_a_collection(memory):
    array = tw.empty((1000, 1000), memory=memory)
    array[...] = 3
    view = array[::7, 5]
    del array
    gc.collect()
    tw.empty((1000, 1000), memory=memory)[...] = 4
    assert (view == 3).all()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((-1,), ValueError),
        (((1,) * 9,), ValueError),
        (((2**40, 2**40),), (ValueError, MemoryError)),
        ((2**70,), OverflowError),
        ((2.5,), TypeError),
        ((2, "float16"), TypeError),
        ((2, ">f8"), TypeError),
        ((2, float, "K"), ValueError),
        ((2, float, "C", "managed"), ValueError),
    ],
)
def test_a_bad_allocation_is_refused(arguments, error):
    with pytest.raises(error):
        tw.empty(*arguments)


def test_pinning_twice_overlapping_and_read_only_all_leave_arrays_usable(device):
    a, b = system(400)
    frozen = a.copy()
    frozen.flags.writeable = False
    with tw.pin(a) as pinned, tw.pin(a), tw.pin(a[100:200]), tw.pin(a[:0]):
        assert pinned is a
        assert_solves(a, b, tw.solve(a, b, device=device))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pin: ")
        with tw.pin(a[:200]), tw.pin(a[100:]), tw.pin(frozen):
            assert_solves(a, b, tw.solve(a, b, device=device))
            assert_solves(a, b, tw.solve(frozen, b, device=device))


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_a_file_mapping_is_pinned_twice_or_warned_of(device, tmp_path, mode):
    M.tofile(tmp_path / "m")
    mapped = np.memmap(tmp_path / "m", float, mode, shape=(2, 2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pin: ")
        with tw.pin(mapped), tw.pin(mapped):
            assert_near(tw.solve(mapped, B, device=device), X)
    assert_near(tw.solve(M, B, device=device), X)


def test_a_pin_ends_before_its_memory_is_freed(monkeypatch):
    unpinned = []
    unpin = tw._native.tow_unpin
    monkeypatch.setattr(tw._native, "tow_unpin", lambda view: unpinned.append(unpin(view)))
    array = np.ones(2**16)
    alive = weakref.ref(array)
    closed = tw.pin(array)
    closed.close()
    closed.close()
    tw.pin(array[10:])
    del closed
    assert len(unpinned) == 1
    del array
    assert (alive(), len(unpinned)) == (None, 2)


def test_a_pinned_array_cannot_move():
    array = np.ones(2**16)
    tw.pin(array)
    with pytest.raises(ValueError, match="resize"):
        array.resize(2**20)


def test_only_numpy_arrays_are_pinned():
    with pytest.raises(TypeError, match="NumPy array"):
        tw.pin([1.0])


@pytest.mark.gpu
def test_pinned_memory_skips_staging_while_it_is_pinned():
    array = random((2048, 2048))
    allocated = tw.empty(array.shape, memory="pinned")
    allocated[...] = array
    assert not is_staged(allocated)
    assert is_staged(array)
    with tw.pin(array):
        with tw.pin(array):
            assert not is_staged(array)
        assert not is_staged(array)
    assert is_staged(array)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["f4", "f8", "c8", "c16", "i4", "i8", ">f8"])
def test_any_layout_goes_to_the_device_and_back(kind):
    parent = np.arange(6 * 70 * 50).reshape(6, 70, 50).astype(kind)
    for array in (parent, parent.T, parent[1, ::-2, 3:], parent[0, 0, 0], parent[:0], parent[2].T):
        there = tw.to_device(array, device="cuda:0")
        assert (there.shape, there.ndim, there.size) == (array.shape, array.ndim, array.size)
        assert (there.nbytes, there.device) == (array.nbytes, "cuda:0")
        assert there.dtype == array.dtype.newbyteorder("=")
        assert np.array_equal(there.numpy(), array)
        assert np.array_equal(tw.to_device(there), array)
    assert there.strides == array.strides


@pytest.mark.gpu
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("where", ["auto", "cpu", "cuda"])
def test_device_arrays_in_give_a_device_array_out(dtype, order, where):
    a, b = (np.array(each, order=order) for each in system(150, 3, dtype))
    matrix, sides = tw.to_device(a), tw.to_device(b)
    for pair in [(matrix, sides), (matrix, b), (a, sides)]:
        x = tw.solve(*pair, device=where)
        assert tw.last_report().device == ("cpu" if where == "cpu" else "cuda:0")
        assert isinstance(x, tw.DeviceArray)
        assert_solves(a, b, x.numpy())
    with tw.factor(matrix, device=where) as factors:
        assert isinstance(factors.solve(sides), tw.DeviceArray)
        assert type(factors.solve(b)) is np.ndarray
        assert_solves(a.T, b, factors.solve(sides, "T").numpy())
    assert np.array_equal(matrix.numpy(), a)
    assert np.array_equal(sides.numpy(), b)


@pytest.mark.gpu
def test_the_output_may_be_on_either_side(precision):
    a, b = system(150, 3)
    x = tw.to_device(b)
    assert tw.solve(tw.to_device(a), x, out=x, overwrite_a=True, precision=precision) is x
    assert_solves(a, b, x.numpy())
    assert_solves(a, b, tw.solve(tw.to_device(a), b, out=np.empty_like(b), precision=precision))


@pytest.mark.gpu
def test_device_arrays_of_mixed_types_follow_numpy():
    x = tw.solve(tw.to_device([[2, 1], [0, 4]]), tw.to_device(B.astype(np.complex64)))
    assert x.dtype == np.complex128
    assert_near(x.numpy(), X)
    assert_near(tw.factor(M).solve(tw.to_device(1j * B + B)).numpy(), 1j * X + X)


@pytest.mark.gpu
def test_a_failure_leaves_a_device_b_unchanged(precision):
    b = tw.to_device(B)
    with pytest.raises(tw.LinAlgError):
        tw.solve(tw.to_device([[1.0, 2.0], [2.0, 4.0]]), b, out=b, precision=precision)
    assert np.array_equal(b.numpy(), B)


@pytest.mark.gpu
def test_a_factorization_keeps_the_device_array_that_it_borrows():
    a, b = system(300)
    factors = tw.factor(tw.to_device(np.asfortranarray(a)), overwrite_a=True)
    tw.to_device(np.full_like(a, np.nan))
    assert_solves(a, b, factors.solve(b))


@pytest.mark.gpu
def test_device_memory_lasts_as_long_as_its_array_or_an_export():
    with tw.Context(device="cuda") as context:
        array = tw.empty((100, 100), memory="device")
        exports = [array.__dlpack__(), array.__dlpack__(max_version=(1, 0))]
        del array
        while exports:
            assert context.memory_in_use >= 80_000
            exports.pop()
        assert context.memory_in_use == 0


@pytest.mark.gpu
def test_a_device_array_reaches_the_host_only_as_a_copy():
    array = tw.to_device(M)
    assert repr(array) == "DeviceArray(shape=(2, 2), dtype=float64, device='cuda:0')"
    assert np.array_equal(np.from_dlpack(array, device="cpu"), M)
    with pytest.raises(BufferError):
        np.from_dlpack(array, device="cpu", copy=False)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(array)


def test_a_device_array_cannot_be_made_from_nothing():
    with pytest.raises(TypeError, match="to_device"):
        tw.DeviceArray()
    with pytest.raises(TypeError, match="to_device: array has type float16"):
        tw.to_device(np.ones(2, np.float16))
