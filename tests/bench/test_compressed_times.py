"""The benchmark of compression runs, and notices a wrong answer."""

import compressed_times
import pytest
from compressed_times import Case


@pytest.mark.parametrize(
    ("table", "case", "start"),
    [
        ("targets", "efie:120:1e-6", "| efie | 120 | 1e-06 | lu |"),
        ("methods", "first:300:1e-8", "| first | 300 |"),
        ("sweep", "efie:120:1e-6", "| 120 |"),
    ],
)
def test_a_table_has_a_row_for_each_case(table, case, start):
    assert [*getattr(compressed_times, table)([Case.of(case)])][-1].startswith(start)


def test_a_wrong_answer_is_noticed(monkeypatch):
    right = Case.solve
    monkeypatch.setattr(Case, "solve", lambda *given: right(*given) * (1 + 1e-5))
    with pytest.raises(ArithmeticError):
        list(compressed_times.targets([Case.of("second:200:1e-6")]))
