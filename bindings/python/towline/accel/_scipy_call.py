"""A call of `scipy.linalg` on its way to a taker, which gets one matrix and arguments by name."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from . import _choice
from ._attempt import SINGULAR, WRONG_SHAPE, Array, Attempt, require, require_finite
from ._choice import PassedOn
from ._model import Model

UNSUPPORTED = "Towline does not take these arguments"
_IN_PLACE = {"overwrite_a", "overwrite_b"}
# They change nothing but where the result lies, or which of LAPACK's ways leads to it.
_HINTS = {*_IN_PLACE, "check_finite", "driver", "lapack_driver"}
# The most axes of each argument, or of each of its parts, that are not those of a stack.
_AXES: dict[str, Any] = {"a": 2, "b": 2, "lu_and_piv": (2, 1), "c_and_lower": (2, 0)}

_signature = cache(inspect.signature)


def plain(value: object) -> Array:
    """The value as an array, if SciPy would make nothing special of it."""
    is_plain = type(value) in (np.ndarray, np.matrix, np.memmap, list, tuple)
    require(is_plain, "it is not a plain array")
    array = np.asarray(value)
    is_known = array.dtype.char in "fdFDilq" and array.dtype.isnative
    require(is_known, "its element type is not supported")
    return array


class Call:
    """A call's arrays as they were given, and ``a`` and ``b`` in the type to work in."""

    def __init__(
        self, attempt: Attempt, arguments: dict[str, Any], stack: tuple[int, ...] = ()
    ) -> None:
        self.attempt, self.arguments, self.stack = attempt, arguments, stack
        self.run = attempt.run

    def admit(self, cost: _choice.Cost, a: object, b: object = None, square: bool = True) -> None:
        """Passes the call on, unless its arrays fit and it is worth taking."""
        matrix, other = plain(a), None if b is None else plain(b)
        given = [matrix] if other is None else [matrix, other]
        require(matrix.ndim == 2 and (not square or len(matrix) == matrix.shape[1]), WRONG_SHAPE)
        require(given[-1].size and given[-1].shape[:1] == matrix.shape[:1], WRONG_SHAPE)
        dtype = np.result_type(*(each.dtype for each in given), np.float32)
        columns = 0 if other is None else other.size // len(other)
        shape = (len(matrix), columns) if cost is _choice.SUBSTITUTION else matrix.shape
        # A stack goes one matrix at a time, so each must be large.
        cost = cost if cost is _choice.SUBSTITUTION else cost._replace(member_seconds=0)
        self.attempt.admit(cost, (*self.stack, *shape), dtype, columns)
        self.model = Model(matrix, other)
        self.a = matrix.astype(dtype, copy=False)
        self.b: Any = None if other is None else other.astype(dtype, copy=False)
        self.real = np.finfo(dtype).dtype

    def rehearse(self, **changes: Any) -> Any:
        """What SciPy gives for the model's arrays."""
        arrays = {"a": self.model.a, "b": self.model.b}
        tiny = {name: each for name, each in arrays.items() if name in self.arguments}
        self._rehearsed: dict[str, Any] = self.arguments | tiny | changes
        return self.attempt.original(**self._rehearsed)

    def rehearse_stack(self, **more: Any) -> Any:
        """The latest rehearsal again, for a stack of one."""
        name = next(name for name in _AXES if name in self._rehearsed and name != "b")
        first = self._rehearsed[name]
        stacked = first[None] if name == "a" else (first[0][None], first[1])
        return self.attempt.original(**self._rehearsed | more | {name: stacked})

    def check_finite(self) -> None:
        """For work that reads one triangle, where SciPy looks at both."""
        if self.arguments.get("check_finite", True):
            require_finite(*(each for each in (self.a, self.b) if each is not None))

    def require_well_conditioned(self) -> None:
        """SciPy warns below epsilon, by an estimate of its own."""
        require(not self.attempt.rcond < 4 * np.finfo(self.real).eps, SINGULAR)


def _stack_of(value: Any, axes: Any) -> tuple[int, ...]:
    if isinstance(axes, tuple):
        require(isinstance(value, tuple | list), UNSUPPORTED)
        return np.broadcast_shapes(*map(_stack_of, value, axes))
    if axes and value is not None:
        return plain(value).shape[:-axes]
    require(np.ndim(value) == 0, UNSUPPORTED)
    return ()


def _member(value: Any, axes: Any, stack: tuple[int, ...], index: tuple[int, ...]) -> Any:
    if isinstance(axes, tuple):
        return tuple(_member(*each, stack, index) for each in zip(value, axes, strict=True))
    if not axes or value is None:
        return value
    return np.broadcast_to(value, (*stack, *np.shape(value)[-axes:]))[index]


def _stacked(members: Any, stack: tuple[int, ...]) -> Array:
    return np.stack(members).reshape(*stack, *np.shape(members[0]))


def by_name(taker: Callable[..., Any], attempt: Attempt, *arguments: Any, **keywords: Any) -> Any:
    """Gives the taker the arguments that it names, and each of a stack's matrices in turn."""
    try:
        named = _signature(attempt.original).bind(*arguments, **keywords).arguments
    except TypeError:
        raise PassedOn(UNSUPPORTED) from None
    require(named.keys() - _HINTS <= _signature(taker).parameters.keys(), UNSUPPORTED)

    def take(call: Call) -> Any:
        return taker(call, **{k: v for k, v in call.arguments.items() if k not in _HINTS})

    arrays = {name: axes for name, axes in _AXES.items() if name in named}
    stack = np.broadcast_shapes(*(_stack_of(named[k], axes) for k, axes in arrays.items()))
    if not stack:
        return take(Call(attempt, named))
    require(0 not in stack, WRONG_SHAPE)
    shared = {name: value for name, value in named.items() if name not in _IN_PLACE}
    results = []
    for index in np.ndindex(stack):
        member = {name: _member(named[name], axes, stack, index) for name, axes in arrays.items()}
        call = Call(attempt, shared | member, stack)
        results.append(take(call))
    like = call.rehearse_stack(**{name: named[name] for name in named.keys() & _IN_PLACE})
    if isinstance(like, np.ndarray):
        return _stacked([each[0] if type(each) is tuple else each for each in results], stack)
    return type(like)(_stacked(each, stack) for each in zip(*results, strict=True))
