"""libtowline_mpi through ctypes, so that one package serves whichever MPI it was built for."""

import ctypes
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_int32, c_int64, c_uint32, c_void_p
from functools import cache
from pathlib import Path

from . import _native
from ._views import Operand, View

_FILE = "libtowline_mpi.so.0"
_TYPES = {
    "f": _native.TOW_FLOAT32,
    "d": _native.TOW_FLOAT64,
    "F": _native.TOW_COMPLEX64,
    "D": _native.TOW_COMPLEX128,
}
_Axes = c_int64 * 8
_Fill = CFUNCTYPE(c_int32, c_int64, c_void_p, c_int64, c_void_p, c_void_p, c_void_p)
_Progress = CFUNCTYPE(c_int32, c_double, c_void_p)


class Array(ctypes.Structure):
    """tow_array."""

    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("memory", c_int32),
        ("device", c_int32),
        ("flags", ctypes.c_uint64),
        ("shape", _Axes),
        ("strides", _Axes),
    )


class Options(ctypes.Structure):
    """The start of tow_options."""

    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("device", c_char_p),
        ("report", c_void_p),
        ("stream", c_void_p),
        ("progress", _Progress),
        ("progress_data", c_void_p),
        ("index_base", c_int32),
        ("precision", c_int32),
        ("check", c_int32),
        ("reserved", c_int32),
    )


@cache
def library() -> ctypes.CDLL:
    """The copy beside libtowline, in a wheel or a build, or else the one on the loader's path."""
    package = Path(__file__).resolve().parent
    places = [package / "lib" / _FILE, package.parent.parent / "lib" / _FILE]
    try:
        found = ctypes.CDLL(next((str(path) for path in places if path.exists()), _FILE))
    except OSError as error:
        raise ImportError(
            f"mpi_solve: {error}. It is built for the machine's own MPI, in Towline's source: "
            "cmake -S bindings/mpi -B built -DCMAKE_PREFIX_PATH=$(python3 -m towline --prefix) "
            "&& cmake --build built --target install"
        ) from None
    arrays = POINTER(Array), POINTER(Array), POINTER(Options)
    found.tow_mpi_solve_fortran.argtypes = c_void_p, c_int32, c_int64, _Fill, c_void_p, *arrays
    found.tow_mpi_solve_fortran.restype = c_int32
    found.tow_last_error.restype = c_char_p
    return found


def view(array: Operand) -> Array:
    """A floating-point array of the native byte order, which must outlive this."""
    if isinstance(array, View):
        address, memory, flags = array.address, array.memory, array.flags
    else:
        address, memory, flags = array.ctypes.data, _native.TOW_MEMORY_HOST, 0
    axes = _Axes(*array.shape), _Axes(*array.strides)
    return Array(address, _TYPES[array.dtype.char], len(array.shape), memory, 0, flags, *axes)


def solve(
    comm: int,
    n: int,
    fill: Callable[[int, int, int, int, int, object], int],
    b: Array,
    x: Array,
    settings: Options,
) -> tuple[int, bytes]:
    """Gives the status, and the message that goes with any but zero."""
    status = library().tow_mpi_solve_fortran(None, comm, n, _Fill(fill), None, b, x, settings)
    return status, library().tow_last_error()


def options(
    device: str | None, stream: int, check: int, progress: Callable[[float, object], int] | None
) -> Options:
    """The options, which keep their text and callback alive."""
    made = Options(size=ctypes.sizeof(Options), stream=stream, check=check)
    if device is not None:
        if "\0" in device:
            raise ValueError("mpi_solve: device holds a null character")
        made.device = device.encode()
    if progress is not None:
        made.progress = _Progress(progress)
    return made
