"""What stands in the place of a function, and sends each call to Towline or to the original."""

import math
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from . import _profile
from ._attempt import Attempt
from ._choice import TOO_SMALL

Function: TypeAlias = Callable[..., Any]

# Python's warnings look past a frame whose file has these words in its name. So one that blames
# the original's caller still finds the program's line.
_UNSEEN = "<towline.accel, passed over like importlib._bootstrap>"


class Switch:
    """Shared by all gates, since a program may keep one after the accelerator is uninstalled."""

    least_entries: float = math.inf


def _unseen(function: Function, home: dict[str, Any]) -> Function:
    """The function as part of the module ``home``, for filters of warnings. It has no globals."""
    code = function.__code__.replace(co_filename=_UNSEEN)
    return FunctionType(code, home, closure=function.__closure__)


def gate(
    name: str, original: Function, taker: Function | None, home: dict[str, Any], place: int = 0
) -> Function:
    """The argument at ``place`` shows whether a call may be large. Without a taker, none is."""
    switch, ndarray, attempt_at, timer = Switch, np.ndarray, Attempt, _profile.Timer
    unasked = TOO_SMALL if taker else "it is not among the functions that are taken"

    # Each form of the call here is the quickest for its arguments.
    def quick(*arguments: Any, **keywords: Any) -> Any:
        try:
            first = arguments[place]
        except IndexError:
            first = keywords.get("ab"[place])
        if (first.size if isinstance(first, ndarray) else 0) >= switch.least_entries and taker:
            attempt = attempt_at(name, original)
            if attempt.make(taker, arguments, keywords):
                return attempt.result
        if keywords:
            return original(*arguments, **keywords)
        return original(arguments[0], arguments[1]) if len(arguments) == 2 else original(*arguments)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        first = arguments[place] if len(arguments) > place else keywords.get("ab"[place])
        attempt = attempt_at(name, original)
        attempt.reason = unasked
        with timer(attempt, first):
            is_large = (first.size if isinstance(first, ndarray) else 0) >= switch.least_entries
            if is_large and taker and attempt.make(taker, arguments, keywords):
                return attempt.result
            return original(*arguments, **keywords)

    return _unseen(timed if _profile.is_on() else quick, home)
