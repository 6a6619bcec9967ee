"""The benchmark of arrays runs, and notices a wrong answer."""

import array_times
import numpy as np
import pytest

import towline as tw


def test_the_table_has_a_row_for_each_type():
    rows = list(array_times.table([300]))[2:]
    assert [each.split(" | ")[1] for each in rows] == ["float64", "complex128"]


def test_a_wrong_answer_is_not_timed():
    entries = tw.Operator(array_times.ENTRIES, (300, 300), names={"turn": 0.0})
    with pytest.raises(ArithmeticError, match="wrong"):
        array_times.step_seconds(2 * entries.numpy(), np.ones(300), lambda: np.zeros(300), entries)
