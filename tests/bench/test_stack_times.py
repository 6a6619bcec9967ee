"""The benchmark of stacks runs, and notices a wrong answer."""

import numpy as np
import pytest
import stack_times


def test_the_table_has_a_row_for_each_type():
    _, _, real, complex_ = stack_times.table("cpu", [3], 1 << 16, [])
    assert real.startswith("| float64 | 3 | 910 |")
    assert complex_.startswith("| complex128 | 3 | 455 |")


def test_one_wrong_system_is_noticed():
    a, b = stack_times.systems(np, "float64", 4, 1 << 16)
    x = np.linalg.solve(a, b)
    x[77] += 1e-9 * np.abs(x[77]).max()
    with pytest.raises(ArithmeticError):
        stack_times.verify(np, a, b, x)
