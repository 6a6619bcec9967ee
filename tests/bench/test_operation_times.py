"""The benchmark of the operations runs, and notices a wrong answer."""

import numpy as np
import operation_times
import pytest
from operations import OPERATIONS, make, prepare


def test_every_operation_has_a_row_with_a_ratio():
    cases = [(name, "complex128", 24) for name in OPERATIONS]
    rows = list(operation_times.table(cases, ["NumPy"]))[2:]
    assert [line.split(" | ")[0] for line in rows] == [f"| {name}" for name in OPERATIONS]
    assert all(line.endswith("x |") for line in rows), rows


@pytest.mark.parametrize("name", [name for name, each in OPERATIONS.items() if each.error])
def test_a_wrong_answer_is_noticed(name):
    case = (name, "float64", 24)
    inputs = [make(kind, *case[1:]) for kind in OPERATIONS[name].inputs]
    results = prepare("Towline", OPERATIONS[name], inputs)()
    operation_times.judge(case, inputs, results)
    results[0].flat[0] += 1e-6 * np.abs(results[0]).max()
    with pytest.raises(ArithmeticError):
        operation_times.judge(case, inputs, results)
