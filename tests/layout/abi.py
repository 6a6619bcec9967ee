"""Prints the ABI in the form that abi.txt records, or with "mpi" that of abi_mpi.txt."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "capi/include/towline.h"
LIBRARY = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")) / "lib/libtowline.so"
ADDON_HEADER = HEADER.with_name("towline_addon.h")
MPI_HEADER = ROOT / "bindings/mpi/include/towline_mpi.h"
MPI_LIBRARY = LIBRARY.with_name("libtowline_mpi.so")


def output(*command: str | Path, text: str | None = None) -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout + result.stderr


def declarations(header: Path = HEADER) -> str:
    """The header without comments or directives, on one line."""
    code = re.sub(r"/\*.*?\*/|^#.*?$", "", header.read_text(), flags=re.S | re.M)
    return " ".join(code.replace("(TOW_CALL* ", " (*").replace("TOW_CALL", "").split())


def functions(header: Path = HEADER) -> dict[str, str]:
    """Each function's signature, less the names of its parameters."""
    code = declarations(header)
    return {
        name: f"{result} ({re.sub(r' [a-z_0-9]+(?=,|$)', '', parameters)})"
        for result, name, parameters in re.findall(r"TOW_API (.+?) (\w+)\((.*?)\);", code)
    }


def exports(library: Path = LIBRARY) -> dict[str, str]:
    """The version of each symbol that the library exports."""
    rows = [row.split() for row in output("nm", "-D", "--defined-only", library).splitlines()]
    symbols = [symbol.partition("@") for _, kind, symbol in rows if kind != "A"]
    return {name: at + version for name, at, version in symbols}


def dynamic_section(tag: str, library: Path = LIBRARY) -> list[str]:
    return re.findall(rf"\({tag}\).*?: \[?([^]\n]+)", output("readelf", "-d", library))


def measurements() -> Iterator[tuple[str, str]]:
    """Labels, and the C expressions that give their numbers."""
    code = declarations()
    for body in re.findall(r"enum \{(.*?)\}", code):
        for name in re.findall(r"TOW_\w+(?= *(?:=|,|$))", body):
            yield f"constant {name}", name
    for body, struct in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", code):
        yield f"struct {struct} size", f"sizeof({struct})"
        for kind, field, extent in re.findall(r" (.+?) (\w+)(\[\w+\])?;", body):
            yield f"struct {struct}.{field}: {kind}{extent} at", f"offsetof({struct}, {field})"


def measure() -> list[str]:
    labels, expressions = zip(*measurements(), strict=True)
    prints = "".join(f'printf("%ld\\n", (long)({value}));\n' for value in expressions)
    source = f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "measure")
        output("cc", "-include", HEADER, "-x", "c", "-", "-o", program, text=source)
        return [f"{a} {b}" for a, b in zip(labels, output(program).split(), strict=True)]


def outside(library: Path, *headers: Path) -> Iterator[str]:
    signatures = {name: each for header in headers for name, each in functions(header).items()}
    yield from (f"soname {name}" for name in dynamic_section("SONAME", library))
    for name, at in sorted(exports(library).items()):
        yield f"function {name}{at}: {signatures.get(name)}"
    for header in headers:
        yield from re.findall(r"(typedef [^{;]+);", declarations(header))


def describe() -> list[str]:
    return [*outside(LIBRARY, HEADER, ADDON_HEADER), *measure()]


def describe_mpi() -> list[str]:
    return list(outside(MPI_LIBRARY, MPI_HEADER))


if __name__ == "__main__":
    print(*(describe_mpi() if sys.argv[1:] == ["mpi"] else describe()), sep="\n")
