"""CuPy, PyTorch and JAX arrays go in and come out with no copy."""

import gc
import importlib

import numpy as np
import pytest

import towline as tw
from problems import B, M, X, assert_near, assert_solves, random, system

SPIN = """extern "C" __global__ void spin() {
  for (long long start = clock64(); clock64() - start < 400000000;) {}
}"""


class Framework:
    """One library's words for the same few things."""

    def __init__(self, name):
        self.name = name
        self.module = importlib.import_module("jax.numpy" if name == "jax" else name)

    def put(self, array):
        if self.name == "torch":
            return self.module.tensor(np.array(array), device="cuda")
        return self.module.asarray(array)

    def get(self, array):
        if self.name == "torch":
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else np.asarray(array)

    def address(self, array):
        if self.name == "torch":
            return array.data_ptr()
        return array.data.ptr if self.name == "cupy" else array.unsafe_buffer_pointer()


def named(*names):
    return [pytest.param(name, marks=pytest.mark.gpu(name)) for name in names]


@pytest.fixture(params=named("cupy", "torch", "jax"))
def framework(request):
    return Framework(request.param)


@pytest.fixture(params=named("cupy", "torch"))
def mutable(request):
    return Framework(request.param)


def test_their_arrays_are_solved_on_the_gpu_and_the_result_shared(framework, dtype):
    a, b = system(100, 3, dtype)
    matrix = framework.put(a)
    x = tw.solve(matrix, framework.put(b))
    assert tw.last_report().device == "cuda:0"
    imported = framework.module.from_dlpack(x)
    assert framework.address(imported) == x.__cuda_array_interface__["data"][0]
    del x
    gc.collect()
    tw.to_device(np.zeros_like(b))
    assert_solves(a, b, framework.get(imported))
    assert np.array_equal(framework.get(matrix), a)


def test_their_arrays_are_borrowed_not_copied(framework):
    array = framework.put(M)
    assert tw._arrays.operand("a", array).address == framework.address(array)


def test_their_empty_and_integer_arrays_work(framework):
    x = tw.solve(framework.put(np.empty((0, 0))), framework.put(np.empty((0, 3))))
    assert framework.module.from_dlpack(x).shape == (0, 3)
    assert_near(tw.solve(framework.put(M.astype(np.int64)), framework.put(B)).numpy(), X)


def test_a_copy_can_be_asked_for(mutable):
    # JAX does not pass the request on to the producer.
    x = tw.to_device(X)
    imported = mutable.module.from_dlpack(x, copy=True)
    assert mutable.address(imported) != x.__cuda_array_interface__["data"][0]
    assert np.array_equal(mutable.get(imported), X)


def test_the_interface_shares_memory_in_column_order_too(mutable):
    values = random((5, 3), "complex128")
    for array in (tw.to_device(values), tw.to_device(np.asfortranarray(values))):
        imported = (
            mutable.module.asarray(array)
            if mutable.name == "cupy"
            else mutable.module.as_tensor(array, device="cuda")
        )
        assert mutable.address(imported) == array.__cuda_array_interface__["data"][0]
        assert np.array_equal(mutable.get(imported), values)


def test_their_views_are_read_and_written_in_place(mutable):
    a, b = system(40, 4)
    parent = mutable.put(np.repeat(a.T, 2, axis=1))
    sides = mutable.put(b)
    out = sides[:, ::2]
    assert tw.solve(parent[:, ::2].T, out, out=out) is out
    assert_solves(a, b[:, ::2], mutable.get(sides)[:, ::2])
    assert np.array_equal(mutable.get(sides)[:, 1::2], b[:, 1::2])


def test_a_factorization_keeps_their_array_that_it_borrows(mutable):
    a, b = system(300)
    factors = tw.factor(mutable.put(a.T.copy()).T, overwrite_a=True)
    mutable.put(np.full_like(a, np.nan))
    assert_solves(a, b, factors.solve(b))


