"""Runs the scenario programs, each time in a process of its own."""

import functools
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

BUILD = Path(os.environ.get("TOWLINE_BUILD", Path(__file__).parents[2] / "build/dev"))
# A launcher's settings, and the user's, would change what the scenarios see.
NOT_INHERITED = ("TOWLINE_", "OMPI_", "MPI_", "MV2_", "SLURM_")


class Outcome(NamedTuple):
    status: str
    device: str
    reason: str
    error: str


def launch(name, argument, program="scenario", **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)}
    result = subprocess.run(
        [BUILD / "bin" / program, name, argument],
        env=inherited | {key: str(value) for key, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=int(os.environ.get("TOWLINE_TEST_TIMEOUT", "60")),
    )
    assert result.returncode == 0, result.stderr
    return result


def ask(name, argument="default", **environment):
    result = launch(name, argument, **environment)
    assert result.stderr == "", result.stderr
    return result.stdout


def survive(name, device, **environment):
    assert ask(name, device, **environment) == ""


def solve(size, device="default", **environment):
    return Outcome(*ask(f"solve_{size}", device, **environment).splitlines())


@functools.cache
def gpu_count():
    return int(ask("gpus"))
