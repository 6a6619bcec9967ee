"""Single precision on the GPU, at orders where auto refines it."""

import pytest

import accuracy
import towline as tw
from poses import HAS_SLOW_DOUBLES
from problems import backward_errors, system

pytestmark = pytest.mark.gpu
N, DTYPE = 5303, "complex64"


@pytest.mark.skipif(HAS_SLOW_DOUBLES, reason="a desktop card does not refine single precision")
def test_it_is_refined_unless_full_precision_is_asked_for():
    a, b = system(N, None, DTYPE)
    solutions = []
    for mode in accuracy.MODES:
        solutions.append(tw.solve(a, b, precision=mode, device="cuda"))
        assert tw.last_report().method == ("lu" if mode == "full" else "mixed lu")
    refined, full, _ = backward_errors(a, b, *solutions)
    assert refined < full


@pytest.mark.parametrize("exponent", [3, 6])
def test_condition_numbers_up_to_1e6(exponent):
    accuracy.check_condition(N, DTYPE, 10.0**exponent, "cuda")


def test_a_singular_system_with_a_consistent_b_fails_or_warns():
    accuracy.check_singular_with_consistent_b(N, DTYPE, "column", "cuda")
