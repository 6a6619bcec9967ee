"""solve and factor for symmetric, Hermitian and positive definite matrices."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import towline as tw
from problems import assert_solves, random
from structured import (
    FLOATING,
    ORDERS,
    SEEDS,
    STACKS,
    adjoint,
    each,
    only_half,
    positive_definite,
    structured,
)
from test_properties import PRECISIONS, Placed

ASSUMPTIONS = st.sampled_from(["sym", "symmetric", "her", "hermitian", "pos", "positive definite"])


@given(st.data(), STACKS, ORDERS, FLOATING, ASSUMPTIONS, st.booleans(), PRECISIONS, SEEDS)
def test_solve_reads_one_triangle(device, data, stack, n, kind, assume_a, lower, mode, seed):
    a, b = structured(assume_a, stack, n, kind, seed), random((*stack, n, 2), kind)
    matrix = Placed(data, only_half(a, lower))
    x = tw.solve(matrix.array, b, assume_a=assume_a, lower=lower, precision=mode, device=device)
    assert (x.shape, x.dtype) == (b.shape, b.dtype)
    for one, side, found in each(a, b, x):
        assert_solves(one, side, found)
    assert matrix.is_unchanged()


@given(st.data(), STACKS, ORDERS, FLOATING, ASSUMPTIONS, st.booleans(), PRECISIONS)
def test_a_factorization_reads_one_triangle(device, data, stack, n, kind, assume_a, lower, mode):
    a, b = structured(assume_a, stack, n, kind), random((*stack, n, 2), kind)
    matrix = Placed(data, only_half(a, lower)).array
    factors = tw.factor(matrix, assume_a=assume_a, lower=lower, precision=mode, device=device)
    for trans, used in zip("NTC", (a, a.mT, adjoint(a)), strict=True):
        for one, side, found in each(used, b, factors.solve(b, trans)):
            assert_solves(one, side, found)
    for one, inverse in each(a, factors.inv()):
        assert_solves(one, np.eye(n), inverse)
    close = 50 * max(n, 1) * np.finfo(kind).eps
    np.testing.assert_allclose(factors.slogdet(), np.linalg.slogdet(a), rtol=0, atol=close)
    if a.size:
        ratios = factors.rcond() * np.linalg.cond(a, 1)
        assert np.all((ratios > 0.99) & (ratios < 5))


@pytest.mark.parametrize("assume_a", ["sym", "her", "pos"])
def test_the_upper_triangle_is_the_default_as_in_scipy(device, assume_a):
    a, b = np.array([[4, 1 + 1j], [100, 3]]), np.array([1, 2j])
    expected = scipy.linalg.solve(a, b, assume_a=assume_a)
    np.testing.assert_allclose(tw.solve(a, b, assume_a=assume_a, device=device), expected, 1e-14)
    assert tw.last_report().method == ("cholesky" if assume_a == "pos" else "lu")


@pytest.mark.parametrize("assume_a", ["her", "pos"])
@pytest.mark.parametrize("stack", [(), (2,)])
def test_a_hermitian_diagonal_is_taken_as_real(device, assume_a, stack):
    a, b = positive_definite(stack, 5, "complex128"), random((5,), "complex128")
    x = tw.solve(a + 9j * np.eye(5), b, assume_a=assume_a, device=device)
    np.testing.assert_allclose(x, np.linalg.solve(a, b), 1e-13)


@pytest.mark.parametrize("assume_a", ["sym", "pos"])
@pytest.mark.parametrize("stack", [(), (2,)])
def test_a_nan_is_named_where_the_caller_has_it(device, assume_a, stack, precision):
    a = positive_definite(stack, 5, "float64")
    a[..., 1, 3] = a[..., 4, 2] = np.nan
    for lower, place in [(False, "row 1, column 3"), (True, "row 4, column 2")]:
        with pytest.raises(ValueError, match=f"a holds a NaN or an infinity at {place}"):
            tw.solve(
                a, np.ones(5), assume_a=assume_a, lower=lower, precision=precision, device=device
            )


@pytest.mark.parametrize("n", [4, 40, 520])
@pytest.mark.parametrize("check", ["full", "none"])
def test_a_matrix_that_is_not_positive_definite_is_refused(device, n, check):
    a, b = positive_definite((3,), n, "float64"), np.ones(n)
    a[1, 2, 2] = -1
    keywords = {"assume_a": "pos", "check": check, "device": device}
    for given_a, system in [(a[1], ""), (a, "system 1: ")]:
        message = f"{system}a is not positive definite: the pivot in column 2 "
        with pytest.raises(tw.LinAlgError, match=message):
            tw.solve(given_a, b, **keywords)
        with pytest.raises(tw.LinAlgError, match=message):
            tw.factor(given_a, **keywords)
    status = np.empty(3, np.int32)
    x = tw.solve(a, b, status=status, **keywords)
    assert status.tolist() == [0, -15, 0]
    assert np.isnan(x[1]).all()
    assert_solves(a[2], b, x[2])


def test_one_matrix_serves_a_stack_of_right_hand_sides(device):
    a, b = positive_definite((), 40, "complex128"), random((20, 40, 2), "complex128")
    x = tw.solve(only_half(a, False), b, assume_a="pos", device=device)
    for side, found in each(b, x):
        assert_solves(a, side, found)


@pytest.mark.parametrize("n", [3, 20, 200])
def test_a_semidefinite_matrix_is_never_solved_silently(device, dtype, n):
    for seed in range(20):
        half = random((n, n - 1), dtype, seed)
        with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
            tw.solve(half @ adjoint(half), half[:, 0], assume_a="pos", device=device)


@pytest.mark.parametrize("digits", [0, 6, 12])
def test_cholesky_keeps_the_promise_at_any_condition(device, digits):
    n = 300 if device == "cpu" else 1100
    q = np.linalg.qr(random((n, n), "complex128"))[0]
    a = (q * np.logspace(0, -digits, n)) @ adjoint(q)
    a, b = (a + adjoint(a)) / 2, random((n, 3), "complex128")
    assert_solves(a, b, tw.solve(a, b, assume_a="pos", device=device))
    assert 0.99 < tw.last_report().rcond * np.linalg.cond(a, 1) < 30
