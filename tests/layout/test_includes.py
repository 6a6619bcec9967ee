"""Dependencies point one way, and CUDA's and the system's headers stay where they belong."""

import graphlib
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.source

ROOT = Path(__file__).resolve().parents[2]
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh", ".i"}
CUDA = re.compile(r"cu(da|blas|solver|sparse|Complex|b/)|nv|thrust/|cooperative_groups|mma\.h")
SYSTEM = re.compile(r"sys/|linux/|(unistd|dlfcn|link|pthread|sched|fcntl|windows|process)\.h")

# What each folder may include besides itself and the C and C++ libraries. The first match counts.
BASE = ("towline.h", "core/base/")
BACKEND = (*BASE, "core/formula/", "core/small/", "core/platform/", "core/backend/")
TRANSFER = (*BACKEND, "core/runtime/", "core/transfer/")
FRAME = (*TRANSFER, "core/linalg/", "core/compressed/", "core/frame/")
ALLOWED = {
    "capi/include/": (),
    "capi/": FRAME,
    "core/base/": BASE,
    "core/platform/": (*BASE, "<system>"),
    "core/formula/": BASE,
    "core/small/": BASE,
    "core/backend/cpu/": BACKEND,
    "core/backend/cuda/": (*BACKEND, "kernels/", "<cuda>"),
    "core/backend/": BACKEND,
    "core/runtime/": (*BACKEND, "core/backend/cpu/", "core/backend/cuda/"),
    "core/transfer/": TRANSFER,
    "core/linalg/": TRANSFER,
    "core/compressed/": (*TRANSFER, "core/linalg/"),
    "core/frame/": FRAME,
    "core/ops/": (*FRAME, "capi/src/"),
    "kernels/": (*BASE, "core/small/", "<cuda>"),
    "bindings/python/": ("towline.h", "capi/src/private_flags.h", "<system>"),
    "bindings/": ("towline.h", "<system>"),
    "examples/": ("towline.h", "towline.hpp", "<system>"),
    "tests/core/": ("towline.h", "core/", "kernels/", "tests/support/", "<system>"),
    "tests/mpi/": ("towline.h", "bindings/mpi/src/", "<system>"),
    "tests/fuzz/": ("towline.h", "core/"),
    "tests/": ("towline.h", "towline.hpp", "<system>"),
}
# Implementations, which being allowed their interface does not open.
PRIVATE = ("core/backend/cpu/", "core/backend/cuda/")


def target_of(source, name):
    """The path in the project that an include names, its kind, or None if anyone may use it."""
    for folder in (Path(source).parent, Path()):
        if (path := (ROOT / folder / name).resolve()).is_file() and path.is_relative_to(ROOT):
            return str(path.relative_to(ROOT))
    if CUDA.match(name):
        return "<cuda>"
    if SYSTEM.match(name):
        return "<system>"
    return name if name in ("towline.h", "towline.hpp") else None


def is_allowed(source, name):
    target = target_of(source, name)
    if target is None:
        return True
    layer = next(folder for folder in ALLOWED if source.startswith(folder))
    allowed = (layer, *ALLOWED[layer])
    if target.startswith(PRIVATE) and layer not in ("tests/core/", "tests/fuzz/"):
        allowed = tuple(set(allowed) & set(PRIVATE))
    return target.startswith(allowed)


def includes():
    for top in sorted({folder.split("/")[0] for folder in ALLOWED}):
        for path in sorted((ROOT / top).rglob("*")):
            if path.suffix in SUFFIXES:
                for name in re.findall(
                    r'^\s*[#%]\s*include\s*["<](.+?)[">]', path.read_text(), re.M
                ):
                    yield str(path.relative_to(ROOT)), name


def test_every_include_points_the_right_way():
    found = list(includes())
    assert len(found) > 100
    assert [pair for pair in found if not is_allowed(*pair)] == []


def module_of(path):
    """A C header, such as towline.h, is not one with the C++ header that wraps it."""
    return path if path.endswith(".h") else str(Path(path).with_suffix(""))


def cycle_among(pairs):
    """Modules, each a header and its source, that include one another in a ring; or None."""
    needs = graphlib.TopologicalSorter()
    for source, name in pairs:
        target = target_of(source, name)
        if target is not None and module_of(source) != module_of(target):
            needs.add(module_of(source), module_of(target))
    try:
        needs.prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_modules_include_one_another():
    assert cycle_among(includes()) is None


def test_a_cycle_would_be_noticed():
    back = ("core/linalg/faults.cpp", "core/linalg/solve.hpp")
    assert "core/linalg/faults" in cycle_among([*includes(), back])


def test_an_operation_is_a_source_file_that_nothing_includes():
    assert {path.suffix for path in (ROOT / "core/ops").iterdir()} == {".cpp"}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("core/base/new.cpp", "core/platform/process.hpp"),
        ("core/base/new.cpp", "../platform/process.hpp"),
        ("core/ops/new.cpp", "core/backend/cpu/device.hpp"),
        ("core/linalg/new.cpp", "core/frame/call.hpp"),
        ("core/transfer/new.cpp", "core/linalg/lu.hpp"),
        ("core/backend/new.hpp", "core/backend/cpu/device.hpp"),
        ("core/backend/cuda/new.cpp", "core/backend/cpu/device.hpp"),
        ("core/runtime/new.cpp", "cuda_runtime.h"),
        ("core/runtime/new.cpp", "sys/mman.h"),
        ("kernels/new.cu", "core/backend/device.hpp"),
        ("bindings/python/new.cpp", "core/base/error.hpp"),
        ("tests/capi/new.cpp", "cuda.h"),
    ],
)
def test_a_wrong_include_would_be_noticed(source, name):
    assert not is_allowed(source, name)
