"""The cross-built DLL under Wine. TOWLINE_BUILD is a build of packaging/setup --windows --tests."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/windows")).resolve()
WINE = os.environ | {
    "WINEPREFIX": str(BUILD / "wine"),
    "WINEDEBUG": "-all",
    # A crash must end the program, not wait in a debugger.
    "WINEDLLOVERRIDES": "winedbg.exe,mscoree,mshtml=d",
    "LC_ALL": "C.UTF-8",
}


def run(*command: str | Path, status: int = 0) -> str:
    done = subprocess.run(command, env=WINE, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def wine_server() -> Iterator[None]:
    """Started apart, because it would otherwise hold the first program's pipes open."""
    (BUILD / "wine").mkdir(exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent=600"], env=WINE, **quiet)
    subprocess.run(["wine", "wineboot"], env=WINE, timeout=600, check=True, **quiet)
    yield
    subprocess.run(["wineserver", "--kill"], env=WINE)


@pytest.fixture(scope="module")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    prefix = tmp_path_factory.mktemp("windows") / "Программы und so"
    run(Path(sys.executable).with_name("cmake"), "--install", BUILD, "--prefix", prefix)
    return prefix


def test_the_c_interfaces_tests_pass() -> None:
    assert "All tests passed" in run("wine", BUILD / "bin/capi_tests.exe", "~[gpu]")


def test_it_loads_and_unloads_from_any_folder(installed: Path, tmp_path: Path) -> None:
    program = shutil.copy(BUILD / "bin/loading.exe", tmp_path)
    run("wine", program, "Z:" + str(installed / "bin/towline.dll").replace("/", "\\"))


def test_a_program_links_with_the_installed_tree(installed: Path) -> None:
    program = installed / "bin/solve.exe"
    folders = [f"-I{installed}/include", f"-L{installed}/lib"]
    source = ROOT / "tests/packages/project/solve.cpp"
    run("x86_64-w64-mingw32-g++-posix", source, *folders, "-ltowline", "-static-libgcc",
        "-Wl,-Bstatic,-lstdc++,-lwinpthread", "-o", program)  # fmt: skip
    assert run("wine", program).endswith(" 1.0 2.0\n")
    assert "cpu: OpenBLAS" in run("wine", installed / "bin/towline-info.exe")
    assert (installed / "share/doc/towline/MinGW-w64.txt").exists()


def test_a_missing_openblas_is_named(tmp_path: Path) -> None:
    for name in ("towline.dll", "example_first_solve.exe"):
        shutil.copy(BUILD / "bin" / name, tmp_path)
    message = run("wine", tmp_path / "example_first_solve.exe", status=1)
    assert "keep towline_blas.dll beside towline.dll" in message


def test_it_exports_the_header_alone_and_needs_only_windows() -> None:
    dump = run("x86_64-w64-mingw32-objdump", "-p", BUILD / "bin/towline.dll")
    header = "".join(path.read_text() for path in ROOT.glob("capi/include/towline*.h"))
    exported = re.findall(r"(?m)^\t\[ *\d+\] (\w+)$", dump)
    assert set(exported) == set(re.findall(r"(?m)^TOW_API .*?\b(tow_\w+)\(", header))
    assert set(re.findall(r"DLL Name: (\S+)", dump)) == {"KERNEL32.dll", "msvcrt.dll"}


def test_none_of_its_own_code_runs_in_dll_main() -> None:
    objects = [*BUILD.glob("core/**/*.obj"), *BUILD.glob("capi/**/src/*.obj")]
    assert len(objects) > 30
    sections = run("x86_64-w64-mingw32-objdump", "--section-headers", "--syms", *objects)
    assert re.findall(r"\.ctors|\.dtors|\.CRT\S*|DllMain", sections) == []
