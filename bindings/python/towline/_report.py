"""What the latest operation did."""

import math
from dataclasses import dataclass

from . import _native
from ._errors import text


@dataclass(frozen=True)
class Report:
    """Where an operation ran, how and why."""

    device: str
    """Such as "cpu" or "cuda:0"; empty if the call failed before choosing."""
    method: str
    """Such as "lu", "mixed lu", "batched lu", "cholesky" or "copy"."""
    reason: str
    """Why this device and this method."""
    seconds: float
    """How long it took."""
    rcond: float
    """The estimated reciprocal condition number in the 1-norm, or NaN if there is none."""
    refinement_steps: int
    """The corrections made to a mixed-precision or compressed solution."""
    residual: float = math.nan
    """With a tolerance, the largest ``|b - a x| / |b|`` of any column; else NaN.

    `reason` says whether it was measured, bounded or estimated.
    """

    def __str__(self) -> str:
        rcond = "" if math.isnan(self.rcond) else f"rcond {self.rcond:.1e}"
        seconds = f"{self.seconds:.2g} s" if self.seconds < 10 else f"{self.seconds:.0f} s"
        residual = "" if math.isnan(self.residual) else f"residual {self.residual:.1e}"
        return ", ".join(filter(None, [self.device, self.method, seconds, rcond, residual]))


def last_report() -> Report:
    """The report of this thread's latest operation. Before the first, its device is empty.

    Copies to and from the GPU are operations too.
    """
    device, method, reason, seconds, rcond, steps, residual = _native.tow_last_report()
    return Report(text(device), text(method), text(reason), seconds, rcond, steps, residual)
