"""One large decomposition on the CPU, which the call's threads share."""

import math
import signal
import threading

import numpy as np
import pytest
import scipy.linalg

import towline as tw
from hard_matrices import assert_like_lapack, each, hard, random, residuals, skew
from matrices import adjoint, wide


def some(a, dtype):
    """Each type takes a share of the hard matrices, and float64 all of them."""
    return a if dtype == "float64" else a[np.dtype(dtype).num % 3 :: 3]


def alone(call, a, **keywords):
    return each(lambda one: tuple(call(one, device="cpu", **keywords)), a)


def test_eigh_is_as_accurate_as_lapack(dtype):
    a = some(hard(dtype, 259, 259, hermitian=True), dtype)

    def errors(w, v):
        return residuals(wide(v) * w[:, None] @ adjoint(v), a), skew(v)

    w, v = alone(tw.eigh, a)
    assert (np.diff(w) >= 0).all()
    assert_like_lapack(errors, (w, v), each(scipy.linalg.eigh, a, driver="evd"), a)
    values = each(tw.eigvalsh, a, device="cpu")
    assert (residuals(wide(values[..., None]), w[..., None]) <= 259 * np.finfo(dtype).eps).all()


def test_svd_is_as_accurate_as_lapack(dtype):
    a = some(hard(dtype, 257, 257), dtype)

    def errors(u, s, vh):
        return residuals(wide(u) * s[:, None] @ vh, a), skew(u), skew(adjoint(vh))

    u, s, vh = alone(tw.svd, a)
    assert (np.diff(s) <= 0).all()
    # The LAPACK that Towline ships deflates at 8 times SciPy's tolerance: see docs/operations.md.
    assert_like_lapack(errors, (u, s, vh), each(scipy.linalg.svd, a), a, times=30)
    values = each(tw.svd, a, compute_uv=False, device="cpu")
    assert (residuals(wide(values[..., None]), s[..., None]) <= 257 * np.finfo(dtype).eps).all()


def hard_for_eig(dtype, n):
    """Also those that stall the shifts, split early, lack vectors, or make their entries grow."""
    plain, shift = random(dtype, n, n), np.eye(n, k=-1)
    parted = plain.copy()
    parted[n // 3 :, : n // 3] = 0
    ramp = np.triu(plain, 1) + np.diag(np.linspace(0, 1e-3, n))
    more = [np.roll(np.eye(n), 1, 0), parted, shift, ramp, np.triu(plain, -1), plain - plain.T]
    return np.concatenate([some(hard(dtype, n, n), dtype), np.array(more, dtype)])


def test_eig_is_as_accurate_as_lapack(dtype):
    a = hard_for_eig(dtype, 258)
    # Near 1, so that the residuals are in range.
    units = 2.0 ** np.frexp(abs(a).max((1, 2), keepdims=True))[1]
    plain = (wide(a) / units).astype(dtype)

    def errors(w, v):
        lengths = np.linalg.norm(wide(v), axis=1)
        return abs(plain @ wide(v) - v * wide(w)[:, None]).max((1, 2)), abs(lengths - 1).max(1)

    w, v = alone(tw.eig, a)
    assert_like_lapack(errors, (wide(w) / units[:, 0], v), each(scipy.linalg.eig, plain), a)
    assert (np.where(v.imag == 0, abs(v), 0).max(1) >= 0.9999 * abs(v).max(1)).all()


def test_eigenvectors_with_many_equal_entries_have_unit_length(dtype):
    v = tw.eig(np.ones((301, 301), dtype), device="cpu").eigenvectors
    lengths = [math.hypot(*column.real, *column.imag) for column in v.T]
    assert abs(np.array(lengths) - 1).max() <= 4 * np.finfo(dtype).eps


def test_eigvals_are_those_of_a_normal_matrix(dtype):
    n = 400
    cycle = np.roll(np.eye(n, dtype=dtype), 1, 0)
    q = np.linalg.qr(wide(random(dtype, n, n))).Q
    roots = np.exp(2j * np.pi * np.arange(n) / n)
    for a in (cycle, (q @ cycle @ adjoint(q)).astype(dtype)):
        distances = abs(tw.eigvals(a, device="cpu")[:, None] - roots)
        assert distances.min(0).max() <= n * np.finfo(dtype).eps


def test_halves_of_halves_are_joined():
    a, bound = random("float64", 830, 830), 830 * np.finfo(float).eps
    u, s, vh = tw.svd(a, device="cpu")
    assert abs(u * s @ vh - a).max() <= bound
    w, v = tw.eigh(a + a.T, device="cpu")
    assert abs(v * w @ v.T - a - a.T).max() <= 2 * bound
    assert skew(np.array([u, vh, v])).max() <= bound / 10


@pytest.mark.parametrize("shape", [(300, 300), (530, 129), (200, 400)])
@pytest.mark.parametrize("mode", ["reduced", "complete", "raw"])
def test_qr_is_lapacks(dtype, shape, mode):
    a = random(dtype, *shape)
    for ours, theirs in zip(tw.qr(a, mode, device="cpu"), np.linalg.qr(a, mode), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("call", [tw.eigh, tw.svd, tw.qr, tw.eig])
def test_the_same_threads_give_the_same_bits(call):
    a = random("complex128", 400, 400)
    with tw.Context("cpu", threads=3):
        assert all(map(np.array_equal, call(a), call(a)))


@pytest.mark.parametrize("call", [tw.eigh, tw.svd, tw.qr, tw.eig])
def test_ctrl_c_stops_it(call):
    a = random("float64", 3500, 3500)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt), tw.Context("cpu", threads=2):
        call(a)
    timer.join()
    # Python would raise it after a call that had run to its end, too.
    assert tw._native.tow_last_error() == f"{call.__name__}: cancelled by the progress callback"
