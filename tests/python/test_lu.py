"""lu_factor and lu_solve, against SciPy's."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import towline as tw
from problems import B, M, X, assert_near, assert_solves, random, system
from structured import FLOATING, ORDERS, SEEDS, STACKS, adjoint, assert_product, each, general
from test_properties import Placed


def assert_factors(a, lu, piv):
    m, n = a.shape
    k = min(m, n)
    assert (lu.shape, lu.dtype, piv.shape, piv.dtype) == (a.shape, a.dtype, (k,), np.int32)
    rows = np.arange(m)
    for step, row in enumerate(piv):
        assert step <= row < m
        rows[[step, row]] = rows[[row, step]]
    lower = np.tril(lu[:, :k], -1) + np.eye(m, k, dtype=a.dtype)
    assert np.abs(lower).max(initial=0) < 1.42  # complex pivots are chosen by |re| + |im|
    assert_product(lower, np.triu(lu[:k]), a[rows])


@pytest.mark.parametrize("name", ["lu_factor", "lu_solve", "solve_triangular"])
def test_the_signatures_are_scipys(name):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(getattr(each, name)).parameters.values()]
        for each in (tw, scipy.linalg)
    )
    assert ours == [*theirs, ("device", None)]


@given(st.data(), STACKS, ORDERS, st.none() | ORDERS, FLOATING, SEEDS)
def test_factors_of_any_shape_multiply_out(device, data, stack, m, n, kind, seed):
    a = random((*stack, m, m if n is None else n), kind, seed)
    matrix = Placed(data, a)
    lu, piv = tw.lu_factor(matrix.array, check_finite=False, device=device)
    assert piv.shape == (*stack, min(a.shape[-2:]))
    for index in np.ndindex(stack):
        assert_factors(a[index], lu[index], piv[index])
    assert matrix.is_unchanged()


@pytest.mark.parametrize("order", "CF")
def test_large_tall_and_wide_matrices(device, dtype, order):
    long, short = (700, 300) if device == "cpu" else (3700, 3100)
    for shape in [(long, short), (short, long), (40_000, 5), (5, 40_000)]:
        a = np.asarray(random(shape, dtype), order=order)
        assert_factors(a, *tw.lu_factor(a, device=device))


@given(st.data(), STACKS, ORDERS, FLOATING, st.integers(0, 2), st.booleans())
def test_factors_solve_kept_or_unpacked(device, data, stack, n, kind, trans, check):
    a, b = general(stack, n, kind), random((*stack, n, 3), kind)
    factors = tw.lu_factor(a, device=device)
    kept = tw.lu_solve(factors, b, trans, check_finite=check)
    pair = [Placed(data, array).array for array in factors]
    unpacked = tw.lu_solve(pair, b, trans, check_finite=check, device=device)
    for one, side, *solutions in each([a, a.mT, adjoint(a)][trans], b, kept, unpacked):
        for x in solutions:
            assert_solves(one, side, x)


def test_factors_pass_to_and_from_scipy(device, dtype):
    a, b = system(150, None, dtype)
    ours, theirs = tw.lu_factor(a, device=device), scipy.linalg.lu_factor(a)
    assert_solves(a, b, scipy.linalg.lu_solve(ours, b))
    assert_solves(a, b, tw.lu_solve(theirs, b, device=device))
    assert np.array_equal(ours[1], theirs[1])
    assert ours[0].flags.f_contiguous


@pytest.mark.parametrize("other", "fdFD")
def test_the_solution_has_scipys_type(device, dtype, other):
    a, b = M.astype(dtype), B.astype(other)
    expected = scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)
    for factors in (tw.lu_factor(a, device=device), scipy.linalg.lu_factor(a)):
        x = tw.lu_solve(factors, b, device=device)
        assert x.dtype == expected.dtype
        assert_near(x, X)


def test_the_factors_stay_on_their_device_until_unpacked(device):
    a, b = system(200)
    with tw.Context(device=device) as context:
        factors = tw.lu_factor(a)
        assert len(factors) == 2
        copied = pickle.loads(pickle.dumps(factors))
        assert type(copied) is tuple
        assert_solves(a, b, tw.lu_solve(factors, b, device="cpu"))
        assert tw.last_report().device == device
        assert context.memory_in_use >= (0 if device == "cpu" else a.nbytes)  # the GPU's alone
        lu, _ = factors
        assert context.memory_in_use == 0
    assert np.array_equal(lu, copied[0])
    lu[...] = np.eye(200)
    assert sorted(tw.lu_solve(factors, b)) == sorted(b)


@pytest.mark.parametrize("stack", [(), (3,)])
@pytest.mark.parametrize("n", [2, 70, 300])
def test_a_singular_matrix_warns_and_has_complete_factors(device, dtype, stack, n):
    a = general(stack, n, dtype)
    a[..., n // 2 - 1] = 0
    with pytest.warns(tw.AccuracyWarning, match=f"column {n // 2 - 1} is zero"):
        lu, piv = tw.lu_factor(a, overwrite_a=True, device=device)
    for index in np.ndindex(stack):
        assert_factors(a[index], lu[index], piv[index])
    with pytest.raises(tw.LinAlgError, match="singular"):
        tw.lu_solve((lu, piv), np.ones(n), device=device)


@pytest.mark.parametrize("shape", [(3, 3), (300, 300), (70, 40), (40, 70), (2, 9, 9)])
def test_nan_is_refused_or_passes_through(device, dtype, shape):
    a = random(shape, dtype)
    a[..., 2, -1] = a[..., 2, 1] = np.nan
    with pytest.raises(ValueError, match="row 2, column 1"):
        tw.lu_factor(a, device=device)
    lu, piv = tw.lu_factor(a, check_finite=False, device=device)
    assert np.isnan(lu).any()
    assert ((np.arange(piv.shape[-1]) <= piv) & (piv < shape[-2])).all()


def test_imported_factors_warn_as_fresh_ones_do(device):
    factors = scipy.linalg.lu_factor(1e30 * scipy.linalg.hilbert(14))
    with pytest.warns(tw.AccuracyWarning, match="ill-conditioned"):
        tw.lu_solve(factors, np.ones(14), device=device)
    a, b = system(100)
    tw.lu_solve(scipy.linalg.lu_factor(a), b, device=device)
    assert 0.99 < tw.last_report().rcond * np.linalg.cond(a, 1) < 10


@pytest.mark.parametrize("place", [(0, 599), (300, 301), (599, 0), (590, 580)])
def test_nan_is_found_anywhere_in_a_large_pair(device, place):
    lu = np.eye(600, order="F")
    lu[place] = np.nan
    with pytest.raises(ValueError, match="row {}, column {}".format(*place)):
        tw.lu_solve((lu, np.arange(600)), np.ones(600), device=device)


@pytest.mark.parametrize(
    ("pair", "error", "message"),
    [
        ((M, [0, 7]), ValueError, "pivots holds 7 at place 1"),
        ((M, [-1, 1]), ValueError, "pivots holds -1"),
        ((M, [1, 2]), ValueError, "rows count from 0 to 1"),
        ((M, [0, 2**32 + 1]), ValueError, "4294967297"),
        ((M, [0]), ValueError, "pivots is"),
        ((M, [0.0, 1.0]), TypeError, "must hold integers"),
        ((np.ones((2, 3)), [0, 1]), ValueError, "square"),
        (([[1, np.nan], [0, 1]], [0, 1]), ValueError, "NaN"),
        ((M,), ValueError, "unpack"),
    ],
)
def test_a_bad_pair_is_refused(device, pair, error, message):
    with pytest.raises(error, match=message):
        tw.lu_solve(pair, B, device=device)
    assert_near(tw.lu_solve((M, np.array([0, 1], "u1")), B, device=device), X)


@pytest.mark.gpu
def test_device_arrays_give_device_factors(device):
    a, b = system(300, 2, "complex128")
    factors = tw.lu_factor(tw.to_device(a), device=device)
    assert all(isinstance(array, tw.DeviceArray) for array in factors)
    assert_factors(a, *(array.numpy() for array in factors))
    assert_solves(a, b, tw.lu_solve(factors, tw.to_device(b), device=device).numpy())
    assert isinstance(tw.factor(tw.to_device(a), device=device).inv(), tw.DeviceArray)


def test_messages_start_with_the_function_that_was_called(device):
    spoiled = np.array([[1, 2], [np.nan, 4]])
    with pytest.raises(ValueError, match=r"^lu_factor: a holds a NaN"):
        tw.lu_factor(spoiled, device=device)
    with pytest.warns(tw.AccuracyWarning, match="^lu_factor: a is ill") as caught:
        tw.lu_factor(scipy.linalg.hilbert(14), device=device)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=r"^lu_solve: b has 3 rows"):
        tw.lu_solve(tw.lu_factor(M, device=device), np.ones(3))
    with pytest.raises(ValueError, match=r"^lu_solve: pivots holds 2"):
        tw.lu_solve((M, np.array([1, 2])), B, device=device)
    with pytest.raises(ValueError, match=r"^factor: a holds a NaN"):
        tw.factor(spoiled, device=device)
