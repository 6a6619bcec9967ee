"""cholesky, inv, det, slogdet and solve_triangular, against NumPy and SciPy."""

import warnings

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import towline as tw
from problems import M, N, assert_solves, random, wide
from structured import (
    FLOATING,
    ORDERS,
    SEEDS,
    STACKS,
    adjoint,
    assert_product,
    each,
    general,
    only_half,
    positive_definite,
)
from test_properties import Placed

FUNCTIONS = ["cholesky", "inv", "det", "slogdet"]
pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


def assert_alike(ours, theirs):
    assert (type(ours), ours.shape, ours.dtype) == (type(theirs), theirs.shape, theirs.dtype)


@given(st.data(), STACKS, ORDERS, FLOATING, st.booleans(), SEEDS)
def test_cholesky_multiplies_out(device, data, stack, n, kind, upper, seed):
    a = positive_definite(stack, n, kind, seed)
    matrix = Placed(data, only_half(a, not upper))
    factor = tw.cholesky(matrix.array, upper=upper, device=device)
    assert_alike(factor, np.linalg.cholesky(a, upper=upper))
    lower = adjoint(factor) if upper else factor
    assert np.array_equal(lower, np.tril(lower))
    diagonal = lower.diagonal(0, -2, -1)
    assert (diagonal.real > 0).all()
    assert (diagonal.imag == 0).all()
    assert_product(lower, adjoint(lower), a)
    assert matrix.is_unchanged()


@given(st.data(), STACKS, ORDERS, FLOATING, SEEDS)
def test_each_column_of_an_inverse_has_a_small_residual(device, data, stack, n, kind, seed):
    a = general(stack, n, kind, seed)
    matrix = Placed(data, a)
    inverse = tw.inv(matrix.array, device=device)
    assert_alike(inverse, np.linalg.inv(a))
    for one, found in each(a, inverse):
        assert_solves(one, np.eye(n), found)
    assert matrix.is_unchanged()


@given(st.data(), STACKS, ORDERS, FLOATING, SEEDS)
def test_determinants_agree_with_numpys(device, data, stack, n, kind, seed):
    a = general(stack, n, kind, seed) / (3 * max(n, 1) ** 0.5)
    matrix = Placed(data, a)
    close = 20 * max(n, 1) * np.finfo(a.dtype).eps
    ours, theirs = tw.slogdet(matrix.array, device=device), np.linalg.slogdet(a)
    assert ours._fields == theirs._fields
    for found, expected in zip(ours, theirs, strict=True):
        assert_alike(found, expected)
        np.testing.assert_allclose(found, expected, rtol=0, atol=close)
    value = tw.det(matrix.array, device=device)
    assert_alike(value, np.linalg.det(a))
    np.testing.assert_allclose(value, np.linalg.det(a), rtol=close)
    assert matrix.is_unchanged()


@settings(max_examples=250)
@given(st.data(), STACKS, ORDERS, FLOATING, st.integers(0, 2), st.tuples(*[st.booleans()] * 3))
def test_a_triangle_is_solved_with(device, data, stack, n, kind, trans, switches):
    lower, unit, check = switches
    a = (np.tril if lower else np.triu)(random((*stack, n, n), kind) / max(n, 1))
    a[..., range(n), range(n)] += 2
    given = only_half(a, lower)
    if unit:
        a[..., range(n), range(n)], given[..., range(n), range(n)] = 1, np.nan
    b = random((*stack, n, data.draw(st.sampled_from([0, 1, 5, 40]))), kind, 1)
    matrix, sides = Placed(data, given), Placed(data, b)
    x = tw.solve_triangular(
        matrix.array, sides.array, trans, lower, unit, True, check, device=device
    )
    assert_alike(x, b)
    for one, side, found in each([a, a.mT, adjoint(a)][trans], b, x):
        assert_solves(one, side, found)
    assert matrix.is_unchanged()
    assert sides.is_unchanged()


def test_solve_triangular_takes_scipys_arguments(device):
    a, b = np.array([[1, 1j], [7, 2]]), [1, 0]
    for trans in (0, 1, 2, "N", "T", "C"):
        x = tw.solve_triangular(a, b, trans, device=device)
        assert np.array_equal(x, scipy.linalg.solve_triangular(a, b, trans))
    with pytest.raises(ValueError, match="trans must be"):
        tw.solve_triangular(a, b, "H")
    with pytest.raises(ValueError, match="must be a square matrix"):
        tw.solve_triangular(np.ones((2, 3)), b, check_finite=False)
    with pytest.raises(ValueError, match="b has 3 rows"):
        tw.solve_triangular(a, [1, 2, 3])


