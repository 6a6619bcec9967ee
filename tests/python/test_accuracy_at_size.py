"""Accuracy on the GPU, at orders where auto picks mixed precision."""

import pytest

import accuracy
from problems import random

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize(("n", "dtype"), [(6151, "float64"), (4133, "complex128")]),
]


def test_a_random_matrix_in_column_order(n, dtype):
    accuracy.assert_as_accurate_as_lapack(random((n, n), dtype).T, "cuda")


@pytest.mark.parametrize("exponent", [0, 5, 8, 15])
def test_condition_numbers_up_to_1e15(n, dtype, exponent):
    accuracy.check_condition(n, dtype, 10.0**exponent, "cuda")


def test_scales_from_1e_minus_150_to_1e150(n, dtype):
    accuracy.check_scaling(n, dtype, "both", "cuda")


@pytest.mark.parametrize("dependent", ["row", "column", "everything"])
def test_a_singular_system_with_a_consistent_b_fails_or_warns(n, dtype, dependent):
    accuracy.check_singular_with_consistent_b(n, dtype, dependent, "cuda")


def test_the_same_input_gives_the_same_bits(n, dtype):
    accuracy.check_same_bits(n, dtype, "auto", "cuda")
