"""Prints the ABI in the form that abi.txt records."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "capi/include/towline.h"
LIBRARY = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")) / "lib/libtowline.so"


def output(*command: str | Path, text: str | None = None) -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout + result.stderr


def declarations() -> str:
    """The header without comments or directives, on one line."""
    code = re.sub(r"/\*.*?\*/|^#.*?$", "", HEADER.read_text(), flags=re.S | re.M)
    return " ".join(code.replace("(TOW_CALL* ", " (*").replace("TOW_CALL", "").split())


def functions() -> dict[str, str]:
    """Each function's signature, less the names of its parameters."""
    return {
        name: f"{result} ({re.sub(r' [a-z_0-9]+(?=,|$)', '', parameters)})"
        for result, name, parameters in re.findall(r"TOW_API (.+?) (\w+)\((.*?)\);", declarations())
    }


def exports() -> dict[str, str]:
    """The version of each symbol that the library exports."""
    rows = [row.split() for row in output("nm", "-D", "--defined-only", LIBRARY).splitlines()]
    symbols = [symbol.partition("@") for _, kind, symbol in rows if kind != "A"]
    return {name: at + version for name, at, version in symbols}


def dynamic_section(tag: str) -> list[str]:
    return re.findall(rf"\({tag}\).*?: \[?([^]\n]+)", output("readelf", "-d", LIBRARY))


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


def describe() -> list[str]:
    signatures = functions()
    return [
        *(f"soname {name}" for name in dynamic_section("SONAME")),
        *(f"function {name}{at}: {signatures.get(name)}" for name, at in sorted(exports().items())),
        *re.findall(r"(typedef [^{;]+);", declarations()),
        *measure(),
    ]


if __name__ == "__main__":
    print(*describe(), sep="\n")
