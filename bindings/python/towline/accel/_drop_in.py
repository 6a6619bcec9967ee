"""The drop-in for LAPACK, which takes NumPy's products. Only Linux has it."""

import ctypes
import os
import sys
from functools import cache

import numpy as np

from .. import _native


@cache
def library() -> ctypes.PyDLL | None:
    """Its functions never wait, and so keep the GIL."""
    if sys.platform != "linux":
        return None
    # That of a wheel, and that of a build folder.
    package = os.path.dirname(_native.__file__)
    paths = (f"{package}/{folder}/libtowline_lapack.so.0" for folder in ("lib", "../../lib"))
    path = next(filter(os.path.exists, paths), None)
    if path is None:
        return None
    loaded = ctypes.PyDLL(os.path.normpath(path))
    loaded.towline_accel_forgo.argtypes = [ctypes.c_double]
    loaded.towline_accel_forgo.restype = ctypes.c_double
    loaded.towline_accel_records.restype = ctypes.c_char_p
    loaded.towline_accel_seconds_on_this_thread.restype = ctypes.c_double
    return loaded


def take_products() -> None:
    """Sends the calls that NumPy's core makes of the BLAS through the drop-in."""
    package = "core" if np.__version__.startswith("1.") else "_core"
    core = sys.modules[f"numpy.{package}._multiarray_umath"].__file__
    if core and (drop_in := library()):
        drop_in.towline_accel_rebind(os.fsencode(core))


def leave_products() -> None:
    """Undoes `take_products`."""
    if drop_in := library():
        drop_in.towline_accel_undo_rebinding()
