"""Builds a sample against the build under test, as a user would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from samples import ROOT, SUFFIXES, Sample

BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
LINK = (f"-L{BUILD}/lib", "-ltowline", "-Xlinker", f"-rpath={BUILD}/lib", "-lm")
C_FAMILY = ("-Wall", "-Wno-unused", "-Werror", f"-I{ROOT}/capi/include")
FORTRAN = ("-std=f2018", "-fopenmp", "-fopenacc", "-foffload=disable", f"-I{BUILD}/fortran")
# Two ranks on this machine, through its shared memory alone, whoever the user is.
MPIRUN = (
    *("mpirun", "-n", "2", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
    *("--mca", "btl_vader_single_copy_mechanism", "none", "--mca", "plm_rsh_agent", "false"),
    *("--mca", "mpi_yield_when_idle", "1"),
)

Command = list[str | Path]


def run(command: Command, folder: Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command[0]} failed in {folder}:\n{done.stdout}{done.stderr}"
    return done


def _python(source: Path, mpi: bool) -> Command:
    compile(source.read_text(), source, "exec")
    return [sys.executable, "-W", "error::RuntimeWarning", source]


def _native(source: Path, *command: str | Path) -> Command:
    run([command[0], source, *command[1:], *LINK], source.parent)
    return [source.with_name("a.out")]


def _fortran(source: Path, mpi: bool) -> Command:
    module = BUILD / "bindings/fortran/libtowline_fortran.a"
    if mpi:
        mpi_module = BUILD / "bindings/mpi/libtowline_mpi_fortran.a"
        return _native(source, "mpifort", *FORTRAN, mpi_module, module, "-ltowline_mpi")
    return _native(source, "gfortran", *FORTRAN, module)


def _c(source: Path, mpi: bool) -> Command:
    compiler = ["mpicc", f"-I{ROOT}/bindings/mpi/include", "-ltowline_mpi"] if mpi else ["gcc"]
    return _native(source, *compiler, "-std=c99", "-fopenmp", *C_FAMILY)


def _cpp(source: Path, mpi: bool) -> Command:
    return _native(source, "g++", "-std=c++20", "-isystem", "/usr/include/eigen3", *C_FAMILY)


def _csharp(source: Path, mpi: bool) -> Command:
    """Calls the compiler itself, in a fraction of the time that a project takes."""
    dotnet = shutil.which("dotnet")
    assert dotnet, "dotnet is not on the path"
    home, folder = Path(dotnet).resolve().parent, source.parent
    compiler = max(home.glob("sdk/8.*/Roslyn/bincore/csc.dll"))
    framework = max(home.glob("packs/Microsoft.NETCore.App.Ref/8.*/ref/net8.0"))
    shutil.copy(BUILD / "csharp/Towline.dll", folder)
    # What a new project has without asking.
    implicit = ("System", "System.IO", "System.Linq", "System.Threading", "System.Threading.Tasks")
    (folder / "usings.cs").write_text("".join(f"global using {name};" for name in implicit))
    options = {
        "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
        "configProperties": {"System.Globalization.Invariant": True},
    }
    (folder / "a.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    references = [f"-r:{dll}" for dll in (*framework.glob("*.dll"), "Towline.dll")]
    command: Command = ["env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", dotnet, compiler]
    run([*command, "-out:a.dll", *references, "usings.cs", source.name], folder)
    return ["env", f"LD_LIBRARY_PATH={BUILD}/csharp", dotnet, "a.dll"]


BUILDERS = {"python": _python, "fortran": _fortran, "c": _c, "cpp": _cpp, "csharp": _csharp}


def build(sample: Sample, folder: Path) -> Command:
    """Gives the command that runs it in that folder."""
    source = folder / f"sample{SUFFIXES[sample.language]}"
    source.write_text(sample.program)
    mpi = "mpi" in sample.words
    return [*MPIRUN * mpi, *BUILDERS[sample.language](source, mpi)]
