"""Makes DLLs with the names of NVIDIA's, which under Wine call Linux's driver and CUDA 13.

Usage: forwarders.py OUTPUT BINARY...

They export the functions that the binaries name. OUTPUT/13 is a machine with CUDA 13. OUTPUT/12
has CUDA 12's names, and a driver that claims to be 525 and lacks what that lacks.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NEWER_THAN_525 = re.compile(r"GreenCtx|Resource|cuKernelGetParamInfo")
# The start of the functions' names, Linux's library, and the DLLs of CUDA 13 and 12.
LIBRARIES = [
    ("cu", "libcuda.so.1", "nvcuda", "nvcuda"),
    ("cublas", "libcublas.so.13", "cublas64_13", "cublas64_12"),
    ("cusolverDn", "libcusolver.so.12", "cusolver64_12", "cusolver64_11"),
    ("nvrtc", "libnvrtc.so.13", "nvrtc64_130_0", "nvrtc64_120_0"),
]


def make(dll: Path, library: str, names: list[str], version: int | None = None) -> None:
    lines = {name: f"FORWARD({name})\n" for name in names}
    if version:
        lines["cuDriverGetVersion"] = f"CLAIM_VERSION({version})\n"
    source = Path(__file__).with_name("forward.c").resolve()
    environment = os.environ | {"PATH": f"/usr/lib/wine:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as work:
        Path(work, "names.h").write_text("".join(lines.values()))
        spec = Path(work, f"{dll.stem}.spec")
        spec.write_text("".join(f"@ stdcall {name}() forward_{name}\n" for name in names))
        for command in (
            ["gcc", "-c", "-fPIC", "-O1", "-I.", f'-DLIBRARY="{library}"', str(source)],
            ["winegcc", "-shared", "-m64", spec.name, "forward.o", "-o", dll.name],
        ):
            subprocess.run(command, cwd=work, env=environment, check=True)
        dll.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(work, f"{dll.name}.so"), dll)


def main(output: Path, *binaries: Path) -> None:
    contents = b"".join(binary.read_bytes() for binary in binaries).decode("latin-1")
    for start, library, newer, older in LIBRARIES:
        names = sorted(set(re.findall(rf"\b{start}[A-Z]\w+(?=\0)", contents, re.ASCII)))
        make(output / f"13/{newer}.dll", library, names)
        names = [name for name in names if not NEWER_THAN_525.search(name)]
        make(output / f"12/{older}.dll", library, names, 12000 if start == "cu" else None)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
