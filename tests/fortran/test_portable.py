"""The modules keep to Fortran 2008 where they can, because nvfortran has only parts of 2018."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.source

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
# What they do take from Fortran 2018, none of which nvfortran is known to refuse.
TAKEN = {
    r"error stop .*": "error stop",
    r"(function argument_\d\(a, axis\)) bind\(c, name=..\)": r"\1",  # with a pointer dummy
    r"c_funloc\(fill\)": "relay",  # the address of a procedure without bind(c)
    r"call c_f_procpointer.*": "nullify (fill)",
    r"(?s)\bfunction c_tow_.*?end function": lambda found: found[0].replace(", optional", ""),
}


def complaints(text, folder):
    for pattern, older in TAKEN.items():
        text = re.sub(pattern, older, text)
    (folder / "all.f90").write_text(text)
    command = ["gfortran", "-fsyntax-only", "-std=f2008", "-Wimplicit-procedure", "all.f90"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


def test_they_are_fortran_2008_and_call_nothing_undeclared(tmp_path):
    files = [BUILD / "install/towline.f90", ROOT / "bindings/mpi/fortran/towline_mpi.f90"]
    for included in files[1].parent.glob("*.inc"):
        (tmp_path / included.name).symlink_to(included)
    assert complaints("".join(path.read_text() for path in files), tmp_path) == ""


@pytest.mark.parametrize("line", ["implicit none (type, external)", "call undeclared()"])
def test_either_would_be_noticed(tmp_path, line):
    assert "all.f90:1:" in complaints(f"{line}\nend\n", tmp_path)
