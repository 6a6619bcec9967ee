"""Decompositions of small matrices, which go through kernels of their own, against LAPACK."""

import numpy as np
import pytest
import scipy.linalg

import towline as tw
from hard_matrices import ORDERS, assert_like_lapack, each, hard, random, residuals, skew
from matrices import adjoint, wide
from poses import HAS_SLOW_DOUBLES, POSE

SHAPES = [(1, 4), (5, 1), (3, 2), (2, 7), (12, 9), (10, 16), (40, 33), (70, 3)]


def assert_batched(device, *shape):
    # The cards that a GPU can pose as have less shared memory, or are too slow for far room.
    is_beyond = (
        min(shape) > 8 if device == "cpu" else POSE and max(shape) > (32 if POSE == "7.5" else 45)
    )
    assert tw.last_report().method.startswith("batched") or is_beyond


def beyond_shared_memory(device, dtype):
    """On the CPU, these would take the same route as those of order 64."""
    n = {4: 245, 8: 173, 16: 124}[np.dtype(dtype).itemsize]
    return [] if device == "cpu" else [(n, n), (n + 84, n - 40), (n - 3, n + 10)]


def enough(a):
    """With so many, a GPU gives each member room in its global memory."""
    return a if min(a.shape[1:]) <= 64 else np.concatenate([a, -a[:12]])


def test_eigh_is_as_accurate_as_lapack(device, dtype):
    for n in [*ORDERS, 100]:
        a = hard(dtype, n, n, hermitian=True)
        half = "LU"[n % 2]
        given = np.where(
            np.tri(n, dtype=bool) if half == "L" else np.tri(n, dtype=bool).T, a, np.nan
        )
        w, v = tw.eigh(given, half, device=device)
        assert_batched(device, n)
        assert (np.diff(w) >= 0).all()
        assert_like_lapack(
            lambda w, v, a=a: (residuals(wide(v) * w[:, None] @ adjoint(v), a), skew(v)),
            (w, v),
            each(scipy.linalg.eigh, a, driver="evd"),
            a,
        )
        alone = tw.eigvalsh(given, half, device=device)
        assert (
            residuals(wide(alone[..., None]), w[..., None]) <= 20 * n * np.finfo(dtype).eps
        ).all()


@pytest.mark.parametrize("n", [17, 32, 50, 64, 96])
def test_a_long_stack_is_decomposed_as_accurately_as_lapack(device, dtype, n):
    a = hard(dtype, n, n, hermitian=True)
    # A GPU takes other routes with hundreds of members, unless it is slow in their precision.
    one_route = device == "cpu" or (HAS_SLOW_DOUBLES and np.finfo(dtype).bits == 64)
    long = np.tile(a, (1 if one_route else 25, 1, 1))
    w, v = (part[-len(a) :] for part in tw.eigh(long, device=device))
    assert_like_lapack(
        lambda w, v: (residuals(wide(v) * w[:, None] @ adjoint(v), a), skew(v)),
        (w, v),
        each(scipy.linalg.eigh, a, driver="evd"),
        a,
    )
    values = tw.eigvalsh(long, device=device)[-len(a) :]
    assert (residuals(wide(values[..., None]), w[..., None]) <= 20 * n * np.finfo(dtype).eps).all()
    if device != "cpu":
        assert_like_lapack(
            lambda u, s, vh: (residuals(wide(u) * s[:, None] @ vh, a), skew(u), skew(adjoint(vh))),
            [part[-len(a) :] for part in tw.svd(long, device=device)],
            each(scipy.linalg.svd, a),
            a,
        )


def test_svd_is_as_accurate_as_lapack(device, dtype):
    for m, n in [*zip(ORDERS, ORDERS, strict=True), *SHAPES, *beyond_shared_memory(device, dtype)]:
        a, k, full = enough(hard(dtype, m, n)), min(m, n), m % 2 == 0

        def errors(u, s, vh, a=a, k=k):
            return (
                residuals(wide(u[..., :k]) * s[:, None] @ vh[:, :k], a),
                skew(u),
                skew(adjoint(vh)),
            )

        found = tw.svd(a, full, device=device)
        assert_batched(device, m, n)
        assert (np.diff(found.S) <= 0).all()
        assert not np.signbit(found.S).any()
        assert_like_lapack(errors, found, each(scipy.linalg.svd, a, full_matrices=full), a)
        alone = tw.svd(a, compute_uv=False, device=device)
        assert (
            residuals(wide(alone[..., None]), found.S[..., None]) <= 100 * np.finfo(dtype).eps
        ).all()


