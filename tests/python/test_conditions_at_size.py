"""Ill-conditioned systems on the GPU, at orders where auto picks mixed precision."""

import pytest

import accuracy

pytestmark = [pytest.mark.gpu, accuracy.AT_SIZE]


@pytest.mark.parametrize("exponent", [0, 5, 8, 15])
def test_condition_numbers_up_to_1e15(n, dtype, exponent):
    accuracy.check_condition(n, dtype, 10.0**exponent, "cuda")
