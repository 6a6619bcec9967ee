"""Plain cuSOLVER getrf and getrs on CuPy arrays in Fortran order, through both interfaces."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any

from libraries import load

# The legacy interface's letter, and the cudaDataType of the X interface.
TYPES = {"float32": ("S", 0), "float64": ("D", 1), "complex64": ("C", 4), "complex128": ("Z", 5)}
NO_TRANSPOSE = 0

Steps = tuple[Callable[[], None], Callable[[], None]]  # each queues its work, in place


@cache
def _open() -> tuple[ctypes.CDLL, c_void_p]:
    # Making the handle loads the library, so its name then finds the copy that CuPy chose.
    handle = c_void_p(load("CuPy").cuda.device.get_cusolver_handle())
    return ctypes.CDLL("libcusolver.so.12"), handle


def _check(name: str, *arguments: object) -> None:
    status = getattr(_open()[0], f"cusolver{name}")(*arguments)
    if status != 0:
        message = f"cusolver{name} gave status {status}"
        raise RuntimeError(message)


def _call(name: str, *arguments: Any) -> None:
    plain = (c_void_p(each.data.ptr) if hasattr(each, "data") else each for each in arguments)
    _check(f"Dn{name}", _open()[1], *plain)


def version() -> str:
    """Return the loaded library's version."""
    parts = [c_int() for _ in range(3)]
    for index, part in enumerate(parts):
        _check("GetProperty", index, byref(part))
    return ".".join(str(part.value) for part in parts)


def legacy(a: Any, b: Any) -> Steps:
    """Allocate the workspace, and return the factorization and the solve with its factors."""
    cupy, n, letter = load("CuPy"), len(a), TYPES[a.dtype.name][0]
    size = c_int()
    _call(f"{letter}getrf_bufferSize", n, n, a, n, byref(size))
    work, pivots, info = cupy.empty(size.value, a.dtype), cupy.empty(n, "i4"), cupy.empty(1, "i4")

    def factor() -> None:
        _call(f"{letter}getrf", n, n, a, n, work, pivots, info)

    def solve() -> None:
        _call(f"{letter}getrs", NO_TRANSPOSE, n, b.size // n, a, n, pivots, b, n, info)

    return factor, solve


def generic(a: Any, b: Any) -> Steps:
    """Do the same through the X interface."""
    cupy, n, kind = load("CuPy"), c_int64(len(a)), TYPES[a.dtype.name][1]
    columns, params = c_int64(b.size // len(a)), c_void_p()
    _check("DnCreateParams", byref(params))
    size, host_size = c_size_t(), c_size_t()
    _call("Xgetrf_bufferSize", params, n, n, kind, a, n, kind, byref(size), byref(host_size))
    work, host_work = cupy.empty(size.value, "u1"), ctypes.create_string_buffer(host_size.value)
    pivots, info = cupy.empty(len(a), "i8"), cupy.empty(1, "i4")

    def factor() -> None:
        workspace = (work, size, host_work, host_size)
        _call("Xgetrf", params, n, n, kind, a, n, pivots, kind, *workspace, info)

    def solve() -> None:
        _call("Xgetrs", params, NO_TRANSPOSE, n, columns, kind, a, n, pivots, kind, b, n, info)

    return factor, solve
