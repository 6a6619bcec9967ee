"""libtowline_mpi as users build, install and lack it."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from towline import _mpi_library

pytestmark = pytest.mark.source

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
SOLVE = """
import towline
from mpi4py import MPI
try:
    towline.mpi.solve(MPI.COMM_WORLD, 1, lambda *_: [[2.0]], [4.0], device="cpu")
except Exception as error:
    print(type(error).__name__, error)
"""


def run(*command, **environment):
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_installation_serves_c_and_fortran_with_other_default_kinds(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-G", "Ninja"]
    run("cmake", "-S", HERE / "project", "-B", tmp_path / "user", *options)
    run("cmake", "--build", tmp_path / "user")
    for program in ("interface", "module"):
        assert "passed, 0 failed" in run("mpirun", "-n", "1", tmp_path / "user" / program)


def test_flang_builds_the_module(tmp_path):
    sources = BUILD / "install/towline.f90", BUILD / "bindings/mpi/towline_mpi.f90"
    link = [
        f"-L{BUILD}/lib",
        f"-Wl,-rpath,{BUILD}/lib",
        "-ltowline_mpi",
        "-ltowline",
        "-lmpi_mpifh",
    ]
    program = tmp_path / "module"
    run("flang-new-19", "-J", tmp_path, *sources, HERE / "module.f90", *link, "-o", program)
    assert "passed, 0 failed" in run("mpirun", "-n", "1", program)


def test_a_package_without_it_says_how_to_add_it_and_that_works(tmp_path):
    package = tmp_path / "site/towline"
    for component in ("library", "python"):
        run("cmake", "--install", BUILD, "--prefix", package, "--component", component)
    for path in [*package.rglob("*towline_mpi*"), *package.rglob("TowlineMpi*")]:
        path.unlink()
    python = ["mpirun", "-n", "1", sys.executable, "-c", SOLVE]
    said = run(*python, PYTHONPATH=str(package.parent))
    assert said.startswith("ImportError") and "cmake -S bindings/mpi" in said

    options = [f"-DCMAKE_PREFIX_PATH={package}", "-DTOWLINE_SCALAPACK=OFF", "-G", "Ninja"]
    options += ["-DCMAKE_BUILD_TYPE=None"]
    run("cmake", "-S", ROOT / "bindings/mpi", "-B", tmp_path / "built", *options)
    run("cmake", "--build", tmp_path / "built", "--target", "install")
    said = run(*python, PYTHONPATH=str(package.parent))
    assert said.startswith("DeviceError") and "built without ScaLAPACK" in said
    shutil.rmtree(package)


def test_towline_configures_where_there_is_no_mpi(tmp_path):
    options = ["-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", "-DTOWLINE_CUDA=OFF", "-G", "Ninja"]
    options += ["-DTOWLINE_EXAMPLES=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    assert "libtowline_mpi is not built" in run("cmake", "-S", ROOT, "-B", tmp_path, *options)
    assert "towline_mpi" not in (tmp_path / "build.ninja").read_text()


def test_importing_towline_loads_no_mpi():
    script = "import towline.mpi; print(open('/proc/self/maps').read())"
    maps = run(sys.executable, "-c", script)
    assert "libtowline.so" in maps
    assert not any(name in maps for name in ("libmpi", "libtowline_mpi", "mpi4py"))


@pytest.mark.parametrize("mirror", [_mpi_library.Array, _mpi_library.Options])
def test_pythons_structs_match_the_record(mirror):
    lines = (ROOT / "tests/layout/abi.txt").read_text().splitlines()
    start = f"struct tow_{mirror.__name__.lower()}."
    recorded = [
        (line.removeprefix(start).partition(":")[0], int(line.split()[-1]))
        for line in lines
        if line.startswith(start)
    ]
    own = [(name, getattr(mirror, name).offset) for name, _ in mirror._fields_]
    assert own == recorded[: len(own)]
    assert all(offset >= ctypes.sizeof(mirror) for _, offset in recorded[len(own) :])
