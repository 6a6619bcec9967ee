"""The benchmark of the operations on stacks runs, and notices a wrong answer."""

import member_times
import numpy as np
import pytest


def test_the_table_has_a_row_for_each_operation():
    arguments = member_times.parse(["cpu", "--sizes", "3", "--count", "5", "--types", "complex128"])
    arguments.operations = member_times.OPERATIONS
    rows = list(member_times.table(np, arguments))[2:]
    assert [row.split()[1] for row in rows] == list(member_times.OPERATIONS)
    assert all("x |" in row for row in rows)


@pytest.mark.parametrize("name", member_times.OPERATIONS)
def test_one_wrong_member_is_noticed(name):
    given = list(member_times.operands(np, "float64", 4, 9)[name])
    result = member_times.calls_of("NumPy")[name](*given)
    found = list(result) if isinstance(result, tuple | list) else [result]
    member_times.verify(name, given, found)
    found[0][7] *= 1 + 1e-8
    with pytest.raises(ArithmeticError):
        member_times.verify(name, given, found)
