"""Runs pytest on a rank. Only the first speaks, unless one fails: it then ends the others."""

import contextlib
import io
import sys

import pytest
from mpi4py import MPI

with contextlib.redirect_stdout(io.StringIO()) as output:
    status = pytest.main(["--exitfirst", *sys.argv[1:]])
if status != 0 or MPI.COMM_WORLD.rank == 0:
    print(output.getvalue(), end="", flush=True)
if status != 0:
    MPI.COMM_WORLD.Abort(status)
