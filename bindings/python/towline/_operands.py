"""NumPy's rules for the element type of a call, and the place of its result."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import DeviceArray, copy_into, device_of, on_host, operand
from ._views import Operand

REAL_TYPES: dict[object, np.dtype[Any]] = {
    np.dtype(letter): np.dtype(letter.lower()) for letter in "fdFD"
}
FLOATING = frozenset(REAL_TYPES)


def common_type(call: str, **operands: Operand) -> np.dtype[Any]:
    """The type that `numpy.linalg` would work in: integers count as float64."""
    given = {each.dtype for each in operands.values()}
    if len(given) == 1 and given <= FLOATING:
        return given.pop()
    common: np.dtype[Any] = np.dtype(np.float32)
    for name, each in operands.items():
        dtype = np.dtype(np.float64) if each.dtype.kind in "biu" else each.dtype
        if dtype.char not in "fdFD":
            raise TypeError(
                f"{call}: {name} has type {dtype}; "
                "convert it to float32, float64, complex64 or complex128"
            )
        common = np.promote_types(common, dtype)
    return common


def as_type(array: Operand, dtype: np.dtype[Any]) -> Operand:
    """The array itself if it has that type, or else a converted copy on the host."""
    if array.dtype == dtype:
        return array
    # The library reports an infinity with its place, but cannot tell that a zero was once a number.
    with np.errstate(over="ignore", invalid="ignore", under="warn"):
        return on_host(array).astype(dtype)


def allocate(
    shape: tuple[int, ...], dtype: np.dtype[Any], gpu: str | None, order: Literal["C", "F"] = "C"
) -> Any:
    """A new array on this GPU, or else NumPy's."""
    if gpu:
        return DeviceArray._on(gpu, shape, dtype, order)
    return np.empty(shape, dtype, order)


def target_of(made: Any) -> Operand:
    """What the library writes a new array through."""
    target: Operand = made._layout if type(made) is DeviceArray else made
    return target


class Result:
    """The array that a call returns, and the ``target`` that the library writes it through."""

    def __init__(
        self, call: str, out: object, shape: tuple[int, ...], dtype: np.dtype[Any], *inputs: Operand
    ) -> None:
        if out is None:
            self._value = allocate(shape, dtype, device_of(*inputs))
            self._out = self.target = target_of(self._value)
            return
        self._value = out
        self._out = self.target = operand(f"{call}: out", out, output=True)
        if self._out.shape != shape:
            raise ValueError(f"{call}: out has shape {self._out.shape}, but must have {shape}")
        if not np.can_cast(dtype, self._out.dtype, "equiv"):
            raise TypeError(f"{call}: out has type {self._out.dtype}, but must have {dtype}")
        if not _writable(self._out):
            raise ValueError(f"{call}: out is read-only")
        if not self._out.dtype.isnative:
            self.target = np.empty(shape, dtype)

    def finish(self, values: NDArray[Any] | None = None) -> Any:
        """Returns the array, once it holds ``values`` or what was written to ``target``."""
        if values is not None:
            copy_into(self.target, values)
        if isinstance(self._out, np.ndarray) and self.target is not self._out:
            self._out[...] = self.target
        return self._value


def _writable(array: Operand) -> bool:
    if isinstance(array, np.ndarray):
        return array.flags.writeable
    return not array.flags & _native.TOW_ARRAY_READ_ONLY