def test_a_bad_triangle_is_refused_with_its_place(device):
    for check in (True, False):
        with pytest.raises(tw.LinAlgError, match="column 1 is zero"):
            tw.solve_triangular([[1, 2], [3, 0]], [1, 1], check_finite=check, device=device)
    a = [[1, np.nan], [np.inf, 1]]
    with pytest.raises(ValueError, match=r"a holds a NaN .* row 0, column 1"):
        tw.solve_triangular(a, [1, 1], device=device)
    with pytest.raises(ValueError, match=r"a holds a NaN .* row 1, column 0"):
        tw.solve_triangular(a, [1, 1], lower=True, device=device)
    with pytest.raises(ValueError, match=r"b holds a NaN .* row 1"):
        tw.solve_triangular(M, [1, np.nan], device=device)
    x = tw.solve_triangular(a, [1, 1], check_finite=False, device=device)
    assert np.array_equal(x, [np.nan, 1], equal_nan=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_types_and_errors_follow_numpy(device, name):
    ours, theirs = getattr(tw, name), getattr(np.linalg, name)
    for a in ([[4, 2], [2, 5]], np.eye(3, dtype=bool), (M @ M.T).astype(">f4")):
        np.testing.assert_allclose(ours(a, device=device), theirs(a), rtol=1e-6)
        assert np.asarray(ours(a, device=device)).dtype == np.asarray(theirs(a)).dtype
    for a in (1.0, np.ones(3), np.ones((2, 3)), np.ones((2, 2, 3))):
        with pytest.raises(np.linalg.LinAlgError):
            ours(a, device=device)
    with pytest.raises(TypeError):
        ours(M.astype(np.float16), device=device)


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("n", [2, 70, 300])
def test_cholesky_names_the_pivot_that_is_not_positive(device, dtype, stack, n):
    a = positive_definite(stack, n, dtype)
    a.reshape(-1, n, n)[-1, n - 2, n - 2] = 0
    with pytest.raises(tw.LinAlgError, match=f"not positive definite.*column {n - 2} ") as caught:
        tw.cholesky(a, device=device)
    assert ("system 2" in str(caught.value)) == bool(stack)


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("n", [3, 70, 300])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_special_values_pass_through_or_are_named(device, dtype, stack, n, value):
    a = positive_definite(stack, n, dtype)
    whole = np.linalg.cholesky(a)
    a[..., 1, 1] = value
    factor = tw.cholesky(a, device=device)
    np.testing.assert_allclose(factor[..., 0], whole[..., 0], rtol=1e-5)
    assert np.array_equal(factor[..., 1, 1], a[..., 1, 1], equal_nan=True)
    assert (np.isnan(factor[..., -1, -1]) == np.isnan(value)).all()
    assert not np.isfinite(tw.det(a, device=device)).any()
    assert not np.isfinite(tw.slogdet(a, device=device).logabsdet).any()
    with pytest.raises(tw.LinAlgError, match=r"a holds a NaN .* row 1, column 1"):
        tw.inv(a, device=device)


@pytest.mark.parametrize("n", [33, 70, 303])
@pytest.mark.parametrize("column", [5, 31])
def test_a_nan_leaves_the_columns_before_it_whole(device, dtype, n, column):
    a = positive_definite((), n, dtype)
    whole = np.linalg.cholesky(a)
    a[column, column] = np.nan
    factor = tw.cholesky(a, device=device)
    tolerance = 16 * np.finfo(dtype).eps * np.abs(whole).max()
    np.testing.assert_allclose(factor[:, :column], whole[:, :column], rtol=0, atol=tolerance)
    assert np.isnan(factor[column:, column]).all()


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("n", [2, 70, 300])
def test_a_singular_matrix_has_no_inverse_and_a_determinant_of_zero(device, dtype, stack, n):
    a = general(stack, n, dtype)
    a[..., n // 2] = 0
    assert np.array_equal(tw.det(a, device=device), np.zeros(stack))
    assert np.array_equal(tw.slogdet(a, device=device), np.linalg.slogdet(a))
    with pytest.raises(tw.LinAlgError, match=f"singular.*column {n // 2} "):
        tw.inv(a, device=device)


def test_inv_is_never_silently_wrong(device):
    with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
        tw.inv(N, device=device)
    with pytest.warns(tw.AccuracyWarning, match="ill-conditioned"):
        tw.inv(scipy.linalg.hilbert(14), device=device)
    with pytest.raises(tw.LinAlgError, match="overflow"):
        tw.inv([[1e-200, 1], [0, 1e-200]], device=device)


def test_a_determinant_does_not_leave_the_range_on_the_way(device):
    a = np.diag(np.repeat([2.0**600, -(2.0**-600)], 5))
    assert tw.det(a, device=device) == -1
    assert tw.slogdet(a, device=device) == (-1, 0)
    assert tw.det(a[:5, :5], device=device) == np.inf
    assert tw.slogdet(a[:5, :5], device=device).logabsdet == pytest.approx(3000 * np.log(2))
    assert tw.det(M, device=device) == 8


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("n", [5, 40])
@pytest.mark.parametrize("power", [-0.8, -0.4, 0.4, 0.8])
def test_the_scale_of_a_matrix_does_not_matter(device, dtype, stack, n, power):
    exponent = 2 * int(power * np.finfo(dtype).maxexp / 2)
    a = positive_definite(stack, n, dtype)
    scaled, close = a * 2.0**exponent, 100 * np.finfo(dtype).eps
    sign, logarithm = tw.slogdet(scaled, device=device)
    np.testing.assert_allclose(sign, 1, close)
    expected = np.linalg.slogdet(wide(a))[1] + n * exponent * np.log(2)
    np.testing.assert_allclose(logarithm, expected, close / 20)
    lower = tw.cholesky(scaled, device=device) * 2.0 ** (-exponent // 2)
    assert_product(lower, adjoint(lower), a)
    for one, inverse in each(a, tw.inv(scaled, device=device) * 2.0**exponent):
        assert_solves(one, np.eye(n), inverse)


@pytest.mark.parametrize("order", "CF")
def test_large_matrices_take_several_panels(device, dtype, order):
    n = 530 if device == "cpu" else 2300
    a = np.asarray(positive_definite((), n, dtype), order=order)
    for upper in (False, True):
        factor = tw.cholesky(only_half(a, not upper), upper=upper, device=device)
        lower = adjoint(factor) if upper else factor
        assert np.array_equal(lower, np.tril(lower))
        assert_product(lower, adjoint(lower), a)
    a = np.asarray(general((), n, dtype), order=order)
    assert_solves(a, np.eye(n)[:, ::7], tw.inv(a, device=device)[:, ::7])
    close = 20 * n * np.finfo(dtype).eps
    theirs = np.linalg.slogdet(wide(a))
    np.testing.assert_allclose(tw.slogdet(a, device=device), theirs, rtol=1e-6, atol=close)


def test_long_stacks_are_taken_in_pieces(device):
    a = positive_definite((70_001,), 3, "float64")
    for name in FUNCTIONS:
        found = getattr(tw, name)(a, device=device)
        assert tw.last_report().method.startswith("batched")
        np.testing.assert_allclose(found, getattr(np.linalg, name)(a), rtol=0, atol=1e-12)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(), (5,)])
@pytest.mark.parametrize("n", [0, 9, 300])
def test_device_arrays_give_device_arrays(device, dtype, shape, n):
    a = positive_definite(shape, n, dtype)
    there = tw.to_device(a)
    found = [getattr(tw, name)(there, device=device) for name in ("cholesky", "inv")]
    found += [*tw.slogdet(there, device=device), tw.solve_triangular(there, a, device=device)]
    found += [tw.solve_triangular(there, there, check_finite=False, device=device)]
    x = np.linalg.solve(np.triu(a), a)
    expected = [np.linalg.cholesky(a), np.linalg.inv(a), *np.linalg.slogdet(a), x, x]
    for ours, theirs in zip(found, expected, strict=True):
        assert isinstance(ours, tw.DeviceArray)
        close = 1000 * np.finfo(dtype).eps
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=close, atol=close)


