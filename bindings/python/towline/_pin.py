"""Pinning the caller's own arrays."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _views


class Pin:
    """The pinning of one array, from `pin`. As a ``with`` block it gives the array."""

    __module__ = "towline"

    def __init__(self, array: NDArray[Any]) -> None:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"pin: array must be a NumPy array, not {type(array)}")
        # Described by value, because the finalizer must not keep the array alive.
        view = _views.View(
            array.ctypes.data,
            _views.code_of("pin: array", array.dtype.newbyteorder("=")),
            array.shape,
            array.strides,
            _native.TOW_MEMORY_HOST,
            0 if array.flags.writeable else _native.TOW_ARRAY_READ_ONLY,
            -1,
        )
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        self._array = array
        try:
            _native.tow_pin(None, view, None)
        except RuntimeWarning:
            # The caller's filter made the warning an exception, but the library counted the pin.
            _native.tow_unpin(view)
            raise
        # NumPy runs this before it frees the memory, and will not resize an array that has it.
        self._unpin = weakref.finalize(owner, _native.tow_unpin, view)

    def close(self) -> None:
        """Undoes this pin. Closing again does nothing."""
        self._unpin()

    def __enter__(self) -> NDArray[Any]:
        return self._array

    def __exit__(self, *exception: object) -> None:
        self.close()


def pin(array: NDArray[Any]) -> Pin:
    """Pins a NumPy array in place, so that it reaches the GPU without staging.

    The pin lasts until the result is closed or its ``with`` block ends, or else until the array's
    memory is freed. Pins are counted, so pinning twice is fine, and so is having no GPU. Memory
    that the driver refuses gives a `RuntimeWarning` and goes on working as ordinary memory.
    """
    return Pin(array)