@pytest.mark.gpu("cupy")
@pytest.mark.parametrize("route", ["dlpack", "interface", "shared"])
def test_work_queued_on_a_cupy_stream_is_waited_for(route):
    import cupy

    class OnlyInterface:
        __cuda_array_interface__ = property(lambda self: b.__cuda_array_interface__)

    ours = tw.to_device(np.zeros(2))
    b = cupy.from_dlpack(ours)
    given = {"dlpack": b, "interface": OnlyInterface(), "shared": ours}[route]
    late, x = cupy.asarray(B), np.empty(2)
    spin = cupy.RawKernel(SPIN, "spin")
    # Whatever is done only once, and might wait for the device, is done first.
    spin.compile()
    tw.solve(M, given, out=x)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        spin((1,), (1,), ())
        b.data.copy_from_device_async(late.data, late.nbytes)
        assert_near(tw.solve(M, given, out=x), X)


@pytest.mark.gpu("cupy")
def test_cupys_reversed_and_managed_arrays_work():
    import cupy

    a, b = system(30)
    assert_solves(a[::-1, ::-1], b, tw.solve(cupy.asarray(a)[::-1, ::-1], b).numpy())
    managed = cupy.ndarray(a.shape, a.dtype, cupy.cuda.malloc_managed(a.nbytes))
    managed.set(a)
    assert_solves(a, b, tw.solve(managed, b))


@pytest.mark.gpu("torch")
def test_work_queued_on_a_pytorch_stream_is_waited_for():
    import torch

    late, x = torch.tensor([4.0, 8.0], dtype=torch.float64, device="cuda"), np.empty(2)
    b = torch.zeros_like(late)
    tw.solve(M, b, out=x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(400_000_000)
        b.copy_(late)
        assert_near(tw.solve(M, b, out=x), X)


@pytest.mark.gpu("torch")
@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_pytorchs_lazy_bits_are_applied_and_gradients_refused(where):
    import torch

    a, b = system(20, dtype="complex128")
    matrix, sides = torch.tensor(a, device=where), torch.tensor(b, device=where)
    assert matrix.mH.is_conj()
    assert sides.conj().imag.is_neg()
    assert_solves(a.conj().T, b, tw.solve(matrix.mH, sides))
    assert_solves(a.real, -b.imag, tw.solve(matrix.real, sides.conj().imag))
    with pytest.raises(ValueError, match="lazily"):
        tw.solve(matrix, sides, out=sides.conj())
    with pytest.raises(TypeError, match=r"solve: a requires a gradient.*detach"):
        tw.solve(matrix.requires_grad_(), sides)


@pytest.mark.gpu("torch")
def test_memory_that_pytorch_pinned_skips_staging():
    import torch

    pinned = torch.ones(2048, 2048, dtype=torch.float64).pin_memory()
    there = tw.to_device(pinned)
    assert tw.last_report().method == "copy"
    assert (there.numpy() == 1).all()


@pytest.mark.gpu("jax")
def test_jaxs_arrays_are_never_written():
    import jax.numpy as jnp

    a, b = system(600)
    matrix, sides = jnp.asarray(a), jnp.asarray(b)
    assert_solves(a, b, tw.solve(matrix, sides, overwrite_a=True).numpy())
    assert_solves(a, b, tw.factor(matrix, overwrite_a=True).solve(b))
    with pytest.raises(ValueError, match="out is read-only"):
        tw.solve(matrix, sides, out=sides)
    # JAX may answer from a copy that it keeps on the host.
    assert np.array_equal(tw.to_device(matrix).numpy(), a)


@pytest.mark.gpu("jax")
def test_work_that_jax_has_queued_is_waited_for():
    import jax

    @jax.jit
    def slowly_add(b):
        return jax.lax.fori_loop(0, 4000, lambda step, b: b + 1, b)

    b = slowly_add(jax.numpy.asarray(B - 4000))
    assert_near(tw.solve(M, b).numpy(), X)
