"""factor and its Factorization."""

import gc
import weakref

import numpy as np
import pytest

import towline as tw
from problems import B, M, X, assert_near, assert_solves, random, system

OPERATIONS = {"N": lambda a: a, "T": lambda a: a.T, "C": lambda a: a.conj().T}


@pytest.mark.parametrize("precision", ["full", "mixed"])
@pytest.mark.parametrize("order", "CF")
def test_each_transposition_is_solved(device, dtype, order, precision):
    a, b = system(301, 3, dtype)
    with tw.factor(np.array(a, order=order), device=device, precision=precision) as factors:
        for trans, operation in OPERATIONS.items():
            assert_solves(operation(a), b, factors.solve(b, trans=trans))
            assert_solves(operation(a), b[:, 0], factors.solve(b[:, 0], trans))
            assert tw.last_report().device == device


def test_the_transpose_is_not_taken_for_the_adjoint(device):
    factors = tw.factor([[1, 1j], [0, 2]], device=device)
    assert_near(factors.solve([1, 0], trans="T"), [1, -0.5j])
    assert_near(factors.solve([1, 0], trans="C"), [1, 0.5j])


@pytest.mark.parametrize("order", "CF")
def test_rcond_is_close_to_the_1_norms(device, dtype, order):
    a = np.array(system(200, dtype=dtype)[0], order=order)
    a[:, 0] *= 300  # which tells the 1-norm from the infinity norm
    exact = 1 / np.linalg.cond(a.astype(complex), 1).real
    assert 0.99 * exact <= tw.factor(a, device=device).rcond() <= 3 * exact


@pytest.mark.parametrize("precision", ["full", "mixed"])
@pytest.mark.parametrize("n", [0, 1, 2, 3, 257])
def test_slogdet_is_numpys(device, dtype, precision, n):
    a = system(n, dtype=dtype, seed=n)[0]
    found = tw.factor(a, device=device, precision=precision).slogdet()
    expected = np.linalg.slogdet(a)
    tolerance = 30 * (n + 1) * np.finfo(dtype).eps
    assert type(found.sign) is type(expected.sign)
    assert type(found.logabsdet) is type(expected.logabsdet)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_an_empty_matrix_is_factored(device):
    assert tw.factor(np.empty((0, 0)), device=device).solve(np.empty((0, 3))).shape == (0, 3)


def test_factor_defaults_to_full_precision(device):
    tw.factor(system(200)[0], device=device)
    assert tw.last_report().method == "lu"


@pytest.mark.parametrize(
    ("factored", "given", "solved"),
    [
        ("float64", "int8", "float64"),
        ("float64", ">f4", "float64"),
        ("float32", "float64", "float32"),
        ("complex64", "int64", "complex64"),
        ("float64", "complex64", "complex128"),
        ("float32", "complex128", "complex64"),
    ],
)
def test_a_solution_has_the_precision_of_the_factors(device, factored, given, solved):
    scale = 1 + 2j if np.dtype(given).kind == "c" else 1
    x = tw.factor(M.astype(factored), device=device).solve((scale * B).astype(given))
    assert x.dtype == solved
    assert_near(x, scale * X)


def test_a_b_that_single_precision_cannot_hold_is_not_silently_lost():
    factors = tw.factor(M.astype(np.float32))
    with pytest.raises(ValueError, match="b holds a NaN or an infinity"):
        factors.solve(1e60 * B)
    with pytest.warns(RuntimeWarning, match="underflow"):
        factors.solve(1e-60 * B)


@pytest.mark.parametrize("trans", "NTC")
def test_real_factors_solve_a_complex_b_in_place(device, trans):
    a, b = system(40)[0], random((40, 3), "complex128")
    x, fractions = b.copy(), []
    assert tw.factor(a, device=device).solve(x, trans, out=x, progress=fractions.append) is x
    assert_solves(OPERATIONS[trans](a), b, x)
    assert (fractions[0], fractions[-1], fractions) == (0, 1, sorted(fractions))


def test_a_failure_in_the_imaginary_part_leaves_b_unchanged(device):
    b = np.array([4, complex(8, np.inf)])
    with pytest.raises(ValueError, match="row 1"):
        tw.factor(M, device=device).solve(b, out=b)
    assert list(b) == [4, complex(8, np.inf)]


def test_the_factors_do_not_depend_on_a_afterwards(device, precision):
    a, b = system(100)
    given = np.asfortranarray(a)
    factors = tw.factor(given, device=device, precision=precision)
    assert np.array_equal(given, a)
    given[...] = np.nan
    assert_solves(a, b, factors.solve(b))


def test_a_borrowed_matrix_lives_until_the_factorization_is_closed(device, precision):
    a, b = system(300)
    given = np.asfortranarray(a)
    alive = weakref.ref(given)
    factors = tw.factor(given, overwrite_a=True, device=device, precision=precision)
    del given
    gc.collect()
    assert alive() is not None
    assert_solves(a, b, factors.solve(b))
    factors.close()
    assert alive() is None


def test_a_matrix_that_is_not_borrowed_is_not_kept(device):
    given = M.copy()
    alive = weakref.ref(given)
    factors = tw.factor(given, device=device)
    del given
    assert alive() is None
    assert_near(factors.solve(B), X)


def test_a_closed_factorization_is_an_error_not_a_crash(device):
    with tw.factor(M, device=device) as factors:
        assert_near(factors.solve(B), X)
    factors.close()
    for use in (lambda: factors.solve(B), factors.rcond, factors.slogdet):
        with pytest.raises(ValueError, match="the factorization is closed"):
            use()


def test_a_factorization_repeats_its_warning(device):
    with pytest.warns(tw.AccuracyWarning):
        factors = tw.factor(np.diag([1, 2.0**-70]), device=device)
    with pytest.warns(tw.AccuracyWarning):
        assert_near(factors.solve([1, 2.0**-70]), [1, 1])


def test_a_factorization_outlives_its_context(device):
    with tw.Context(device=device) as context:
        factors = tw.factor(M)
    context.close()
    assert_near(factors.solve(B), X)
    assert tw.last_report().device == device


def test_bad_arguments_are_refused(device):
    factors = tw.factor(M, device=device)
    with pytest.raises(ValueError, match="trans must be one of 'N', 'T', 'C', not 'H'"):
        factors.solve(B, trans="H")
    with pytest.raises(ValueError, match="b has 3 rows"):
        factors.solve([1, 2, 3])
    with pytest.raises(NotImplementedError, match="assume_a"):
        tw.factor(M, assume_a="banded")
    with pytest.raises(TypeError, match=r"towline\.factor"):
        tw.Factorization()
