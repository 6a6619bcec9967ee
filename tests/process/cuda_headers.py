"""What NVIDIA's headers declare, and which of it Towline uses."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from scenarios import BUILD

ROOT = Path(__file__).resolve().parents[2]
HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ("cuda", "cublas_v2", "cusolverDn", "nvrtc", "stdio")
)


def release_of(folder):
    return int(re.search(r"#define CUDA_VERSION (\d\d)", (folder / "cuda.h").read_text())[1])


def headers_of(release):
    """The toolkit's, or for CUDA 12 those that packaging/setup --tests has fetched."""
    for root in (
        os.environ.get("CUDA_HOME"),
        "/usr/local/cuda",
        ROOT / "build/tools/cuda12-headers",
    ):
        for header in Path(root).glob("**/include/cuda.h") if root else ():
            if release_of(header.parent) == release:
                return header.parent
    pytest.skip(f"no headers of CUDA {release}")


def compile_c(source, folder, *options):
    command = ["gcc", "-w", "-x", "c", "-", "-isystem", folder, *options]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@functools.cache
def prototypes(folder):
    """By the name in the library, which for cuMemAlloc is cuMemAlloc_v2."""
    with tempfile.NamedTemporaryFile("r") as listing:
        compile_c(HEADERS, folder, "-fsyntax-only", "-aux-info", listing.name)
        found = re.findall(
            r"\*/ extern (.*?\b((?:cu|nvrtc)\w+) \(.*)", Path(listing.name).read_text()
        )
    return {name: prototype for prototype, name in found}


def functions_taken():
    """The library looks each up by a name that it holds as text."""
    binary = (BUILD / "lib/libtowline.so").read_bytes()
    pattern = rb"\b(?:cu(?!BLAS|SOLVER|\w*Complex)|cublas(?!Lt)|cusolverDn|nvrtc)[A-Z]\w+(?=\0)"
    return {name.decode() for name in re.findall(pattern, binary)}


def words_taken(pattern):
    files = [
        *ROOT.glob("core/backend/cuda/*pp"),
        *ROOT.glob("kernels/**/*pp"),
        *ROOT.glob("kernels/**/*.cu*"),
    ]
    code = re.sub(r'"(?:\\.|[^"\\\n])*"|//.*', "", "".join(file.read_text() for file in files))
    return set(re.findall(pattern, code))


def driver_functions(version):
    """Those of a driver for that version of CUDA, by the toolkit's record of when each came."""
    record = (headers_of(13) / "cudaTypedefs.h").read_text()
    versions = {}
    for name, since in re.findall(r"\*PFN_(cu[A-Za-z0-9]+)_v(\d+)\)", record):
        if int(since) <= version:
            versions.setdefault(name, set()).add(since)
    return {
        name + (f"_v{index + 1}" if index else "")
        for name, all_of_it in versions.items()
        for index in range(len(all_of_it))
    }
