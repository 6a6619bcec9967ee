"""Hard systems, and the rule that no mode is much less accurate than LAPACK."""

import warnings

import numpy as np
import pytest
import scipy.linalg

import towline as tw
from problems import backward_errors, column_norms, random, wide, with_spectrum

MODES = ("auto", "full", "mixed")
SIDES = 4
# Where auto picks mixed precision on a GPU.
AT_SIZE = pytest.mark.parametrize(("n", "dtype"), [(6151, "float64"), (4133, "complex128")])


def assert_as_accurate_as_lapack(a, device, *, may_warn=False, column_scales=1.0, **options):
    """Both errors are at most 10 times LAPACK's, or 10 eps, in every mode.

    The forward error is taken in the unknowns from before `column_scales`, so that all count.
    """
    scales = np.reshape(column_scales, (-1, 1))
    unscaled = wide(random((len(a), SIDES), a.dtype, seed=5))
    b = (wide(a) @ (unscaled / scales)).astype(a.dtype)
    solutions = {"LAPACK": scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if may_warn else "error", tw.AccuracyWarning)
        for mode in MODES:
            x = tw.solve(a, b, precision=mode, device=device, **options)
            solutions[f"{mode} ({tw.last_report().method})"] = x

    backward = backward_errors(a, b, *solutions.values())
    forward = [
        np.max(column_norms(x * scales - unscaled) / column_norms(unscaled))
        for x in solutions.values()
    ]
    eps = np.finfo(a.dtype).eps
    for name, errors in [("backward", backward), ("forward", forward)]:
        table = f"{name} errors: {dict(zip(solutions, map(float, errors), strict=True))}"
        assert np.isfinite(errors).all(), table
        assert max(errors) <= 10 * max(errors[0], eps), table


def check_condition(n, dtype, condition, device):
    a = with_spectrum(n, dtype, lambda count: np.geomspace(1, 1 / condition, count))
    # The condition number in the 1-norm can be n times that in the 2-norm.
    assert_as_accurate_as_lapack(a, device, may_warn=n * condition * np.finfo(dtype).eps > 1)


def check_scaling(n, dtype, scaled, device):
    rng = np.random.default_rng(1)
    rows, columns = (
        rng.permutation(np.geomspace(1e-150, 1e150, n)) if scaled in (axis, "both") else np.ones(n)
        for axis in ("rows", "columns")
    )
    a = random((n, n), dtype)
    a *= rows[:, None]
    a *= columns
    assert_as_accurate_as_lapack(a, device, may_warn=True, column_scales=columns)


def check_singular_with_consistent_b(n, dtype, dependent, device):
    if dependent == "everything":
        a = with_spectrum(n, dtype, lambda count: np.minimum(np.arange(count), 1.0))
    else:
        a = random((n, n), dtype)
        lines = a if dependent == "row" else a.T
        lines[n // 3] = lines[1] + lines[-1]
    b = a @ random((n,), dtype, seed=5)
    for mode in MODES:
        with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
            tw.solve(a, b, precision=mode, device=device)


def check_same_bits(n, dtype, precision, device):
    a, b = random((n, n), dtype), random((n, 2), dtype, seed=1)
    results = {tw.solve(a, b, precision=precision, device=device).tobytes() for _ in range(100)}
    assert len(results) == 1
