"""Gathers the GPU's tests for Windows, with the part of Debian's Wine 8 that they need.

Usage: bundle.py FOLDER. On a node with a GPU, CUDA 13 and pytest, run FOLDER/run [OPTIONS].
"""

import shutil
import subprocess
import sys
from pathlib import Path

from wine import BUILD, ROOT

WINE = "usr/lib/x86_64-linux-gnu/wine"
DLLS = """advapi32 apisetschema bcrypt kernel32 kernelbase msvcrt ntdll sechost ucrtbase
vcruntime140 version ws2_32"""
TABLES = "c_1252 c_437 c_20127 c_28591 l_intl locale sortdefault norm*"
RUN = """#!/bin/sh
here=$(dirname "$(realpath "$0")")
export TOWLINE_BUILD="$here/build" TOWLINE_TEST_REQUIRE_GPU=1
export WINEBOOTSTRAPMODE=1 WINESERVER="$here/usr/lib/wine/wineserver64" PATH="$here/bin:$PATH"
libraries=$here/needs:${CUDA_HOME:-/usr/local/cuda}/lib64
export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec python3 -m pytest -p no:cacheprovider "$here/tests/windows/test_gpu.py" "$@"
"""


def main(folder: Path) -> None:
    def copy(source: Path, target: str) -> Path:
        (folder / target).mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, folder / target))

    def strip(file: Path) -> None:
        subprocess.run(["x86_64-w64-mingw32-strip", "--strip-debug", file], check=True)

    def script(name: str, text: str) -> None:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)

    folder.mkdir(parents=True)
    patterns = [f"{WINE}/x86_64-unix/{name}.so" for name in ("ntdll", "ws2_32", "bcrypt")]
    patterns += [f"usr/share/wine/nls/{name}.nls" for name in TABLES.split()]
    for pattern in [*patterns, "usr/lib/wine/wine*64"]:
        for file in Path("/").glob(pattern):
            copy(file, str(file.parent.relative_to("/")))
    for name in DLLS.split():
        dll = copy(Path("/", WINE, f"x86_64-windows/{name}.dll"), f"{WINE}/x86_64-windows")
        strip(dll)
        subprocess.run(["/usr/lib/wine/winebuild", "--builtin", dll], check=True)
    copy(Path("/lib/x86_64-linux-gnu/libunwind.so.8"), "needs")
    for name in ("wine", "wineserver"):
        script(f"bin/{name}", f'#!/bin/sh\nexec "${{0%/*}}/../usr/lib/wine/{name}64" "$@"\n')
    script("run", RUN)

    for file in BUILD.glob("bin/*"):
        if file.name == "towline_blas.dll":
            copy(file, "build/bin")
        elif not file.name.startswith("example_"):
            strip(copy(file, "build/bin"))
    shutil.copytree(BUILD / "forwarders", folder / "build/forwarders")
    for name in ("conftest.py", "test_gpu.py", "wine.py"):
        copy(ROOT / "tests/windows" / name, "tests/windows")
    copy(ROOT / "pyproject.toml", ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
