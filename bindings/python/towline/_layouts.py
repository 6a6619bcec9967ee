"""NumPy's rules for views, on memory that NumPy must not touch. Nothing here reads an element."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from . import _native
from ._views import CODES, Operand, View

Axes: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Order: TypeAlias = Literal["C", "F"]

ORDERS = {"C": _native.TOW_ROW_MAJOR, "F": _native.TOW_COLUMN_MAJOR}


def integers(what: str, given: Axes) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    try:
        return tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        raise TypeError(f"{what} must be made of integers, not {given!r}") from None


def distinct_axes(what: str, given: Axes, rank: int) -> tuple[int, ...]:
    """Axes that may be counted from the end, as counted from the start."""
    axes = integers(what, given)
    for axis in axes:
        if not -rank <= axis < rank:
            raise AxisError(axis, rank, what)
    if len({axis % rank for axis in axes}) < len(axes):
        raise ValueError(f"{what} names an axis twice: {axes}")
    return tuple(axis % rank for axis in axes)


def order_of(array: Operand) -> Order:
    """The order in which a copy of the array needs no transposition."""
    steps = [abs(step) for step, count in zip(array.strides, array.shape, strict=True) if count > 1]
    return "F" if steps and 0 < steps[0] < steps[-1] else "C"


def _with(view: View, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> View:
    if len(shape) > _native.TOW_MAX_RANK:
        raise ValueError(
            f"an array has {len(shape)} axes, but at most {_native.TOW_MAX_RANK} are supported"
        )
    address = view.address + (0 if 0 in shape else offset)
    return View(address, view.code, tuple(shape), tuple(strides), *view[4:])


def _place(index: Any, axis: int, length: int) -> int:
    try:
        place = None if isinstance(index, bool | np.bool_) else operator.index(index)
    except TypeError:
        place = None
    if place is None:
        raise IndexError(
            f"indices must be integers, slices, arrays, ... or None, not {type(index)}"
        )
    if not -length <= place < length:
        raise IndexError(f"index {place} is out of bounds for axis {axis} with size {length}")
    return place % length


def indexed(view: View, indices: tuple[object, ...]) -> View:
    """The part that integers, slices, an ellipsis and new axes select."""
    ellipses = [place for place, index in enumerate(indices) if index is ...]
    taken = sum(index is not None for index in indices) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index can hold only one ellipsis")
    if taken > len(view.shape):
        raise IndexError(f"the array has {len(view.shape)} axes, but {taken} were indexed")
    gap = ellipses[0] if ellipses else len(indices)
    whole = (slice(None),) * (len(view.shape) - taken)
    shape, strides, offset, axis = [], [], 0, 0
    for index in (*indices[:gap], *whole, *indices[gap + 1 :]):
        if index is None:
            shape.append(1)
            strides.append(0)
            continue
        length, stride = view.shape[axis], view.strides[axis]
        if isinstance(index, slice):
            places = range(length)[index]
            shape.append(len(places))
            strides.append(stride * places.step if len(places) > 1 else stride)
            offset += stride * places.start
        else:
            offset += stride * _place(index, axis, length)
        axis += 1
    return _with(view, shape, strides, offset)


def permuted(view: View, axes: Sequence[int]) -> View:
    """The view with these of its axes, in this order."""
    return _with(view, [view.shape[k] for k in axes], [view.strides[k] for k in axes])


def completed(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """A new shape for this many elements, with the length that -1 stands for."""
    known = math.prod(length for length in shape if length != -1)
    lengths = shape
    if shape.count(-1) == 1 and known > 0:
        lengths = tuple(size // known if length == -1 else length for length in shape)
    if min(lengths, default=0) < 0 or math.prod(lengths) != size:
        raise ValueError(f"reshape: {size} elements cannot take the shape {shape}")
    return lengths


def reshaped(view: View, shape: tuple[int, ...], order: Order) -> View | None:
    """The same elements in a shape of their size, or None if no strides can give them that."""
    fastest_first = slice(None, None, -1 if order == "C" else 1)
    if 0 in shape:
        return _with(view, shape, [view.dtype.itemsize] * len(shape))
    runs: list[tuple[int, int]] = []  # of evenly spaced elements
    for length, stride in zip(view.shape[fastest_first], view.strides[fastest_first], strict=True):
        if runs and stride == math.prod(runs[-1]):
            runs[-1] = runs[-1][0] * length, runs[-1][1]
        elif length > 1:
            runs.append((length, stride))
    strides, left, stride = [], 1, view.dtype.itemsize
    for length in shape[fastest_first]:
        if left == 1 and runs:
            left, stride = runs.pop(0)
        if left % length:
            return None
        strides.append(stride)
        left, stride = left // length, stride * length
    return _with(view, shape, strides[fastest_first])


def fitted(shape: tuple[int, ...], whole: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of a value that is assigned to an array, with as many axes as that has."""
    extra = len(shape) - len(whole)
    lengths = (1,) * -extra + shape[max(extra, 0) :]
    if math.prod(lengths) != math.prod(shape) or any(
        own not in (1, length) for own, length in zip(lengths, whole, strict=True)
    ):
        raise ValueError(f"a value of shape {shape} cannot be assigned to one of shape {whole}")
    return lengths


def repeated(view: View, whole: tuple[int, ...]) -> View:
    """A value as it is assigned to an array of this shape."""
    strides = ((0,) * len(whole) + view.strides)[len(view.strides) :]
    pairs = zip(fitted(view.shape, whole), strides, strict=True)
    return _with(view, whole, [0 if length == 1 else stride for length, stride in pairs])


def part(view: View, *, imaginary: bool) -> View:
    """The real or the imaginary parts of complex elements."""
    real = np.dtype(view.dtype.char.lower())
    return view._replace(address=view.address + imaginary * real.itemsize, code=CODES[real])
