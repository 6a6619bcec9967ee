"""The Fortran samples in the docs compile, and those that need no GPU solve their system."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.source

ROOT = Path(__file__).resolve().parents[2]
DECLARATION = re.compile(r"^(?:type|complex)\(.*::.*\n", re.MULTILINE)
# Each sample runs in a block of this program, which declares what the samples take for granted.
PROGRAM = """
program sample
use, intrinsic :: iso_c_binding
use, intrinsic :: iso_fortran_env
use omp_lib
use towline
implicit none
integer, parameter :: n = 2, queue = 1
complex(real64), target :: a(n, n{stack}), b(n{stack}), x(n{stack}), sign
real(real64) :: rcond, logabsdet
character(len=200) :: msg, message
integer :: stat, i
type(tow_context) :: context
type(tow_device_info), allocatable :: gpus(:)
a = reshape([2, 1, 1, 4], shape(a))
b = reshape([4, 9], shape(b))
x = 0
block
{declarations}{statements}
end block
if (any(abs([x] - [1, 2]) > 1e-12) .and. any(abs([b] - [1, 2]) > 1e-12)) stop "unsolved"
contains
{procedures}
logical function out_of_time()
  out_of_time = .false.
end function
integer(c_intptr_t) function acc_get_cuda_stream(queue)
  integer, intent(in) :: queue
  acc_get_cuda_stream = queue
end function
end program
"""


def samples() -> dict[str, str]:
    """The samples of Towline's interface, less those in CUDA Fortran, by page and line."""
    found = {}
    for page in ("fortran.md", "migrating.md"):
        text = (ROOT / "docs" / page).read_text()
        for block in re.finditer(r"```fortran\n(.*?)```", text, re.DOTALL):
            if re.search(r"tow_|^subroutine", block[1]) and "<<<" not in block[1]:
                line = text.count("\n", 0, block.start()) + 1
                found[f"{page}:{line}"] = block[1]
    assert found
    return found


def program_around(sample: str) -> str:
    procedures = ""
    if name := re.match(r"subroutine (\w+)", sample):
        procedures, sample = sample, f"call tow_solve(a, b, x, progress={name[1]})"
    return PROGRAM.format(
        stack=", 1" if "a(:, :, i)" in sample else "",
        declarations="".join(DECLARATION.findall(sample)),
        statements=DECLARATION.sub("", sample).replace("use towline\n", ""),
        procedures=procedures,
    )


@pytest.mark.parametrize("place", samples())
def test_a_sample_works(place: str, tmp_path: Path) -> None:
    sample = samples()[place]
    (tmp_path / "sample.f90").write_text(program_around(sample))
    build = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
    command = ["gfortran", "-std=f2018", "-fopenmp", "-fopenacc", "-foffload=disable", "sample.f90"]
    command += [f"-I{build}/fortran", f"{build}/bindings/fortran/libtowline_fortran.a"]
    command += [f"-L{build}/lib", "-ltowline", "-Xlinker", f"-rpath={build}/lib"]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert built.returncode == 0, built.stderr
    if re.search(r"on_gpu|tow_devices", sample):
        return
    ran = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, timeout=60)
    solves = re.search("tow_solve|tow_inv|^subroutine", sample)
    assert (ran.returncode, ran.stderr) == (0, "" if solves else "STOP unsolved\n")
