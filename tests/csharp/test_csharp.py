"""Runs the C# tests and examples, and compares the binding's structs with the header's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev"))
SUITES = sorted(path.stem for path in Path(__file__).parent.glob("*Tests.cs"))
pytestmark = pytest.mark.skipif(not shutil.which("dotnet"), reason="dotnet is not on the path")
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def run(program: str, *arguments: str, **variables: str) -> str:
    command = ["dotnet", str(BUILD / f"csharp/{program}.dll"), *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


@on_each_device
@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_passes(suite: str, device: str) -> None:
    assert re.search(r"(?m)^[1-9]\d* passed, 0 failed$", run("Tests", "test", device, suite))


@on_each_device
def test_undisposed_objects_neither_crash_nor_print(device: str) -> None:
    assert run("Tests", "undisposed", device) == ""


@on_each_device
def test_the_scattering_example_is_accurate(device: str) -> None:
    assert f": {device}" in run("Scattering", "1024", "32", TOWLINE_DEVICE=device)


@on_each_device
def test_the_formula_example_runs(device: str) -> None:
    assert f"1000 x 1000: {device}" in run("Formula", TOWLINE_DEVICE=device)


@on_each_device
def test_the_kernel_example_runs_or_says_why_not(device: str) -> None:
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    assert run("Kernel", **hidden).startswith("A kernel needs a GPU" if hidden else "3 5 7\n")


def test_the_benchmark_runs() -> None:
    command = [sys.executable, str(ROOT / "tests/bench/csharp.py"), "--turns", "1", "8"]
    assert "\n| 8 | cpu | " in subprocess.check_output(command, text=True, timeout=60)


@pytest.mark.source
def test_the_structs_and_statuses_are_the_headers() -> None:
    record = (ROOT / "tests/layout/abi.txt").read_text()
    record = record.replace("WARNING_SINGULAR", "WARNING_ZERO_PIVOT")  # the error has that name
    wanted = dict(re.findall(r"(?m)^struct ([\w.]+).* (\d+)$", record))
    for name, value in re.findall(
        r"(?m)^constant TOW_(?:ERROR_|WARNING_|(?=OK))(\w+) (.*)", record
    ):
        wanted[name.replace("_", "")] = value
    assert dict(line.split() for line in run("Tests", "layout").splitlines()) == wanted
