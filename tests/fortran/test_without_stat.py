"""What a Fortran program prints, and how it ends, when it passes no stat."""

import subprocess

import pytest

pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def run(scenario: str, device: str) -> subprocess.CompletedProcess[str]:
    command = ["without_stat", scenario, device]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_an_error_stops_the_program_with_its_message(device: str) -> None:
    result = run("error", device)
    assert (result.returncode, result.stdout) == (1, "")
    assert "towline: solve: a is singular: the pivot in column 1 is zero" in result.stderr


def test_a_warning_is_printed_and_the_program_goes_on(device: str) -> None:
    result = run("warning", device)
    assert (result.returncode, result.stdout) == (0, "went on\n")
    assert result.stderr.startswith("towline: warning: solve: ")


def test_exit_with_live_handles_is_silent(device: str) -> None:
    result = run("live handles", device)
    assert (result.returncode, result.stdout, result.stderr) == (0, "went on\n", "")
