"""The Fortran tests, built with flang in place of gfortran."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.source

HERE = Path(__file__).parent
BUILD = Path(os.environ.get("TOWLINE_BUILD", HERE.parents[1] / "build/dev")).resolve()
PROGRAMS = sorted(
    path.name for path in HERE.glob("*.f*") if path.stem not in ("checks", "without_stat")
)


def flang(*arguments: str | Path, cwd: Path) -> None:
    command = ["flang-new-19", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds the module, compiled from the one file that is installed, and the tests' own."""
    made = tmp_path_factory.mktemp("flang")
    flang("-O2", "-c", BUILD / "install/towline.f90", HERE / "checks.f90", cwd=made)
    return made


def run(source: str, folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    program = folder / Path(source).stem
    if not program.exists():
        # GCC's OpenMP library lacks the entry points of flang's code, and any version of LLVM's do.
        openmp = ["-fopenmp", "-c"] if "!$omp" in (HERE / source).read_text() else ["-c"]
        flang(*openmp, HERE / source, "-o", "main.o", cwd=folder)
        libraries = [f"-L{BUILD}/lib", "-ltowline", f"-Wl,-rpath,{BUILD}/lib", "-l:libomp.so.5"]
        flang("main.o", "towline.o", "checks.o", *libraries, "-rdynamic", "-o", program, cwd=folder)
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("source", PROGRAMS)
def test_a_program_passes(source: str, folder: Path) -> None:
    result = run(source, folder)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^[1-9]\d* passed, 0 failed$", result.stdout, re.MULTILINE)


def test_without_stat_an_error_stops_and_a_warning_does_not(folder: Path) -> None:
    error = run("without_stat.f90", folder, "error", "cpu")
    assert (error.returncode, error.stdout) == (1, "")
    assert "towline: solve: a is singular: the pivot in column 1 is zero" in error.stderr
    warning = run("without_stat.f90", folder, "warning", "cpu")
    assert (warning.returncode, warning.stdout) == (0, "went on\n")
    assert warning.stderr.startswith("towline: warning: solve: ")
