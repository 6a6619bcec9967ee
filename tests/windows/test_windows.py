"""The cross-built DLL under Wine, on the CPU."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from wine import BUILD, ROOT, as_on_windows, run


@pytest.fixture(scope="module")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    prefix = tmp_path_factory.mktemp("windows") / "Программы und so"
    run(Path(sys.executable).with_name("cmake"), "--install", BUILD, "--prefix", prefix)
    return prefix


def test_the_c_interfaces_tests_pass() -> None:
    assert "All tests passed" in run("wine", BUILD / "bin/capi_tests.exe", "~[gpu]")


def test_it_loads_and_unloads_from_any_folder(installed: Path, tmp_path: Path) -> None:
    program = shutil.copy(BUILD / "bin/loading.exe", tmp_path)
    libraries = map(as_on_windows, [installed / "bin/towline.dll", BUILD / "bin/late.dll"])
    assert run("wine", program, *libraries).startswith("100 rounds on cpu\n")


@pytest.mark.cuda_build
def test_a_call_while_the_process_ends_is_kept_from_the_driver() -> None:
    libraries = map(as_on_windows, [BUILD / "bin/towline.dll", BUILD / "bin/late.dll"])
    assert run("wine", BUILD / "bin/loading.exe", *libraries).endswith("refused\nsolved\n")


def test_fortran_factors_and_solves_a_complex_matrix() -> None:
    assert run("wine", BUILD / "bin/fortran_complex_solve.exe", "cpu", "200").count("on cpu") == 2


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
    assert set(re.findall(r"DLL Name: (\S+)", dump)) == {
        "KERNEL32.dll",
        "msvcrt.dll",
        "api-ms-win-crt-math-l1-1-0.dll",
    }


def test_none_of_its_own_code_runs_in_dll_main() -> None:
    objects = [*BUILD.glob("core/**/*.obj"), *BUILD.glob("capi/**/src/*.obj")]
    objects += BUILD.glob("kernels/**/*.obj")
    assert len(objects) > 30
    sections = run("x86_64-w64-mingw32-objdump", "--section-headers", "--syms", *objects)
    assert re.findall(r"\.ctors|\.dtors|\.CRT\S*|DllMain", sections) == []
