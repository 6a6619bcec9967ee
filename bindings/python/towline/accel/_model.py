"""The form of a result of SciPy's, learnt from the same call on tiny arrays.

The types, the order in memory, and whether ``overwrite_a`` is acted on, change from one release to
the next. The model also lets SciPy refuse the arguments that it does not like.
"""

from typing import Any

import numpy as np

from ._attempt import Array

_SIDE = 3


def _tiny(given: Array, shape: tuple[int, ...]) -> Array:
    """It has the type and the order of ``given``. A square one is positive definite."""
    values = 1 + 4 * np.eye(*shape) if len(shape) == 2 else np.ones(shape)
    if given.flags.forc:
        return values.astype(given.dtype, "F" if given.flags.f_contiguous else "C")
    return values.astype(given.dtype).repeat(2, -1)[..., ::2]


class Model:
    """``a`` and ``b`` stand for a call's matrix, and for its right-hand sides or second matrix."""

    def __init__(self, a: Array, b: Array | None = None) -> None:
        side = min(*a.shape, _SIDE)
        m, n = (side + (each > min(a.shape)) for each in a.shape)
        self.a = _tiny(a, (m, n))
        self._pairs = [(self.a, a)]
        self.b = None
        if b is not None:
            self.b = _tiny(b, (m, *(min(each, _SIDE) for each in b.shape[1:])))
            self._pairs.append((self.b, b))

    def spoilt_a(self) -> bool:
        """Whether SciPy has written over the matrix."""
        return bool((self.a != _tiny(self.a, self.a.shape)).any())

    def deliver(self, result: Array, like: Array) -> Array:
        """The result, in the caller's own array if that is where SciPy would have left it."""
        for tiny, given in self._pairs:
            if (
                np.shares_memory(tiny, like)
                and given.dtype == result.dtype
                and given.flags.writeable
            ):
                place = given if given.shape == result.shape else given[*map(slice, result.shape)]
                if place.shape == result.shape:
                    place[...] = result
                    return place
        return result


def room(like: Array, *shape: int, dtype: Any = None) -> Array:
    """A new array with the order and, unless told, the type of a model's."""
    by_columns = like.ndim == 2 and like.strides[0] < like.strides[1]
    return np.empty(shape, dtype or like.dtype, "F" if by_columns else "C")


def alike(values: Array, like: Any) -> Any:
    """The values in the type of a model's, which may be an array or any kind of number."""
    return values.astype(like.dtype) if isinstance(like, np.ndarray) else type(like)(values)
