"""Singular systems on the GPU, at orders where auto picks mixed precision."""

import pytest

import accuracy

pytestmark = pytest.mark.gpu


@accuracy.AT_SIZE
@pytest.mark.parametrize("dependent", ["row", "column", "everything"])
def test_a_singular_system_with_a_consistent_b_fails_or_warns(n, dtype, dependent):
    accuracy.check_singular_with_consistent_b(n, dtype, dependent, "cuda")


def test_rounding_does_not_hide_a_dependent_column_at_order_16384():
    accuracy.check_singular_with_consistent_b(16384, "complex128", "column", "cuda")
