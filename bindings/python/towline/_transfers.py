"""Values on their way to and from the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _views
from ._layouts import order_of
from ._options import options
from ._views import Operand

_DEEPEST_LIST = 64  # NumPy makes no array of a deeper one
_NUMBERS = {bool, int, float, complex}


def unmasked(what: str, value: object) -> NDArray[Any]:
    """The value as a plain NumPy array, unless that would lose a mask that hides something."""
    if not _hides_entries(value, _DEEPEST_LIST):
        try:
            # What is not yet an array, such as a netCDF variable, may turn into a masked one.
            array = np.asanyarray(value)
        except ValueError as error:
            raise ValueError(f"{what} is not an array: {error}") from None
        if array is value or not _hides_entries(array, 0):
            return np.asarray(array)
    raise TypeError(f"{what} has masked entries; fill them, as with filled(), or leave them out")


def _hides_entries(value: object, depth: int) -> bool:
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray and bool(np.any(getattr(value, "mask", False)))
    if depth == 0 or not isinstance(value, list | tuple) or set(map(type, value)) <= _NUMBERS:
        return False
    return any(_hides_entries(each, depth - 1) for each in value)


def copy_into(destination: Operand, source: Operand) -> None:
    """Copies between arrays of one shape and type, wherever they are."""
    _native.tow_copy(
        None, source, destination, options("copy", _views.stream_of(source, destination))
    )


def on_host(array: Operand) -> NDArray[Any]:
    """The array itself if it is NumPy's, or else a copy."""
    if isinstance(array, np.ndarray):
        return array
    host = np.empty(array.shape, array.dtype, order_of(array))
    copy_into(host, array)
    return host
