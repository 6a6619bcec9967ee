"""Keyword arguments as the tuple that the glue reads into tow_options."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from threading import get_ident, main_thread
from typing import Any, Literal, TypeAlias

from . import _native
from ._system import device_name

Precision: TypeAlias = Literal["auto", "full", "mixed"]
Check: TypeAlias = Literal["full", "sampled", "none"]
Method: TypeAlias = Literal["auto", "dense", "compressed"]
Progress: TypeAlias = bool | Callable[[float], object] | None

_PRECISIONS = {
    "auto": _native.TOW_PRECISION_AUTO,
    "full": _native.TOW_PRECISION_FULL,
    "mixed": _native.TOW_PRECISION_MIXED,
}
_CHECKS = {
    "full": _native.TOW_CHECK_FULL,
    "sampled": _native.TOW_CHECK_SAMPLED,
    "none": _native.TOW_CHECK_NONE,
}
_METHODS = {
    "auto": _native.TOW_METHOD_AUTO,
    "dense": _native.TOW_METHOD_DENSE,
    "compressed": _native.TOW_METHOD_COMPRESSED,
}
_BAR_WIDTH = 20
TRANSPOSES = {
    "N": _native.TOW_NO_TRANSPOSE,
    "T": _native.TOW_TRANSPOSE,
    "C": _native.TOW_CONJUGATE_TRANSPOSE,
}


def choose(call: str, name: str, word: str, meanings: Mapping[str, int]) -> int:
    """The library's number for one of an argument's words."""
    try:
        return meanings[word]
    except (KeyError, TypeError):
        words = ", ".join(map(repr, meanings))
        raise ValueError(f"{call}: {name} must be one of {words}, not {word!r}") from None


def _draw_bar(call: str, fraction: float) -> None:
    bar = "#" * int(fraction * _BAR_WIDTH)
    # The cursor waits at the start of the line, so a traceback writes over an unfinished bar.
    end = "\n" if fraction >= 1 else "\r"
    line = f"{call} [{bar:{_BAR_WIDTH}}] {int(fraction * 100):3}%"
    print(line, end=end, file=sys.stderr, flush=True)


def listener(call: str, progress: Progress) -> Callable[[float], object] | None:
    """The function that receives a call's progress, if any does."""
    if progress is None or progress is False:
        return None
    if progress is True:
        return partial(_draw_bar, call)
    if not callable(progress):
        raise TypeError(f"{call}: progress must be True or a function, not {progress!r}")
    return progress


def _tolerance(call: str, tolerance: object) -> float:
    if not isinstance(tolerance, Real):
        raise TypeError(f"{call}: tolerance must be a real number, not {tolerance!r}")
    if not 0 < float(tolerance) < 1:
        raise ValueError(f"{call}: tolerance is {tolerance}, but it must be between 0 and 1")
    return float(tolerance)


def options(
    call: str,
    stream: int = 0,
    device: object = None,
    progress: Progress = None,
    check: Check = "full",
    precision: Precision = "auto",
    overwrite_a: bool = False,
    status: object = None,
    *,
    assume_a: int = 0,
    triangle: int = 0,
    flags: int = 0,
    tolerance: float | None = None,
    method: Method = "auto",
) -> tuple[Any, ...]:
    """Checks the arguments that calls share. Defaults skip that, for the sake of small solves."""
    return (
        flags | _native.TOW_OVERWRITE_A if overwrite_a else flags,
        None if device is None else device_name(call, device),
        stream,
        0 if precision == "auto" else choose(call, "precision", precision, _PRECISIONS),
        0 if check == "full" else choose(call, "check", check, _CHECKS),
        None if progress is None else listener(call, progress),
        get_ident() == main_thread().ident,  # the only thread on which Python handles Ctrl-C
        status,
        assume_a,
        triangle,
        0.0 if tolerance is None else _tolerance(call, tolerance),
        0 if method == "auto" else choose(call, "method", method, _METHODS),
    )


_PLAIN = [(*options("")[:6], is_main, *options("")[7:]) for is_main in (False, True)]


def plain_options() -> tuple[Any, ...]:
    """Those of a call on host arrays with no keyword, in a fraction of the time."""
    return _PLAIN[get_ident() == main_thread().ident]
