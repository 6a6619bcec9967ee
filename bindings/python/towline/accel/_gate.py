"""What stands in the place of a function, and sends each call to Towline or to the original."""

import math
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from . import _profile
from ._attempt import Attempt
from ._choice import TOO_SMALL

Function: TypeAlias = Callable[..., Any]

# Python's warnings look past a frame whose file has these words in its name. So one that blames
# the original's caller still finds the program's line.
_UNSEEN = "<towline.accel, passed over like importlib._bootstrap>"


# The fewest entries of a large call. All gates share it, since a program may keep one after the
# accelerator is uninstalled.
switch: list[float] = [math.inf]


class _Gate(_native.gate_type()):  # type: ignore[misc]
    """It is pickled, bound and shown as the function is that it stands for."""

    def __reduce__(self) -> str:
        return str(self.__qualname__)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return repr(getattr(self, "__wrapped__", None))


def _unseen(function: Function, home: dict[str, Any]) -> Function:
    """The function as part of the module ``home``, for filters of warnings. It has no globals."""
    code = function.__code__.replace(co_filename=_UNSEEN)
    return FunctionType(code, home, closure=function.__closure__)


def gate(
    name: str, original: Function, taker: Function | None, home: dict[str, Any], place: int = 0
) -> Function:
    """The argument at ``place`` shows whether a call may be large. Without a taker, none is."""
    limit, ndarray, attempt_at, timer = switch, np.ndarray, Attempt, _profile.Timer
    keyword = "ab"[place]
    unasked = TOO_SMALL if taker else "it is not among the functions that are taken"

    def tried(*arguments: Any, **keywords: Any) -> Any:
        attempt = attempt_at(name, original)
        if taker and attempt.make(taker, arguments, keywords):
            return attempt.result
        return original(*arguments, **keywords)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        first = arguments[place] if len(arguments) > place else keywords.get(keyword)
        attempt = attempt_at(name, original)
        attempt.reason = unasked
        with timer(attempt, first):
            is_large = (first.size if isinstance(first, ndarray) else 0) >= limit[0]
            if is_large and taker and attempt.make(taker, arguments, keywords):
                return attempt.result
            return original(*arguments, **keywords)

    if _profile.is_on():
        return _unseen(timed, home)
    return _Gate(original, _unseen(tried, home), ndarray, place, keyword, limit)
