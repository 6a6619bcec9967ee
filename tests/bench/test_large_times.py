"""The benchmark of matrices larger than the GPU runs, and notices a wrong answer."""

import large_times
import numpy as np
import pytest


def test_every_row_on_the_cpu_goes_in_slabs():
    _, _, *rows = large_times.Table(300, "complex128", 2, None).rows(large_times.CASES, 0)
    methods = [line.split(" | ")[-1] for line in rows]
    assert methods == ["cpu, slab lu |"] * 4 + ["cpu, slab matmul |"]


def test_a_wrong_solution_is_noticed():
    system = large_times.System(100, "float64")
    x = np.linalg.solve(system.a, system.b)
    assert system.verify(x) < 1
    with pytest.raises(ArithmeticError):
        system.verify(x + 1e-9 * np.abs(x).max())