def test_qr_is_as_accurate_as_lapack(device, dtype):
    for m, n in [*zip(ORDERS, ORDERS, strict=True), *SHAPES, *beyond_shared_memory(device, dtype)]:
        a, full = enough(hard(dtype, m, n)), m % 2 == 0
        found = tw.qr(a, "complete" if full else "reduced", device=device)
        assert_batched(device, m, n)
        assert not np.tril(found.R, -1).any()
        lapacks = each(scipy.linalg.qr, a, mode="full" if full else "economic")
        assert_like_lapack(
            lambda q, r, a=a: (residuals(wide(q) @ r, a), skew(q)), found, lapacks, a
        )


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_signs_and_order_are_those_of_one_matrix(device, dtype):
    for m, n in [(2, 2), (3, 3), (4, 4), (9, 9), (7, 4), (3, 6)]:
        a = random(dtype, 40, m, n)
        calls = [tw.svd, tw.qr, lambda a, device: tw.qr(a, "raw", device=device)]
        for call in calls + [tw.eigh] * (m == n):
            alone = each(lambda one, call=call: tuple(call(one, device="cpu")), a)
            for ours, theirs in zip(call(a, device=device), alone, strict=True):
                np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_what_rests_on_the_rank_agrees_with_numpy(device, dtype):
    near = {"rtol": 0, "atol": 2000 * np.finfo(dtype).eps}
    for m, n in [(3, 3), (8, 8), *SHAPES[:-2], *beyond_shared_memory(device, dtype)[1:]]:
        count, spread = (9, 4) if m < 64 else (33, 32)
        a = random(dtype, count, m, n) / spread + np.eye(m, n, dtype=dtype) * 3
        b = random(dtype, count, m, 2) / (spread // 4)
        a[4, 0] = a[5, :, 0] = a[6] = 0
        x, squares, rank, s = tw.lstsq(a, b, 1e-3, device=device)
        inverse = np.linalg.pinv(wide(a), 1e-3)
        np.testing.assert_allclose(x, inverse @ b, **near)
        np.testing.assert_allclose(squares, (abs(b - a @ inverse @ b) ** 2).sum(1), **near)
        np.testing.assert_allclose(s, np.linalg.svdvals(a), **near)
        assert np.array_equal(rank, np.linalg.matrix_rank(a, 1e-3))
        np.testing.assert_allclose(tw.pinv(a, np.full(count, 1e-3), device=device), inverse, **near)
        np.testing.assert_allclose(tw.cond(a[:4], device=device), np.linalg.cond(a[:4]), **near)


@pytest.mark.parametrize("n", [3, 12, 40])
@pytest.mark.parametrize(
    "name", ["eigh", "eigvalsh", "svd", "pinv", "cholesky", "qr", "det", "lu_factor"]
)
def test_a_faulty_member_is_reported_as_it_is_alone_and_spoils_no_other(device, name, n):
    def outcome(a):
        try:
            found = getattr(tw, name)(a, device=device)
        except ValueError as error:
            return type(error), str(error).replace("system 5: ", "")
        return [np.asarray(part) for part in ([found] if hasattr(found, "dtype") else found)]

    sound = random("float64", 9 if device == "cpu" else 520, n, n)
    sound = sound @ sound.mT + np.eye(n)
    for fault in (np.nan, np.inf, -1e6):
        a = sound.copy()
        a[5, 1, 1] = fault
        alone, together = outcome(a[5]), outcome(a)
        if type(alone) is tuple:
            assert together == alone
            continue
        for one, part, clean in zip(alone, together, outcome(sound), strict=True):
            assert np.isfinite(one).all() == np.isfinite(part[5]).all()
            assert np.array_equal(np.delete(part, 5, 0), np.delete(clean, 5, 0))
