"""The benchmark of formulas runs, and notices a wrong answer."""

import subprocess
import sys

import formula_times
import numpy as np
import pytest


def test_the_tables_have_a_row_for_each_formula():
    options = ["--suites", "cpu", "scattering", "--sizes", "1e3", "--n", "128"]
    command = [sys.executable, formula_times.__file__, *options]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=80)
    assert printed.returncode == 0, printed.stderr
    for start in ("| exp | 1e+03 |", "| green | 1e+03 |", "Scattering, n = 128"):
        assert f"\n{start}" in printed.stdout


def test_a_wrong_answer_is_not_timed():
    names = formula_times.inputs("exp", 1000)
    with pytest.raises(AssertionError):
        formula_times.checked_seconds(lambda: np.expm1(names["x"]), names)
