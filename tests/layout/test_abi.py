"""The library's outside: what it exports and needs, and its header."""

import re
from pathlib import Path

import abi
import pytest

pytestmark = pytest.mark.source

SYSTEM_LIBRARIES = (
    "ld-linux",
    *(f"lib{name}.so" for name in ["c", "dl", "gcc_s", "m", "pthread", "rt", "stdc++"]),
)


def test_symbols_layouts_and_constants_match_the_record():
    assert abi.describe() == Path(__file__).with_name("abi.txt").read_text().splitlines()


def test_the_headers_functions_alone_are_exported_each_with_a_version():
    exports = abi.exports()
    assert exports.keys() == (abi.functions() | abi.functions(abi.ADDON_HEADER)).keys()
    assert all(name.startswith("tow_") and at.startswith("@@") for name, at in exports.items())


def test_every_function_names_its_calling_convention():
    assert re.findall(r"TOW_CALL\s+(tow_\w+)\(", abi.HEADER.read_text()) == list(abi.functions())


@pytest.mark.parametrize("name", ["libtowline.so", "libtowline_blas.so"])
def test_no_symbol_or_library_is_missing(name):
    report = abi.output("ldd", "-r", abi.LIBRARY.with_name(name))
    assert "undefined symbol" not in report
    assert "not found" not in report


def test_only_the_systems_own_libraries_are_needed_to_load():
    needed = abi.dynamic_section("NEEDED")
    assert "libc.so.6" in needed
    assert [name for name in needed if not name.startswith(SYSTEM_LIBRARIES)] == []


def test_the_library_is_never_unmapped():
    assert "NODELETE" in " ".join(abi.dynamic_section("FLAGS_1"))


@pytest.mark.parametrize(
    ("language", "standard"), [("c", "c99"), ("c++", "c++11"), ("c++", "c++20")]
)
def test_the_header_and_its_initialisers_compile_strictly(language, standard):
    structs = ("options", "report", "context_options", "context_info", "device_info")
    structs += ("factorization_info",)
    source = "".join(f"tow_{name} {name} = TOW_{name.upper()}_INIT;\n" for name in structs)
    flags = (f"-std={standard}", "-pedantic-errors", "-Wall", "-Wextra", "-Wconversion", "-Werror")
    command = ("cc", *flags, "-fsyntax-only", "-include", abi.HEADER, "-x", language, "-")
    assert abi.output(*command, text=source) == ""


def test_the_mpi_librarys_symbols_match_its_header_and_record():
    record = Path(__file__).with_name("abi_mpi.txt")
    assert abi.describe_mpi() == record.read_text().splitlines()
    assert abi.exports(abi.MPI_LIBRARY).keys() == abi.functions(abi.MPI_HEADER).keys()
    assert "undefined symbol" not in abi.output("ldd", "-r", abi.MPI_LIBRARY)


def test_the_other_headers_compile_strictly():
    flags = ("-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Wconversion", "-Werror")
    for header in (abi.ADDON_HEADER, abi.MPI_HEADER):
        assert abi.output("mpicc", *flags, "-fsyntax-only", f"-I{abi.HEADER.parent}", header) == ""
