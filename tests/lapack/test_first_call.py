"""What a program's first call has to start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import towline as tw


@pytest.mark.gpu
def test_zgesv_does_not_load_cublas():
    if tw.devices()[0].capability != (9, 0) or os.getenv("TOWLINE_TEST_POSE"):
        pytest.skip("only capability 9.0 has a complex product of Towline's own")
    command = [sys.executable, Path(__file__).with_name("scenarios.py"), "large_zgesv"]
    environment = os.environ | {"TOWLINE_DEVICE": "cuda:0", "TOWLINE_LOG": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "taken, cuda:0" in done.stderr
    assert "libcuda.so" in done.stdout
    assert "libcublas" not in done.stdout
