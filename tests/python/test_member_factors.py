"""Factors of stacks of small matrices, and solves with them, against LAPACK."""

import pickle

import numpy as np
import pytest
import scipy.linalg

import towline as tw
from hard_matrices import ORDERS, each, random, residuals
from matrices import adjoint, wide


def assert_solves(a, x, b):
    size = abs(wide(a)).sum(-2).max(-1)[..., None] * abs(x).sum(-2)
    assert (
        abs(wide(a) @ x - b).sum(-2) <= 30 * a.shape[-1] ** 0.5 * np.finfo(a.dtype).eps * size
    ).all()


def test_factors_are_lapacks_and_solve(device, dtype):
    for n in [*ORDERS, 131]:
        count, columns = (37 if n < 30 else 5), [1, 3, 9, 35][n % 4]
        a, b = random(dtype, count, n, n), random(dtype, count, n, columns)
        a = a.mT.copy().mT if n % 3 == 0 else a
        kept = tw.factor(a, device=device)
        lu, pivots = pair = tuple(tw.lu_factor(a, device=device))
        assert_solves(a, each(lambda f, p, b: scipy.linalg.lu_solve((f, p), b), lu, pivots, b), b)
        for trans, op in {"N": a, "T": a.mT, "C": adjoint(a)}.items():
            assert_solves(op, kept.solve(b, trans), b)
            assert_solves(op, tw.lu_solve(pair, b, trans, device=device), b)
        assert_solves(a, kept.inv(), np.eye(n))
        assert_solves(a, tw.inv(a, device=device), np.eye(n))
        # cuBLAS, which takes the widest complex ones, chooses other pivots.
        if np.finfo(dtype).bits == 64 and n <= 64:
            assert np.array_equal(pivots, each(scipy.linalg.lu_factor, a)[1])
        assert_solves(a, pickle.loads(pickle.dumps(kept)).solve(b), b)
        ratio = kept.rcond() * np.linalg.cond(wide(a), 1)
        assert ((ratio > 0.9) & (ratio < 10)).all()
        error = 10 * n * np.finfo(dtype).eps * np.linalg.cond(wide(a))
        sign, logarithm = np.linalg.slogdet(wide(a))
        for found in (tw.slogdet(a, device=device), kept.slogdet()):
            assert (abs(found.sign - sign) + abs(found.logabsdet - logarithm) <= error).all()
        if n < 30:
            assert (abs(tw.det(a, device=device) / np.linalg.det(wide(a)) - 1) <= error).all()


@pytest.mark.parametrize("lower", [False, True])
def test_triangles_and_cholesky_factors_read_one_half(device, dtype, lower):
    for n in [*ORDERS, 131]:
        a, b = random(dtype, 11, n, n), random(dtype, 11, n, [1, 3, 9, 35][n % 4])
        a = a + adjoint(a) + 6 * n * np.eye(n, dtype=dtype)
        half = np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T
        given = np.where(half, a, np.nan)
        factor = tw.cholesky(given, upper=not lower, device=device)
        assert not factor[:, ~half].any()
        left = wide(factor if lower else adjoint(factor))
        assert (residuals(left @ adjoint(left), a) <= 4 * n * np.finfo(dtype).eps).all()
        kept = tw.factor(given, assume_a="pos", lower=lower, device=device)
        loaded = pickle.loads(pickle.dumps(kept))
        for trans, op in {"N": np.asarray, "T": np.matrix_transpose, "C": adjoint}.items():
            assert_solves(op(a), kept.solve(b, trans), b)
            assert_solves(op(a), loaded.solve(b, trans), b)
            x = tw.solve_triangular(given, b, trans, lower, device=device)
            assert_solves(op(a * half), x, b)
        small = given / np.float32(8 * n)
        x = tw.solve_triangular(
            np.where(np.eye(n), np.nan, small), b, 0, lower, True, device=device
        )
        assert_solves(np.where(np.eye(n), 1, np.where(half, small, 0)), x, b)


