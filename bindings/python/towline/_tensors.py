"""tensorsolve and tensorinv, as in `numpy.linalg`: `solve` and `inv` of reshaped arrays."""

import math
from typing import Any

import numpy as np

from ._arrays import operand, to_device
from ._errors import LinAlgError
from ._factors import inv
from ._layouts import Axes, distinct_axes, reshaped
from ._linalg import DeviceChoice, reordered
from ._solve import solve
from ._views import Operand


def _in_shape(array: Operand, *shape: int) -> object:
    if isinstance(array, np.ndarray):
        return array.reshape(shape)
    return reshaped(array, shape, "C") or to_device(array).reshape(shape)


def _as_square(call: str, a: Operand, first: int) -> object:
    """The matrix whose rows are counted by so many of the first axes."""
    rows, columns = math.prod(a.shape[:first]), math.prod(a.shape[first:])
    if rows != columns:
        raise LinAlgError(
            f"{call}: a has shape {a.shape}, so its first {first} axes make {rows} rows, "
            f"but the others {columns} columns"
        )
    return _in_shape(a, rows, columns)


def tensorsolve(
    a: object, b: object, axes: Axes | None = None, *, device: DeviceChoice = None
) -> Any:
    """The ``x`` with ``tensordot(a, x, x.ndim) == b``, as `numpy.linalg.tensorsolve`.

    ``axes`` are those of ``a`` that are first moved to its end. The checks are those of `solve`.
    """
    call = "tensorsolve"
    tensor, sides = operand(f"{call}: a", a), operand(f"{call}: b", b)
    if axes is not None:
        last = distinct_axes(f"{call}: axes", axes, len(tensor.shape))
        order = (*(axis for axis in range(len(tensor.shape)) if axis not in last), *last)
        tensor = reordered(tensor, order)
    matrix = _as_square(call, tensor, len(sides.shape))
    x = solve(matrix, _in_shape(sides, math.prod(sides.shape)), device=device)
    return x.reshape(tensor.shape[len(sides.shape) :])


def tensorinv(a: object, ind: int = 2, *, device: DeviceChoice = None) -> Any:
    """The inverse under ``tensordot(..., a, ind)``, as `numpy.linalg.tensorinv`.

    The first ``ind`` axes of ``a`` become the last. The checks are those of `inv`.
    """
    tensor = operand("tensorinv: a", a)
    if ind <= 0:
        raise ValueError(f"tensorinv: ind is {ind}, but it must be positive")
    inverse = inv(_as_square("tensorinv", tensor, ind), device=device)
    return inverse.reshape(tensor.shape[ind:] + tensor.shape[:ind])
