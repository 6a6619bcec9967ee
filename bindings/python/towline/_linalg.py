"""What the functions with `numpy.linalg`'s rules share: operands, results and errors."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import DeviceArray, device_of, operand
from ._errors import LinAlgError, status_of
from ._layouts import permuted
from ._operands import REAL_TYPES, allocate, as_type, common_type
from ._options import options, plain_options
from ._system import Device
from ._views import Operand, View, stream_of

DeviceChoice: TypeAlias = str | Device | None

NORMS: dict[object, int] = {
    1: _native.TOW_NORM_1,
    2: _native.TOW_NORM_2,
    math.inf: _native.TOW_NORM_INFINITY,
    -1: _native.TOW_NORM_MINUS_1,
    -2: _native.TOW_NORM_MINUS_2,
    -math.inf: _native.TOW_NORM_MINUS_INFINITY,
    "fro": _native.TOW_NORM_FROBENIUS,
    "f": _native.TOW_NORM_FROBENIUS,
    "nuc": _native.TOW_NORM_NUCLEAR,
}


def require_matrices(call: str, shape: tuple[int, ...], *, square: bool) -> None:
    """Raises NumPy's error unless this is the shape of a matrix or a stack."""
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        kind = "a square matrix" if square else "a matrix"
        raise LinAlgError(f"{call}: a has shape {shape}, but must be {kind} or a stack of them")


def _as_numpy_raises(error: ValueError) -> ValueError:
    """For a NaN or an infinity that is `LinAlgError`, which is a ValueError too."""
    if status_of(error) != _native.TOW_ERROR_NOT_FINITE:
        return error
    replacement = LinAlgError(*error.args)
    vars(replacement).update(vars(error))
    return replacement


def attempt(function: Callable[..., None], *arguments: object) -> None:
    """Calls the library in the default context, with NumPy's errors."""
    try:
        function(None, *arguments)
    except ValueError as error:
        raise _as_numpy_raises(error) from None


class Request:
    """One call on the matrices in ``a``, and any further arrays, converted to their common type."""

    _gpu: str | None = None
    _stream = stream_of()

    def __init__(
        self, call: str, device: object, a: object, *, square: bool = False, **others: object
    ) -> None:
        self.call, self._device = call, device
        self.arrays: dict[str, Any] = {"a": a}
        # A small call takes microseconds, so NumPy's arrays of one fitting type go as they are.
        dtype = a.dtype if type(a) is np.ndarray and a.dtype in REAL_TYPES else None
        for name, each in others.items():
            if each is not None:
                self.arrays[name] = each
                dtype = dtype if type(each) is np.ndarray and each.dtype is dtype else None
        if dtype is None:
            self.arrays = {k: operand(f"{call}: {k}", v) for k, v in self.arrays.items()}
        shape = self.arrays["a"].shape
        if len(shape) < 2 or (square and shape[-1] != shape[-2]):
            require_matrices(call, shape, square=square)
        if dtype is None:
            self._gpu = device_of(*self.arrays.values())
            self._stream = stream_of(*self.arrays.values())
            dtype = common_type(call, **self.arrays)
            self.arrays = {name: as_type(each, dtype) for name, each in self.arrays.items()}
        self.dtype: np.dtype[Any] = dtype
        self.real = REAL_TYPES[dtype]
        self.a: Operand = self.arrays["a"]
        self.stack: tuple[int, ...] = shape[:-2]
        self.rows: int = shape[-2]
        self.columns: int = shape[-1]

    def broadcast(self, name: str, stack: tuple[int, ...]) -> None:
        """Joins another argument's stack to that of ``a``."""
        if stack == self.stack:
            return
        try:
            self.stack = np.broadcast_shapes(self.stack, stack)
        except ValueError:
            raise ValueError(
                f"{self.call}: the stacks of a, {self.stack}, and of {name}, {stack}, "
                "do not broadcast"
            ) from None

    def output(self, *core: int, dtype: DTypeLike | None = None) -> Any:
        """A new array with this shape for each matrix, on the GPU if an input is there."""
        shape, dtype = self.stack + core, self.dtype if dtype is None else dtype
        return allocate(shape, np.dtype(dtype), self._gpu) if self._gpu else np.empty(shape, dtype)

    def run(self, function: Callable[..., None], *arguments: object, **settings: Any) -> None:
        """Calls the library in the default context. ``settings`` are those of `options`."""
        if self._gpu:
            arguments = tuple(
                each._layout if type(each) is DeviceArray else each for each in arguments
            )
        try:
            is_plain = not (settings or self._gpu) and self._device is None
            chosen = (
                plain_options()
                if is_plain
                else options(self.call, self._stream, self._device, **settings)
            )
            function(None, *arguments, chosen)
        except ValueError as error:
            raise _as_numpy_raises(error) from None


def rearranged(array: object, *axes: int | None) -> Operand:
    """A view whose last axes are these, counted from the end. None is a new axis of length 1."""
    view = array if isinstance(array, View) else operand("array", array)
    if axes == (-1, None) and isinstance(view, np.ndarray):
        return view[..., None]  # which is several times quicker
    kept = len(view.shape) + min((axis for axis in axes if axis is not None), default=0)
    shape = (*view.shape[:kept], *(1 if axis is None else view.shape[axis] for axis in axes))
    strides = (*view.strides[:kept], *(0 if axis is None else view.strides[axis] for axis in axes))
    if isinstance(view, np.ndarray):
        return np.lib.stride_tricks.as_strided(view, shape, strides)
    return view._replace(shape=shape, strides=strides)


def reordered(array: Operand, axes: tuple[int, ...]) -> Operand:
    """A view with all the axes in this order."""
    return array.transpose(axes) if isinstance(array, np.ndarray) else permuted(array, axes)


def unwrapped(result: Any) -> Any:
    """A host array without axes becomes a NumPy scalar."""
    return result[()] if isinstance(result, np.ndarray) and result.ndim == 0 else result
