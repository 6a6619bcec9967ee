"""NumPy 2's rules for stacks of systems."""

import numpy as np

from ._arrays import operand
from ._views import Operand


def align(shape: tuple[int, ...], b: Operand) -> tuple[Operand, tuple[int, ...]]:
    """Gives b as the library must see it beside an ``a`` of this shape, and the solution's shape.

    For NumPy only a b of one axis is a vector, and for the library so is one of a rank below a's.
    """
    if len(shape) < 2 or not b.shape or max(len(shape), len(b.shape)) == 2:
        return b, b.shape
    core = min(len(b.shape), 2)
    try:
        stack = shape[:-2]
        if stack != b.shape[:-core]:
            stack = np.broadcast_shapes(stack, b.shape[:-core])
    except ValueError:
        message = f"solve: the stacks of a, {shape}, and of b, {b.shape}, do not broadcast"
        raise ValueError(message) from None
    solution = stack + b.shape[-core:]
    if core == 1 or len(b.shape) != len(shape) - 1:
        return b, solution
    if isinstance(b, np.ndarray):
        return b[np.newaxis], solution
    return b._replace(shape=(1, *b.shape), strides=(0, *b.strides)), solution


def status_array(call: str, status: object) -> tuple[Operand, ...]:
    """The array that receives each system's code, if there is one."""
    if status is None:
        return ()
    codes = operand(f"{call}: status", status, output=True)
    if codes.dtype != np.int32:
        raise TypeError(f"{call}: status has type {codes.dtype}, but must have int32")
    return (codes,)
