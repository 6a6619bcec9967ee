"""What packaging/release has put in build/dist."""

import re
import sys
import zipfile
from pathlib import Path

import pytest
import users
from users import ROOT, SOLVE_IN_PYTHON, SOLVED, VERSION, run

DIST = ROOT / "build/dist"
WHEEL = DIST / f"towline-{VERSION}-cp311-abi3-manylinux_2_28_x86_64.whl"


def install_wheel(folder: Path, extra: str = "") -> Path:
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", f"{WHEEL}{extra}", cwd=folder)
    return folder / "venv/bin/python"


@pytest.fixture(scope="module")
def python(shared_folder: Path) -> Path:
    return install_wheel(shared_folder)


@pytest.fixture(scope="module")
def prefix(python: Path) -> Path:
    return Path(run(python, "-m", "towline", "--prefix", cwd=python.parent).strip())


def test_the_wheel_is_small_and_carries_its_notices() -> None:
    assert WHEEL.stat().st_size < 42e6  # of which the kernels for small matrices may take 12
    with zipfile.ZipFile(WHEEL) as wheel:
        users.check_notices({Path(name).name: wheel.read(name) for name in wheel.namelist()}, True)


def test_the_wheel_needs_only_numpy_and_solves(python: Path, folder: Path) -> None:
    installed = run(python, "-m", "pip", "freeze", cwd=folder)
    assert re.findall(r"(?m)^\w+", installed) == ["numpy", "towline"]
    assert run(python, "-W", "error", "-c", SOLVE_IN_PYTHON, cwd=folder) == SOLVED


def test_the_wheel_speeds_up_an_unchanged_script(python: Path, folder: Path) -> None:
    users.check_accelerator(python, folder)


def test_the_wheel_has_arrays_and_checks_the_machine(python: Path, folder: Path) -> None:
    users.check_arrays_and_check(folder, python)


def test_the_wheel_passes_the_packages_tests(prefix: Path, folder: Path) -> None:
    (folder / "towline").symlink_to(prefix)
    names = ("solve", "errors", "threads", "device_arrays")
    files = [ROOT / f"tests/python/test_{name}.py" for name in names]
    tests = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", "not gpu", *files]
    assert " passed" in run(*tests, cwd=folder, PYTHONPATH=folder)


def test_the_wheels_libraries_look_only_beside_themselves(prefix: Path, folder: Path) -> None:
    dynamic = run("readelf", "-d", *prefix.glob("*.so"), *prefix.glob("lib/*.so.*"), cwd=folder)
    paths = ":".join(re.findall(r"PATH\).*\[(.*)\]", dynamic)).split(":")
    assert all(path.startswith("$ORIGIN") for path in paths), dynamic


def test_auditwheel_agrees_with_the_wheels_name(folder: Path) -> None:
    tools = ROOT / "build/tools/release"
    verdict = run(sys.executable, "-m", "auditwheel", "show", WHEEL, cwd=folder, PYTHONPATH=tools)
    tag = re.search(r'platform\s+tag:\s+"manylinux_2_(\d+)_x86_64"', verdict)
    assert tag and int(tag[1]) <= 28, verdict


def test_the_wheel_serves_cmake_and_pkg_config(prefix: Path, folder: Path) -> None:
    users.build_project(folder, ["C", "CXX", "Fortran"], f"-DCMAKE_PREFIX_PATH={prefix}")
    users.check_pkg_config(folder, prefix)


def test_the_wheel_serves_f2py(prefix: Path, folder: Path) -> None:
    (folder / "site").mkdir()
    (folder / "site/towline").symlink_to(prefix)
    users.check_f2py(folder, folder / "site")


def test_the_cuda_extra_brings_the_libraries_that_are_opened(folder: Path) -> None:
    info = run(install_wheel(folder, "[cuda]"), "-m", "towline", cwd=folder)
    for library in ("cuBLAS", "cuSOLVER"):
        assert f"{library}: {folder}/venv/" in info


def test_the_tarball_serves_each_language_on_an_old_system(folder: Path) -> None:
    name = f"towline-{VERSION}-linux-x86_64"
    run("tar", "-xf", DIST / f"{name}.tar.gz", cwd=folder)
    prefix = folder / name
    users.build_project(folder, ["C", "CXX", "Fortran"], f"-DCMAKE_PREFIX_PATH={prefix}")
    users.check_notices(users.files_in(prefix / "share"), True)
    # The loader and C library of glibc 2.28 themselves.
    old = ROOT / "build/tools/compilers/x86_64-conda-linux-gnu/sysroot/lib64"
    loader = [old / "ld-2.28.so", "--library-path", f"{old}:{old.parents[2]}/lib"]
    assert "cpu: OpenBLAS" in run(*loader, prefix / "bin/towline-info", cwd=folder)


def test_windows_has_its_packages() -> None:
    for name in ("cp311-abi3-win_amd64.whl", "windows-x86_64.zip"):
        assert (DIST / f"towline-{VERSION}-{name}").exists()
    with zipfile.ZipFile(DIST / f"Towline.{VERSION}.nupkg") as package:
        names = set(package.namelist())
    assert {"runtimes/win-x64/native/towline_csharp.dll", "notices/MinGW-w64.txt"} <= names


def test_the_nuget_package_serves_a_project(folder: Path) -> None:
    users.check_nuget(folder, DIST, has_cuda=True)
