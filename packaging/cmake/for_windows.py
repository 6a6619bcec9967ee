"""Rewrites the host's half of a .cu file, as Linux's `nvcc --cuda` gives it, for MinGW.

Usage: for_windows.py ROOT NAME INPUT OUTPUT

nvcc has by then taken the kernels' bodies out, and added their image and a function that lists
them, which becomes towline_list_NAME. So Windows runs the very machine code that Linux does.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MARKER = re.compile(r'^# \d+ "(.*)".*\n', re.MULTILINE)
# What nvcc wrote, and those of its headers that declare nothing to another compiler.
FROM_NVCC = (
    ".stub.c",
    ".fatbin.c",
    "/host_runtime.h",
    "/fatbinary_section.h",
    "/crt/mma.h",
    "/device_launch_parameters.h",
)
FOR_DEVICE_ALONE = {"<cuda_pipeline.h>"}
LONG = re.compile(
    r"""(?P<kept>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\blong\s+(?:long|double)\b)"""
    r"|(?P<type>\blong\b)"
    r"|(?<![\w.])(?:0[xX][\da-fA-F]+|\d+)[uU]?(?=[lL][uU]?\b)"
)


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """Each run of lines, after the file that it came from."""
    parts = MARKER.split(text)
    return zip(parts[1::2], parts[2::2], strict=True)


def widened(text: str) -> str:
    """nvcc spells int64_t as long, which on Windows has 32 bits."""

    def change(match: re.Match[str]) -> str:
        if match["kept"]:
            return match[0]
        if match["type"]:
            return "long long"
        return match[0] + text[match.end()]

    return LONG.sub(change, text)


def replaced(text: str, old: str, new: str) -> str:
    if text.count(old) != 1:
        sys.exit(f"for_windows.py: this nvcc's output does not have `{old}` once")
    return text.replace(old, new)


def rewrite(text: str, root: Path, name: str) -> str:
    folders = tuple(f"{root}/{folder}/" for folder in ("capi", "core", "kernels"))
    kept = [p for p in pieces(text) if p[0].startswith(folders) or p[0].endswith(FROM_NVCC)]
    # Linux's own headers are left out, and Windows's take their place.
    headers = {"<cuda_runtime.h>", "<cmath>", "<cstdlib>"}
    for file in {file for file, _ in kept if file.startswith(folders)}:
        headers.update(re.findall(r"(?m)^#include (<.+>)", Path(file).read_text()))
    code = widened("".join(lines for _, lines in kept))
    # A constructor and an exit handler would both run in DllMain.
    code = replaced(code, "__attribute__((__constructor__))", "")
    code = replaced(code, "extern int atexit(void(*)(void)) throw();", "")
    code = replaced(code, "atexit(__cudaUnregisterBinaryUtil)", "")
    code = replaced(code, r".section .nv_fatbin, \"a\"", r".section .rdata, \"dr\"")
    includes = "".join(f"#include {header}\n" for header in sorted(headers - FOR_DEVICE_ALONE))
    return f"{includes}{code}\nvoid towline_list_{name}() {{ __sti____cudaRegisterAll(); }}\n"


if __name__ == "__main__":
    root, name, source, result = sys.argv[1:]
    Path(result).write_text(rewrite(Path(source).read_text(), Path(root), name))
