"""The benchmark runs, keeps its results, and accepts no wrong answer."""

import json
import os
import subprocess
import sys
from pathlib import Path

import main
import numpy as np
import pytest
import render
from cases import Case, Result

from problems import Problems


def bench(*arguments):
    command = [sys.executable, Path(__file__).with_name("main.py"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    "case",
    [
        Case("host", "complex128", 800, "C"),
        Case("host", "float32", 800, "F"),
        Case("host", "float64", 50, "F", "ill-conditioned", 1),
        Case("device", "complex128", 50, columns=7),
        Case("device", "complex128", 800, matrix="symmetric"),
    ],
)
def test_only_right_answers_pass(case):
    problems = Problems()
    a, b = problems.system(case)
    x = np.linalg.solve(a, b)
    assert problems.backward_error(x) < 100 * np.finfo(a.dtype).eps
    for wrong in (x[::-1], x * np.nan, x[1:]):
        with pytest.raises(ArithmeticError):
            problems.backward_error(wrong)


def test_a_symmetric_problem_is_symmetric():
    a, _ = Problems().system(Case("device", "complex128", 800, matrix="symmetric"))
    assert np.array_equal(a, a.T)


def test_only_a_right_square_passes():
    problems = Problems()
    a, b = problems.system(Case("matmul", "complex128", 300))
    assert problems.error_of_square(a @ a @ b) < 1e-15
    with pytest.raises(ArithmeticError):
        problems.error_of_square(a @ a.T @ b)


def test_the_steepest_cliff_is_found_and_drawn(tmp_path):
    times = {(512, 1): 1, (600, 1): 3, (700, 1): 2.5, (800, 1): 2, (800, 4): 5}
    results = [
        Result(Case("steps", "complex128", n, columns=columns), "Towline", seconds=seconds)
        for (n, columns), seconds in times.items()
    ]
    assert "- One column: 1.50x from n 600 to 800" in render.tables({}, results)
    render.chart_steps({"GPU": "A card"}, results, tmp_path / "steps.svg")
    assert "n = 800" in (tmp_path / "steps.svg").read_text()


def test_a_run_is_saved_and_renders_again(tmp_path):
    done = bench("--suites", "cpu", "--sizes", "16", "--types", "float64", "--output", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    assert sorted(each["solver"] for each in results) == ["SciPy", "SciPy", "Towline", "Towline"]
    assert all(each["seconds"] > 0 and not each["error"] for each in results)
    assert "Towline / SciPy" in (tmp_path / "results.md").read_text()

    again = tmp_path / "again"
    assert bench("--render", tmp_path / "results.json", "--output", again).returncode == 0
    for name in ("results.md", "results.svg"):
        assert (again / name).read_text() == (tmp_path / name).read_text()


def test_a_case_that_hangs_is_reported_and_the_run_goes_on(tmp_path):
    done = bench("--suites", "cpu", "--sizes", "16", "--timeout", "0", "--output", tmp_path)
    assert done.returncode == 1
    assert "- Towline, cpu" in done.stdout
    assert "- SciPy, cpu" in done.stdout


def test_without_cupy_the_other_suites_still_run(tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text("raise ModuleNotFoundError(name='cupy')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    choice = ["--suites", "device", "cpu", "--sizes", "16", "--types", "float64"]
    done = bench(*choice, "--solvers", "Towline", "--output", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    outcomes = [(each["case"]["suite"], each["error"]) for each in results]
    assert outcomes == [("device", "not installed: cupy"), ("cpu", ""), ("cpu", "")]


def requests(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["run", *arguments])
    return [each for group in main.processes(main.parse(), ["host", "device"]) for each in group]


@pytest.mark.parametrize("largest_that_works", [16384, 0])
def test_a_failure_costs_few_processes_and_no_smaller_size(monkeypatch, largest_that_works):
    def worker(asked, timeout):
        for result in asked:
            result.error = "too large" if result.case.n > largest_that_works else ""
            yield result
            if result.error:
                break

    monkeypatch.setattr(main, "ask_worker", worker)
    asked = requests(monkeypatch, "--solvers", "Towline")
    results = list(main.measure(asked, 1))
    assert sorted(each.case for each in results) == sorted(each.case for each in asked)
    assert all(bool(each.error) == (each.case.n > largest_that_works) for each in results)
    assert sum(each.error == "too large" for each in results) == (6 if largest_that_works else 4)


@pytest.mark.parametrize(
    ("arguments", "repeated"), [([], 6), (["--thorough"], 0), (["--matrices", "scattering"], 0)]
)
def test_every_row_has_a_peer_and_repeated_times_are_marked(monkeypatch, arguments, repeated):
    results = [
        Result(each.case, each.solver, seconds=1 if each.solver == "Towline" else 2)
        for each in requests(monkeypatch, *arguments)
    ]
    lines = render.tables({}, results).splitlines()
    rows = [line for line in lines if line.startswith(("| random", "| scattering", "| symmetric"))]
    assert rows
    assert all("2.00x" in row for row in rows)
    assert sum("(2000)" in row for row in rows) == repeated