@pytest.mark.gpu
@pytest.mark.large
def test_a_cholesky_factor_past_two_billion_elements(require_room):
    n = 46400
    require_room(4 * n * n)
    a = np.zeros((n, n), np.float32)
    np.fill_diagonal(a, 4)
    a[-1, [0, -2, -1]] = 2, 4, 14
    factor = tw.cholesky(a, device="cuda")
    assert (factor.diagonal()[:-1] == 2).all()
    assert factor[-1, [0, -2, -1]].tolist() == [1, 2, 3]
    assert np.count_nonzero(factor[-2:]) == 4
    tw.release_memory()


@pytest.mark.parametrize("stack", [(), (2,)])
def test_an_indefinite_matrix_whose_factor_overflows_is_refused(device, stack):
    a = np.broadcast_to(np.float32([[1e-20, 0, 0], [0, 1, 0], [1e30, 0, 1]]), (*stack, 3, 3))
    with pytest.raises(tw.LinAlgError, match="not positive definite: the pivot in column 2"):
        tw.cholesky(a, device=device)


def test_a_subnormal_pivot_gives_the_determinant_or_a_warning(device):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        det = tw.det(np.float32([[2e-39, 1], [1e-39, 1]]), device=device)
    assert caught or np.isclose(det, 1e-39, rtol=1e-4, atol=0)