@pytest.mark.parametrize("n", [9, 17, 33, 64, 100, 200, 256])
def test_many_columns_are_solved_with_any_factors(device, dtype, n):
    a, b = random(dtype, 3, n, n), random(dtype, 3, n, 33 + n // 3)
    b = b.mT.copy().mT if n % 2 else b
    b[1, :, 4] = 0
    pair = tuple(tw.lu_factor(a, device=device))
    positive = a + adjoint(a) + 6 * n * np.eye(n, dtype=dtype)
    lower = n % 3 == 0
    half = np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T
    given = np.where(half, positive, np.nan)
    kept = tw.factor(given, assume_a="pos", lower=lower, device=device)
    for trans, op in {"N": np.asarray, "T": np.matrix_transpose, "C": adjoint}.items():
        assert_solves(op(a), tw.lu_solve(pair, b, trans, device=device), b)
        assert_solves(op(positive), kept.solve(b, trans), b)
        x = tw.solve_triangular(given, b, trans, lower, device=device)
        assert_solves(op(positive * half), x, b)
    assert_solves(a, tw.inv(a, device=device), np.eye(n))


def test_a_fault_among_many_columns_is_reported_as_it_is_alone(device):
    a, b = random("float64", 4, 40, 40), random("float64", 4, 40, 70)
    sound = [*tw.lu_factor(a, device=device), b]
    faults = [(0, (7, 7), 0), (0, (30, 2), np.nan), (1, 5, 40), (2, (39, 69), np.inf)]
    for which, place, value in faults:
        lu, pivots, sides = given = [each.copy() for each in sound]
        given[which][2][place] = value
        with pytest.raises(ValueError, match="lu_solve") as alone:
            tw.lu_solve((lu[2], pivots[2]), sides[2], device=device)
        with pytest.raises(type(alone.value), match="lu_solve") as together:
            tw.lu_solve((lu, pivots), sides, device=device)
        assert str(together.value).replace("system 2: ", "") == str(alone.value)


@pytest.mark.parametrize("n", [2, 3, 4, 12, 40])
def test_a_plain_pair_draws_the_warnings_of_kept_factors(device, n):
    a = random("float64", 70, n, n)
    a[5, 0] *= 1e-19
    for given in (a[5], a if device == "cpu" else tw.to_device(a)):
        with pytest.warns(tw.AccuracyWarning, match="ill-conditioned") as kept:
            tw.factor(given, device=device)
        with pytest.warns(tw.AccuracyWarning) as plain:
            lu, pivots = map(np.asarray, tw.lu_factor(given, device=device))
        assert str(plain[0].message) == "lu_" + str(kept[0].message)
    for ours, theirs in zip((lu, pivots), each(scipy.linalg.lu_factor, a), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_ties_and_zeros_among_the_pivots_are_as_in_lapack(device, dtype):
    for n in (2, 3, 4, 7, 20):
        # Rows of the identity with signs, in which nothing is rounded.
        rng = np.random.default_rng(n)
        a = np.eye(n, dtype=dtype)[rng.random((300, n)).argsort()] * np.int8(-1)
        a[:, :, 0] = 1
        a[::7, :, -1] = 0
        assert np.array_equal(tw.det(a, device=device), np.round(np.linalg.det(a)))
        regular = np.delete(a, np.s_[::7], 0)
        for ours, theirs in zip(
            tw.lu_factor(regular, device=device), each(scipy.linalg.lu_factor, regular), strict=True
        ):
            assert np.array_equal(ours, theirs)


def test_kept_factors_take_little_more_than_their_matrices(device):
    a = random("float64", 20000, 3, 3)
    a[7] *= 1e300
    with tw.Context(device=device) as context, tw.factor(a) as kept:
        assert a.nbytes <= kept.nbytes <= 1.01 * a.nbytes
        assert context.memory_in_use <= 1.5 * a.nbytes
        assert_solves(a, kept.solve(a), a)


def test_kept_factors_remember_each_members_verdict(device, dtype):
    a, b = random(dtype, 8, 5, 5), random(dtype, 8, 5, 2)
    a[1, :, 2] = 0
    a[3, 4, 4] = np.nan
    a[4, 0] *= np.finfo(dtype).eps ** 1.5
    a[6] *= np.finfo(dtype).max ** 0.99 / 64
    b[7, 0, 0] = np.inf
    made, solved, direct = np.empty((3, 8), np.int32)
    by_columns = a.mT.copy().mT
    given = by_columns if device == "cpu" else tw.to_device(by_columns)
    kept = tw.factor(given, status=made, device=device, overwrite_a=True)
    assert made.tolist() == [0, -5, 0, -4, 1, 0, 0, 0]
    x = kept.solve(b, status=solved)
    tw.solve(a, b, status=direct, device=device)
    assert solved.tolist() == direct.tolist()
    assert np.isnan(x[solved < 0]).all()
    assert_solves(a[solved == 0], x[solved == 0], b[solved == 0])
    assert kept.rcond()[1] == kept.slogdet().sign[1] == 0


def test_a_member_without_factors_is_reported_when_b_has_no_columns(device):
    a = random("float64", 4, 5, 5)
    a[2, :, 1] = 0
    made, solved = np.empty((2, 4), np.int32)
    kept = tw.factor(a, status=made, device=device)
    assert kept.solve(np.empty((4, 5, 0)), status=solved).shape == (4, 5, 0)
    assert solved.tolist() == made.tolist() == [0, 0, -5, 0]
