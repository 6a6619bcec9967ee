"""No silent wrong answer, and nothing lost by a call that fails."""

import warnings

import numpy as np
import pytest

import towline as tw
from problems import B, M, N, X, assert_near, assert_solves, backward_errors, random, system

SINGULAR = np.array([[1.0, 2.0], [2.0, 4.0]])


def test_the_classes_have_the_bases_that_callers_catch():
    assert issubclass(tw.LinAlgError, np.linalg.LinAlgError)
    assert issubclass(tw.DeviceError, RuntimeError)
    assert issubclass(tw.AccuracyWarning, RuntimeWarning)


@pytest.mark.parametrize("check", ["full", "none"])
def test_a_singular_matrix_names_its_column(device, dtype, precision, check):
    a, b = SINGULAR.astype(dtype), B.astype(dtype)
    with pytest.raises(tw.LinAlgError, match=r"^solve: a is singular.* column 1 "):
        tw.solve(a, b, device=device, precision=precision, check=check)
    with pytest.raises(tw.LinAlgError, match=r"^factor: a is singular.* column 1 "):
        tw.factor(a, device=device, precision=precision, check=check)


def test_a_zero_column_far_inside_is_named(device, precision):
    a, b = system(600)
    a[:, 517] = 0
    with pytest.raises(tw.LinAlgError, match="column 517 "):
        tw.solve(a, b, device=device, precision=precision)


def test_a_nearly_singular_matrix_fails_or_warns(device, dtype, precision):
    a = N.astype(dtype)
    with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
        tw.solve(a, a.sum(axis=1), device=device, precision=precision)
    with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
        tw.factor(a, device=device, precision=precision)


def test_a_warning_points_at_the_caller_and_comes_with_the_answer(device):
    a, b = np.diag([1, 2.0**-70]), [1, 2.0**-70]
    with pytest.warns(tw.AccuracyWarning, match="rcond") as caught:
        x = tw.solve(a, b, device=device)
    assert [each.filename for each in caught] == [__file__]
    assert_near(x, [1, 1])
    assert tw.last_report().rcond < np.finfo(float).eps
    assert_near(tw.solve(a, b, device=device, check="none"), [1, 1])


@pytest.mark.parametrize("n", [40, 90])
def test_pivot_growth_is_survived_or_reported(device, precision, n):
    a = np.eye(n) - np.tril(np.ones((n, n)), -1)
    a[:, -1] = 1
    b = random((n, 2))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x = tw.solve(a, b, device=device, precision=precision)
    accurate = backward_errors(a, b, x)[0] < 30 * np.sqrt(n) * np.finfo(float).eps
    assert accurate or [each.category for each in caught] == [tw.AccuracyWarning]


def test_a_solution_that_overflows_is_an_error(device, precision):
    with pytest.raises(tw.LinAlgError, match=r"^solve: "):
        tw.solve(1e-200 * M, 1e200 * B, device=device, precision=precision)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("order", "CF")
def test_a_value_that_is_not_finite_is_placed(device, precision, order, bad):
    a, b = (np.array(each, order=order) for each in system(150, 4, "complex128"))
    spoilt_a, spoilt_b = a.copy(order), b.copy(order)
    spoilt_a[140, 3] = complex(0, bad)
    spoilt_b[7, 2] = bad
    with pytest.raises(ValueError, match=r"^solve: a .*row 140, column 3$") as raised:
        tw.solve(spoilt_a, b, device=device, precision=precision)
    assert raised.type is ValueError
    with pytest.raises(ValueError, match=r"^solve: b .*row 7, column 2$"):
        tw.solve(a, spoilt_b, device=device, precision=precision)
    with pytest.raises(ValueError, match=r"^factor: a .*row 140, column 3$"):
        tw.factor(spoilt_a, device=device, precision=precision)
    with pytest.raises(ValueError, match=r" b .*row 7, column 2$"):
        tw.factor(a, device=device, precision=precision).solve(spoilt_b)


def test_without_checks_a_nan_passes_through(device, precision):
    a, b = system(150)
    b[3] = np.nan
    assert np.isnan(tw.solve(a, b, device=device, precision=precision, check="none")).any()


