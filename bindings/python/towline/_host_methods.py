"""Methods of an array on a GPU that NumPy runs on a copy.

In 0.2.0 a NumPy scalar times such an array gave a NumPy array, and programs call these on that.
"""

from collections.abc import Callable
from typing import Any

from ._device_data import DeviceData
from ._transfers import copy_into

_MOST_PRINTED = 1 << 24


def _reading(name: str) -> Callable[..., Any]:
    def method(self: DeviceData, *arguments: Any, **keywords: Any) -> Any:
        copy = self.numpy()
        copy.flags.writeable = False  # A write to a view of it would be lost.
        return getattr(copy, name)(*arguments, **keywords)

    method.__name__ = name
    method.__doc__ = f"`numpy.ndarray.{name}` of a copy on the host."
    return method


def _writing(name: str) -> Callable[..., None]:
    def method(self: DeviceData, *arguments: Any, **keywords: Any) -> None:
        copy = self.numpy()
        getattr(copy, name)(*arguments, **keywords)
        copy_into(self._view(), copy)

    method.__name__ = name
    method.__doc__ = f"`numpy.ndarray.{name}`, by way of the host."
    return method


class HostMethods(DeviceData):
    """The part of a DeviceArray that the host works out."""

    __slots__ = ()

    def __str__(self) -> str:
        return str(self.numpy()) if self.size <= _MOST_PRINTED else repr(self)

    all = _reading("all")
    any = _reading("any")
    argmax = _reading("argmax")
    argmin = _reading("argmin")
    argsort = _reading("argsort")
    clip = _reading("clip")
    conjugate = _reading("conjugate")
    cumprod = _reading("cumprod")
    cumsum = _reading("cumsum")
    diagonal = _reading("diagonal")
    dot = _reading("dot")
    flatten = _reading("flatten")
    max = _reading("max")
    mean = _reading("mean")
    min = _reading("min")
    nonzero = _reading("nonzero")
    prod = _reading("prod")
    ravel = _reading("ravel")
    repeat = _reading("repeat")
    round = _reading("round")
    squeeze = _reading("squeeze")
    std = _reading("std")
    swapaxes = _reading("swapaxes")
    take = _reading("take")
    tobytes = _reading("tobytes")
    tofile = _reading("tofile")
    tolist = _reading("tolist")
    trace = _reading("trace")
    var = _reading("var")

    fill = _writing("fill")
    sort = _writing("sort")

    _picked = _reading("__getitem__")
    _put = _writing("__setitem__")
