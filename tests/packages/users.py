"""What a user does with each package, with nothing of the checkout in reach."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
TOOLS = Path(sys.executable).parent  # CMake, Ninja, Meson and NumPy
OLDEST = ROOT / "build/tools/oldest"
SYSTEM_CMAKE = Path("/usr/bin/cmake")  # on Debian 12, the oldest that is claimed
OLDEST_LIST = ROOT / "packaging/requirements-oldest.txt"
HEADER = (ROOT / "capi/include/towline.h").read_text()
VERSION = ".".join(re.findall(r"define TOW_VERSION_\w+ (\d+)", HEADER))
SOLVED = f"{VERSION} 1.0 2.0\n"
SOLVE_IN_PYTHON = "import towline as tw; print(tw.__version__, *tw.solve([[2, 1], [0, 4]], [4, 8]))"
# How this machine reaches its packages and its GPU, and what keeps OpenBLAS right on its CPU.
KEPT = re.compile(r"HOME|TMPDIR|PIP_.*|.*_(proxy|PROXY)|SSL_.*|.*_CA_BUNDLE|OPENBLAS_.*|CUDA_VIS.*")


def attempt(
    *command: str | Path, cwd: Path, **variables: str | Path
) -> subprocess.CompletedProcess[str]:
    kept = {name: value for name, value in os.environ.items() if KEPT.fullmatch(name)}
    environment = kept | {"PATH": "/usr/bin:/bin"} | {k: str(v) for k, v in variables.items()}
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=3000
    )


def run(*command: str | Path, cwd: Path, **variables: str | Path) -> str:
    done = attempt(*command, cwd=cwd, **variables)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def build_project(
    folder: Path, languages: list[str], *options: str, program: Path = TOOLS / "cmake"
) -> str:
    """Builds the user's CMake project, checks its programs, and gives CMake's warnings."""
    shutil.copytree(Path(__file__).with_name("project"), folder / "project")
    cmake = [program, "-S", "project", "-B", "built", "-G", "Ninja", *options]
    cmake += [f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja", f"-DUSE={';'.join(languages)}"]
    configured = attempt(*cmake, f"-DVERSION={VERSION}", cwd=folder)
    assert configured.returncode == 0, configured.stderr
    run(program, "--build", "built", "-j2", cwd=folder)
    for language in languages:
        assert run(folder / f"built/from_{language}", cwd=folder) == SOLVED
    return configured.stderr


def check_pkg_config(folder: Path, prefix: Path) -> None:
    path = next(prefix.glob("lib*/**/pkgconfig"))
    version = run("pkg-config", "--modversion", "towline", cwd=folder, PKG_CONFIG_PATH=path)
    assert version.strip() == VERSION
    shutil.copy(Path(__file__).parent / "project/solve.c", folder)
    script = "cc solve.c $(pkg-config --cflags --libs towline) && ./a.out"
    assert run("sh", "-c", script, cwd=folder, PKG_CONFIG_PATH=path) == SOLVED


def check_f2py(folder: Path, package: Path, *prefix: Path) -> None:
    """Builds and runs the example. `package` is the folder that holds the Python package."""
    shutil.copytree(ROOT / "examples/f2py", folder, dirs_exist_ok=True)
    variables = {"PATH": f"{TOOLS}:/usr/bin:/bin", "PYTHONPATH": package}
    run("./build", *prefix, cwd=folder, **variables)
    assert "Fortran: stat 0; c" in run("python3", "use_both.py", cwd=folder, **variables)
    report = attempt("ldd", "-r", *folder.glob("mine.*.so"), cwd=folder)
    assert "libtowline.so.0 => /" in report.stdout
    assert "not found" not in report.stdout
    undefined = re.findall(r"undefined symbol: (\w+)", report.stdout + report.stderr)
    assert undefined
    assert [name for name in undefined if not re.match("_?Py", name)] == []


def check_arrays_and_check(folder: Path, python: str | Path, **variables: str | Path) -> None:
    """The installed package runs a script that is meant for a GPU, and checks the machine."""
    program = """
import numpy as np, towline as tw
a, x = tw.to_device([[2.0, 1], [0, 4]], memory="auto"), tw.zeros(2, memory="auto")
x[::-1] += a.T[:, 0] / 2 + a.sum(1)
print(*np.asarray(a @ x))
"""
    assert run(python, "-W", "error", "-c", program, cwd=folder, **variables) == "13.0 16.0\n"
    printed = run(python, "-m", "towline", "--check", cwd=folder, **variables)
    assert printed.index("\nPackage: ") < printed.index("\nsolve complex128 ")
    assert re.search(r"\n[1-9]\d* right, 0 wrong and 0 not run", printed)


def check_notices(read: dict[str, bytes], has_cuda: bool) -> None:
    """`read` gives the contents of a package's files by their names."""
    assert b"OpenBLAS.txt" in read["NOTICES.md"]
    assert b"The OpenBLAS Project" in read["OpenBLAS.txt"]
    assert b"GCC RUNTIME LIBRARY EXCEPTION" in read["OpenBLAS.txt"]
    for name in re.findall(r"NVIDIA-\w+\.txt", read["NOTICES.md"].decode()):
        assert (name in read) == has_cuda


def files_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def check_nuget(folder: Path, feed: Path, has_cuda: bool) -> None:
    """Adds the package to a new project, publishes that, and runs it with nothing else left."""
    with zipfile.ZipFile(feed / f"Towline.{VERSION}.nupkg") as package:
        files = {Path(name).name: package.read(name) for name in package.namelist()}
    check_notices(files, has_cuda)
    assert b"<summary>" in files["Towline.xml"]
    shutil.copytree(Path(__file__).with_name("dotnet"), folder / "project")
    dotnet = Path(os.environ["DOTNET_ROOT"], "dotnet")
    variables = {"HOME": folder / "home", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    variables |= {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false"}
    (folder / "home").mkdir()
    publish = ["publish", "project", "--source", feed, "--disable-build-servers", "-o", "published"]
    run(dotnet, *publish, f"-p:Wanted={VERSION}", cwd=folder, **variables)
    shutil.rmtree(folder / "home/.nuget")
    assert run(dotnet, "published/User.dll", cwd=folder, **variables) == SOLVED


def check_accelerator(python: str | Path, folder: Path, **variables: str | Path) -> None:
    """An unchanged script's solve and product are both taken."""
    program = (
        "import numpy as np; a = np.eye(2) + 1; print(*np.linalg.solve(a, a @ (a + 1))[0].round())"
    )
    command = ["-m", "towline.accel", "--profile", "-c", program]
    variables |= {"TOWLINE_LAPACK_MIN_SIZE": "0", "TOWLINE_DEVICE": "cpu"}
    done = attempt(python, *command, cwd=folder, **variables)
    assert done.stdout == "3.0 2.0\n" and done.stderr.count("Towline, cpu") == 2, done.stderr
