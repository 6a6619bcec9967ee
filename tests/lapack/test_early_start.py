"""A GPU that starts in the background survives whatever the program does meanwhile."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from routines import BUILD, DROP_IN

EARLY = {"TOWLINE_LAPACK_EARLY_START": "1", "TOWLINE_LAPACK_MIN_SIZE": "0", "TOWLINE_LOG": "1"}


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def wanted(device):
    return "auto" if device != "cpu" else device


def test_the_program_may_exit_at_once(device, wanted):
    log = run("true", LD_PRELOAD=str(DROP_IN), TOWLINE_DEVICE=wanted, **EARLY)
    ran = re.findall(r"(?m)^towline: (\w+): ([\w:]+), .*\)$", log)
    assert ran == ([] if device == "cpu" else [("factor", device), *[("matmul", device)] * 2])


def test_a_child_that_is_forked_at_once_solves_and_exits(device, wanted):
    program = Path(__file__).with_name("scenarios.py")
    log = run(sys.executable, program, "fork_at_once", TOWLINE_DEVICE=wanted, **EARLY)
    places = [line.split(", ")[1] for line in log.splitlines() if ": taken, " in line]
    # The child has the GPU only if the fork came before the driver started.
    assert places in (["cpu", device], [device, device])


def test_a_fork_at_any_moment_of_the_start_leaves_no_lock_held(tmp_path):
    shutil.copy(BUILD / "lib/libfake_driver.so", tmp_path / "libcuda.so.1")
    no_gpu = {"LD_LIBRARY_PATH": str(tmp_path), "TOWLINE_DEVICE": "auto"}
    no_gpu |= {"FAKE_DRIVER_VERSION": "13000", "FAKE_DRIVER_STATUS": "100"}
    for microseconds in range(600):
        run(BUILD / "bin/lapack_forks", DROP_IN, str(microseconds), **no_gpu, **EARLY)
