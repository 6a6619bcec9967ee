"""Accuracy in every precision mode, at orders that both back ends reach quickly."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import accuracy
import towline as tw
from problems import assert_solves, random, system, with_spectrum

doubles = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def real_matrix(name):
    folder = os.getenv("TOWLINE_TEST_MATRICES")
    if not folder:
        pytest.skip("TOWLINE_TEST_MATRICES does not name the folder of real matrices")
    return scipy.io.mmread(Path(folder, f"{name}.mtx"), spmatrix=False).toarray()


@pytest.mark.parametrize("name", ["young1c", "494_bus", "bcsstk13", "west0479"])
def test_real_matrices_are_solved_cleanly(device, name):
    accuracy.assert_as_accurate_as_lapack(real_matrix(name), device)


def test_the_real_matrix_that_is_singular_to_working_precision_warns(device):
    a = real_matrix("cryg2500")
    for mode in accuracy.MODES:
        with pytest.warns(tw.AccuracyWarning):
            tw.solve(a, a.sum(axis=1), precision=mode, device=device)
    accuracy.assert_as_accurate_as_lapack(a, device, may_warn=True)


@pytest.mark.parametrize("n", [1, 2, 3, 31, 67, 129, 257, 513, 1031])
def test_orders_that_are_no_multiple_of_a_block(device, dtype, n):
    a = random((n, n), dtype, seed=n)
    accuracy.assert_as_accurate_as_lapack(a, device, may_warn=np.finfo(dtype).bits == 32)


@doubles
@pytest.mark.parametrize("exponent", [0, 2, 4, 5, 6, 7, 8, 10, 12, 14, 15])
def test_condition_numbers_up_to_1e15(device, dtype, exponent):
    accuracy.check_condition(601, dtype, 10.0**exponent, device)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("exponent", [0, 3, 6])
def test_condition_numbers_in_single_precision(device, dtype, exponent):
    accuracy.check_condition(601, dtype, 10.0**exponent, device)


@doubles
@pytest.mark.parametrize("scaled", ["rows", "columns", "both"])
def test_scales_from_1e_minus_150_to_1e150(device, dtype, scaled):
    accuracy.check_scaling(601, dtype, scaled, device)


@doubles
@pytest.mark.parametrize("dependent", ["row", "column", "everything"])
def test_a_singular_system_with_a_consistent_b_fails_or_warns(device, dtype, dependent):
    accuracy.check_singular_with_consistent_b(601, dtype, dependent, device)


@doubles
def test_the_same_input_gives_the_same_bits(device, dtype, precision):
    accuracy.check_same_bits(301 if device == "cpu" else 1031, dtype, precision, device)


@doubles
@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_mixed_precision_refines_whatever_the_magnitude(device, dtype, scale):
    a, b = system(601, 2, dtype)
    assert_solves(scale * a, b, tw.solve(scale * a, b, precision="mixed", device=device))
    report = tw.last_report()
    assert report.method == "mixed lu"
    assert report.refinement_steps >= 1


@doubles
def test_stalled_refinement_falls_back_and_says_so(device, dtype):
    a = with_spectrum(601, dtype, lambda count: np.geomspace(1, 1e-11, count))
    b = random((601,), dtype)
    assert_solves(a, b, tw.solve(a, b, precision="mixed", device=device))
    assert tw.last_report().method == "lu"
    assert "refine" in tw.last_report().reason
