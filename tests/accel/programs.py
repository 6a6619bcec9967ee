"""Runs programs with and without the command, and reads their profiles."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
ACCEL = ("-m", "towline.accel")
EVERY_SIZE = {"TOWLINE_LAPACK_MIN_SIZE": "0"}
PRODUCTS = "numpy.matmul, @, dot"


def python(*words, status=0, cwd=None, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TOWLINE_")}
    environment |= {"OPENBLAS_NUM_THREADS": "1"} | variables
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr[-3000:]
    return done


class Row(NamedTuple):
    function: str
    calls: int
    seconds: float
    largest: str
    place: str
    why: str


def profile(done):
    table = re.search(r"(?ms)^Function  .*?Why\n(.*)^Not linear algebra", done.stderr)[1]
    cells = [re.split("  +", line) for line in table.splitlines()]
    return [Row(name, int(calls), float(seconds), *rest) for name, calls, seconds, *rest in cells]


def calls(rows, function, place):
    return sum(row.calls for row in rows if row.function == function and row.place == place)
