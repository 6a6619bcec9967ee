"""One try at a call. It writes only to arrays of its own, so the original can always follow."""

import math
import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import status_of, text, warnings_as_errors
from .._options import options
from ._choice import Cost, PassedOn, choose

Array: TypeAlias = NDArray[Any]

NOT_FINITE = "it holds a NaN or an infinity"
SINGULAR = "the matrix is singular, or nearly so"
WRONG_SHAPE = "its shapes do not fit"
# Towline's own messages name places, and would each get a line of the profile.
_FINDINGS = {
    _native.TOW_ERROR_SHAPE: WRONG_SHAPE,
    _native.TOW_ERROR_NOT_FINITE: NOT_FINITE,
    _native.TOW_ERROR_SINGULAR: SINGULAR,
    _native.TOW_ERROR_OVERFLOW: "the answer overflows",
    _native.TOW_ERROR_NOT_POSITIVE_DEFINITE: "the matrix is not positive definite",
}


def require(condition: object, reason: str) -> None:
    """Passes the call on, unless the condition holds."""
    if not condition:
        raise PassedOn(reason)


def require_finite(*arrays: Array) -> None:
    """What becomes of a NaN or an infinity is for the original to say."""
    require(all(np.isfinite(each).all() for each in arrays), NOT_FINITE)


def require_clear_rank(values: Array, cutoff: Any) -> None:
    """With a cutoff among the rounding errors, the rank depends on whose errors they are."""
    noise, sizes = 100 * np.finfo(values.dtype).eps, np.abs(values)
    is_doubtful = (sizes.min(-1) <= noise * sizes.max(-1)) & (np.asarray(cutoff) < noise)
    require(not is_doubtful.any(), "its rank depends on rounding")


def triangle(lower: object) -> int:
    """The library's number for one."""
    return _native.TOW_TRIANGLE_LOWER if lower else _native.TOW_TRIANGLE_UPPER


def _reason_for(error: Exception) -> str:
    if status_of(error) > 0:
        return "the matrix is nearly singular, or Towline's answer may be inaccurate"
    return _FINDINGS.get(status_of(error)) or str(error) or type(error).__name__


class Attempt:
    """Afterwards ``device`` is where the call ran, or empty, and ``reason`` says why."""

    def __init__(self, name: str, original: Callable[..., Any]) -> None:
        self.name, self.original = name, original
        self.device = self.reason = ""
        self.result: Any = None
        self.rcond = math.nan
        self._asked: str | None = None
        self._is_admitted = False

    def admit(
        self, cost: Cost, shape: tuple[int, ...], dtype: np.dtype[Any], columns: int = 0
    ) -> None:
        """Passes the call on, unless it is worth taking. Nothing dear may come before this."""
        if not self._is_admitted:  # with the first of a stack's matrices
            self._asked, self.reason = choose(cost, shape, dtype, columns)
            self._is_admitted = True

    def run(
        self, function: Callable[..., Any], *arguments: object, on: object = None, **settings: Any
    ) -> Any:
        """Calls the library in the default context, or else ``on`` a factorization."""
        with warnings_as_errors():
            made = function(on, *arguments, options(self.name, 0, self._asked, **settings))
        device, _method, _reason, _seconds, self.rcond, *_ = _native.tow_last_report()
        self.device = text(device)
        return made

    def make(self, taker: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> bool:
        """Whether ``result`` now stands for the original's."""
        try:
            with np.errstate(all="ignore"):
                self.result = taker(self, *arguments, **keywords)
            return True
        except Exception as error:
            self.device, self.reason = "", _reason_for(error)
        if os.environ.get("TOWLINE_LOG", "") not in ("", "0"):
            print(f"towline: {self.name}: passed on ({self.reason})", file=sys.stderr)
        return False
