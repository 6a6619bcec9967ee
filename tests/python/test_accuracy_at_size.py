"""Accuracy on the GPU, at orders where auto picks mixed precision."""

import pytest

import accuracy
import towline as tw
from problems import assert_solves, random

pytestmark = [pytest.mark.gpu, accuracy.AT_SIZE]


def test_auto_picks_mixed_precision_for_one_right_hand_side(n, dtype):
    a, b = random((n, n), dtype), random((n,), dtype, seed=5)
    assert_solves(a, b, tw.solve(a, b, device="cuda"))
    assert tw.last_report().method == "mixed lu", tw.last_report().reason


def test_a_random_matrix_in_column_order(n, dtype):
    accuracy.assert_as_accurate_as_lapack(random((n, n), dtype).T, "cuda")


def test_scales_from_1e_minus_150_to_1e150(n, dtype):
    accuracy.check_scaling(n, dtype, "both", "cuda")


def test_the_same_input_gives_the_same_bits(n, dtype):
    accuracy.check_same_bits(n, dtype, "auto", "cuda")
