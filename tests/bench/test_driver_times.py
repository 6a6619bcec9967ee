"""The benchmark of the driver alone runs, and notices a wrong answer."""

import driver_times
import numpy as np
import pytest
from large_times import System


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_every_operation_is_timed(dtype):
    seconds = driver_times.time_operations(driver_times.OPERATIONS, dtype, 128)
    assert tuple(seconds) == driver_times.OPERATIONS


@pytest.mark.parametrize("name", ["solve", "inv", "cholesky", "matmul", "stack"])
def test_a_wrong_answer_is_noticed(name):
    run, check = driver_times.case(name, System(128, "complex128"), np.asarray)
    result = run()
    check(result)
    with pytest.raises(ArithmeticError):
        check(result + 1e-7 * np.abs(result).max())