@pytest.mark.parametrize("a", [SINGULAR, M * [1, np.nan], 1e-308 * M], ids=["singular", "nan", "x"])
def test_after_an_error_b_is_unchanged_even_as_the_output(device, precision, a):
    b = 10 * B
    with pytest.raises(ValueError, match=r"^solve: "):
        tw.solve(a, b, out=b, device=device, precision=precision)
    assert np.array_equal(b, 10 * B)
    assert_near(tw.solve(M, B, device=device), X)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (np.eye(100), np.ones(99), "solve: b has 99 rows, but a is 100 x 100"),
        (np.eye(3), np.ones((2, 3)), "solve: b has 2 rows"),
        (np.ones((2, 3)), B, "solve: a .*2 x 3"),
        (B, B, "solve: a "),
        (2.0, 2.0, "solve: a "),
        (M, 1.0, "solve: b "),
        ([[1, 2], [3]], B, "solve: a is not an array"),
        (np.ones((1,) * 9), B, "9 axes"),
    ],
)
def test_a_wrong_shape_is_a_value_error(device, a, b, message):
    with pytest.raises(ValueError, match=message):
        tw.solve(a, b, device=device)


@pytest.mark.parametrize("kind", ["longdouble", "clongdouble"])
def test_a_long_double_is_refused_unless_it_is_a_double(kind):
    if np.finfo(kind).bits > 64:
        return test_a_type_that_numpy_refuses_is_a_type_error(kind)
    assert tw.solve(np.full((1, 1), 2, kind), np.ones(1, kind)) == 0.5
    return None


@pytest.mark.parametrize("kind", ["float16", "O", "U3", "m8[s]"])
def test_a_type_that_numpy_refuses_is_a_type_error(kind):
    with pytest.raises(TypeError, match="solve: a has type"):
        tw.solve(np.ones((1, 1), kind), np.ones(1, kind))
    with pytest.raises(TypeError, match="solve: b has type"):
        tw.solve(M, np.ones(2, kind))
    with pytest.raises(TypeError, match="factor: a has type"):
        tw.factor(np.ones((1, 1), kind))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"out": np.empty(3)}, ValueError, "out has shape"),
        ({"out": np.empty(2, np.float32)}, TypeError, "out has type float32"),
        ({"out": X}, ValueError, "out is read-only"),
        ({"out": [0.0, 0.0]}, TypeError, "out must be"),
        ({"out": np.ndarray(2, float, np.empty(1), strides=0)}, ValueError, "share memory"),
        ({"assume_a": "nice"}, ValueError, "assume_a"),
        ({"precision": "half"}, ValueError, "precision must be one of 'auto', 'full', 'mixed'"),
        ({"precision": ["full"]}, ValueError, "precision"),
        ({"check": False}, ValueError, "check"),
        ({"status": np.empty(1, np.int32)}, ValueError, "status"),
        ({"progress": "bar"}, TypeError, "progress"),
        ({"device": "tpu"}, ValueError, "tpu"),
        ({"device": "cpu\0"}, ValueError, "null"),
        ({"device": 0}, TypeError, "device"),
        ({"device": "cuda:99"}, tw.DeviceError, "cuda"),
    ],
)
def test_a_bad_keyword_is_refused_by_name(keywords, error, message):
    with pytest.raises(error, match=message):
        tw.solve(M, B, **keywords)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_a_matrix_near_the_ends_of_the_range_is_solved(device, precision, scale):
    a, b = system(70, 2)
    assert_solves(a, b, tw.solve(a * scale, b * scale, device=device, precision=precision))


def test_an_rcond_within_the_rounding_of_the_factors_warns(device):
    eps = np.finfo(float).eps
    tw.solve(np.diag([1, 2 * eps]), np.ones(2), device=device)
    # The same rcond, but elimination doubles the eighth column at each step.
    a = np.zeros((9, 9))
    a[:8, :8] = np.eye(8) - np.tri(8, k=-1)
    a[:8, 7], a[8, 8] = 1, 16 * eps
    with pytest.warns(tw.AccuracyWarning, match="ill-conditioned"):
        tw.solve(a, np.ones(9), device=device)
    assert tw.last_report().rcond > eps


def test_a_subnormal_pivot_is_survived_or_reported(device, dtype, precision):
    tiny = np.finfo(dtype).smallest_normal
    a = tiny * np.array([[1024, 0, 0], [0, 0.5, 64], [0, 0.25, 128]], dtype)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            x = tw.solve(a, a.sum(axis=1), device=device, precision=precision)
        except tw.LinAlgError:
            return
    assert [each.category for each in caught] == [tw.AccuracyWarning] or np.allclose(x, 1)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_complex_pivot_too_large_to_divide_by_is_scaled(device, dtype):
    a = np.diag([0.6 + 0.6j, 0.5]).astype(dtype) * np.finfo(dtype).max
    x = tw.solve(a, a.sum(axis=1) / 4, device=device)
    assert np.allclose(x, 0.25)
