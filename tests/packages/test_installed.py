"""This build, installed and then moved, as each kind of project uses it."""

import os
import re
import sys
import tarfile
from pathlib import Path

import pytest
import users
from users import BUILD, ROOT, SOLVED, TOOLS, VERSION, run

pytestmark = pytest.mark.source


def has_cuda() -> bool:
    return "TOWLINE_CUDA:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


@pytest.fixture(scope="module")
def prefix(shared_folder: Path) -> Path:
    run(TOOLS / "cmake", "--install", BUILD, "--prefix", shared_folder / "first", cwd=shared_folder)
    return (shared_folder / "first").rename(shared_folder / "moved")


@pytest.mark.parametrize("language", ["C", "CXX", "Fortran"])
def test_find_package_serves_a_project_of_one_language(
    language: str, prefix: Path, folder: Path
) -> None:
    assert users.build_project(folder, [language], f"-DCMAKE_PREFIX_PATH={prefix}") == ""


def test_pkg_config_is_enough_to_build_and_run(prefix: Path, folder: Path) -> None:
    users.check_pkg_config(folder, prefix)


@pytest.mark.parametrize("tool", ["cmake", "pkg-config"])
def test_the_drop_in_is_linked_ahead_of_lapack(tool: str, prefix: Path, folder: Path) -> None:
    source = ROOT / "tests/packages/lapack"
    if tool == "cmake":
        options = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja"]
        run(TOOLS / "cmake", *options, f"-DCMAKE_PREFIX_PATH={prefix}", source, cwd=folder)
        run(TOOLS / "cmake", "--build", ".", cwd=folder)
    else:
        script = 'gfortran "$0" -o legacy $(pkg-config --libs towline-lapack) -l:liblapack.so.3'
        path = prefix / "lib/pkgconfig"
        run("sh", "-c", script, source / "legacy.f90", cwd=folder, PKG_CONFIG_PATH=path)
    small = users.attempt("./legacy", cwd=folder, TOWLINE_LOG="1")
    taken = users.attempt("./legacy", cwd=folder, TOWLINE_LOG="1", TOWLINE_LAPACK_MIN_SIZE="0")
    assert small.stdout == taken.stdout == "1.0 2.0\n"
    assert small.stderr == "" and "towline: dgesv n=2 nrhs=1: taken" in taken.stderr


def test_the_fortran_module_is_one_file(prefix: Path, folder: Path) -> None:
    (folder / "towline.f90").write_bytes((prefix / "include/towline.f90").read_bytes())
    link = [f"-L{prefix}/lib", "-ltowline", f"-Wl,-rpath,{prefix}/lib"]
    run("gfortran", "towline.f90", ROOT / "tests/packages/project/solve.f90", *link, cwd=folder)
    assert run("./a.out", cwd=folder) == SOLVED


def test_f2py_wraps_a_routine_that_shares_the_library_with_python(
    prefix: Path, folder: Path
) -> None:
    users.check_f2py(folder, BUILD / "python", prefix)


def test_towline_info_prints_what_python_prints(prefix: Path, folder: Path) -> None:
    info = run(prefix / "bin/towline-info", cwd=folder)
    python = run(sys.executable, "-m", "towline", cwd=folder, PYTHONPATH=BUILD / "python")
    assert info.startswith(f"Towline {VERSION}\n")
    assert f"{prefix}/lib/libtowline_blas.so" in info
    assert python.startswith(info.replace(str(prefix), str(BUILD)))


def test_the_parts_of_the_wheel_work_outside_the_checkout(folder: Path) -> None:
    for part in ("library", "python"):
        install = ["--install", BUILD, "--prefix", "towline", "--component", part]
        run(TOOLS / "cmake", *install, cwd=folder)
    assert (folder / "towline/py.typed").exists()
    users.check_arrays_and_check(folder, sys.executable)
    users.check_accelerator(sys.executable, folder, PYTHONPATH=folder)


def test_the_check_tells_right_answers_from_wrong_ones(prefix: Path, folder: Path) -> None:
    source = ROOT / "tests/packages/spoiler.c"
    run("cc", "-shared", "-fPIC", f"-I{prefix}/include", source, "-o", "spoiler.so", cwd=folder)
    check = [prefix / "bin/towline-info", "--check"]
    done = users.attempt(*check, cwd=folder, LD_PRELOAD=folder / "spoiler.so")
    rows = [line for line in done.stdout.splitlines() if line[29:33] == "cpu "]
    verdicts = [re.findall(r" (ok|WRONG|NOT RUN)\b", row) for row in rows]
    assert verdicts == [["WRONG"], ["WRONG"], ["NOT RUN"], ["ok"], *[["WRONG"]] * 6], done.stdout
    assert done.returncode == 1


def test_nothing_points_at_the_checkout_or_the_first_place(prefix: Path) -> None:
    for path in prefix.rglob("*"):
        if path.is_file():
            data = path.read_bytes()
            is_elf = data.startswith(b"\x7fELF")
            text = run("readelf", "-d", path, cwd=prefix) if is_elf else data.decode("latin-1")
            assert str(ROOT) not in text and "/first" not in text, path


def test_the_notices_are_there(prefix: Path) -> None:
    users.check_notices(users.files_in(prefix / "share"), has_cuda())


@pytest.mark.skipif("DOTNET_ROOT" not in os.environ, reason="this build has TOWLINE_CSHARP off")
def test_nuget_serves_a_project_from_a_folder_feed(folder: Path) -> None:
    run(TOOLS / "cmake", "--build", BUILD, "--target", "nuget", cwd=folder)
    users.check_nuget(folder, BUILD / "nuget", has_cuda())


def test_the_tarball_holds_the_installed_tree(prefix: Path, folder: Path) -> None:
    run(TOOLS / "cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (path,) = folder.glob(f"towline-{VERSION}-linux-*.tar.gz")
    with tarfile.open(path) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()} - {""}
    assert names == {str(each.relative_to(prefix)) for each in prefix.rglob("*")}


@pytest.mark.parametrize("insist", [False, True])
def test_a_build_that_cannot_have_cuda_warns_or_stops(insist: bool, folder: Path) -> None:
    cmake = [TOOLS / "cmake", "-S", ROOT, "-B", ".", f"-DPython_EXECUTABLE={sys.executable}"]
    cmake += ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja", *["-DTOWLINE_CUDA=ON"] * insist]
    done = users.attempt(*cmake, cwd=folder, CUDACXX="/bin/false")
    words = " ".join(done.stderr.split())
    assert done.returncode == insist
    assert ("cannot be built with CUDA" if insist else "CANNOT USE A GPU") in words
    assert "false failed with status 1" in words


def test_pip_builds_with_the_versions_that_are_tested() -> None:
    project = (ROOT / "pyproject.toml").read_text()
    pins = "".join(path.read_text() for path in ROOT.glob("packaging/requirements-*.txt")).split()
    wanted = [pin for pin in pins if pin.startswith(("scipy-openblas32", "swig", "cuda-toolkit"))]
    assert len(wanted) == 3
    assert [pin for pin in wanted if f'"{pin}"' not in project] == []
