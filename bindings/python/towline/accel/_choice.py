"""Whether a call is worth a GPU, with its start. The rules and the account are the drop-in's."""

import math
import os
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._errors import text
from . import _drop_in

TOO_SMALL = "it is too small to gain from a GPU"
TOO_EARLY = "starting a GPU costs more than the large calls so far"
NO_GPU = "there is no usable GPU; see python -m towline"

_START_SECONDS = 1
_OPERATIONS_PER_SECOND = 40e9  # on one core, and on the high side
_SECONDS_TO_COPY = 2e-9  # an entry into LAPACK's order and back, which takes one core
# Below this many entries nothing is large, whatever the function.
_LEAST_ENTRIES = 512 * 512
# From these on, a stack of small matrices is.
_STACK_ENTRIES = 1 << 19
_SMALL_MEMBER = 32


class PassedOn(Exception):
    """The original must run the call. The message is the reason."""


class Cost(NamedTuple):
    """What a kind of work costs NumPy or SciPy, on the low side, and from where a GPU gains."""

    operations: float
    """That would take one core as long, for each unit of a real call's volume."""
    real_order: int
    complex_order: int
    least_side: int
    member_seconds: float = 0
    """For each entry of a small matrix in a stack. With 0, such stacks are not taken."""
    most_cores: float = math.inf
    """How many cores' worth of speed it can reach."""


# The orders are estimates, above the drop-in's and Towline's own crossovers on an H100.
# `tests/bench/run accel --suites thresholds` checks both them and the costs.
LU = Cost(2 / 3, 1024, 768, 512, 10e-9)
INVERSE = Cost(2, 768, 512, 512, 15e-9)
CHOLESKY = Cost(1 / 3, 1536, 1024, 512, 4e-9)
SUBSTITUTION = Cost(1, 1536, 1024, 512)
QR = Cost(3, 768, 512, 128, 20e-9, 4)
EIGH = Cost(4, 768, 512, 512, 80e-9, 4)
EIGVALSH = Cost(2, 1024, 768, 512, 30e-9, 4)
SVD = Cost(10, 768, 512, 128, 150e-9, 4)
SVDVALS = Cost(4, 1024, 768, 128, 40e-9, 4)
EIG = Cost(24, 768, 512, 512, 0, 2)
EIGVALS = Cost(12, 1024, 768, 512, 0, 2)

_forgone = 0.0  # where there is no drop-in to keep the account


@cache
def _chosen_min_size() -> int | None:
    size = os.environ.get("TOWLINE_LAPACK_MIN_SIZE", "")
    return int(size) if size.isascii() and size.isdigit() and int(size) < 2**31 else None


def least_entries() -> int:
    """A call whose array has fewer is never taken."""
    size = _chosen_min_size()
    return _LEAST_ENTRIES if size is None else size * size


def _forgo(seconds: float) -> float:
    global _forgone
    if drop_in := _drop_in.library():
        return float(drop_in.towline_accel_forgo(seconds))
    _forgone += seconds
    return _forgone


def seconds_if_large(
    cost: Cost, shape: tuple[int, ...], dtype: np.dtype[Any], columns: int, threads: int
) -> float:
    """The original's time, by estimate. Passes on a call that would not gain from a started GPU."""
    side, length = sorted(shape[-2:])
    entries = math.prod(shape)
    volume = side * side * (length + 3 * columns)
    if cost is SUBSTITUTION:
        volume = side * length * shape[-2]
    is_complex = dtype.kind == "c"
    if side >= cost.least_side and volume >= (cost.real_order, cost.complex_order)[is_complex] ** 3:
        speed = (
            _OPERATIONS_PER_SECOND
            * min(threads, cost.most_cores)
            * (2 if dtype.char in "fF" else 1)
        )
        # The decompositions first make a long matrix square, which is the cheaper part.
        each = min(cost.operations, 1) * volume + max(cost.operations - 1, 0) * side**3
        operations = each * (4 if is_complex else 1) * math.prod(shape[:-2])
        return operations / speed + entries * _SECONDS_TO_COPY
    if cost.member_seconds and side > 1 and length <= _SMALL_MEMBER and entries >= _STACK_ENTRIES:
        return entries * cost.member_seconds
    raise PassedOn(TOO_SMALL)


def choose(
    cost: Cost, shape: tuple[int, ...], dtype: np.dtype[Any], columns: int
) -> tuple[str | None, str]:
    """The device that takes work on a matrix or stack, and why. None is the context's.

    ``columns`` are the right-hand sides, but a substitution has their shape in place of its own.
    """
    device, threads, *_ = _native.tow_context_describe(None)
    size = _chosen_min_size()
    if 0 in shape:
        raise PassedOn(TOO_SMALL)
    if size is None:
        seconds = seconds_if_large(cost, shape, dtype, columns, threads)
    elif min(shape[-2:]) < size:
        raise PassedOn("a dimension is under TOWLINE_LAPACK_MIN_SIZE")
    if device != b"auto":
        return None, f"the device is set to {text(device)}"
    if size is not None:
        reason = "TOWLINE_LAPACK_MIN_SIZE takes this size"
        if _native.tow_device_count():
            return "cuda", reason
        return "cpu", f"{reason}, and there is no GPU"
    forgone = _forgo(seconds)
    if forgone < _START_SECONDS:
        raise PassedOn(TOO_EARLY)
    # Left to itself, auto would fall back on Towline's CPU back end and not on the original.
    if not _native.tow_device_count():
        raise PassedOn(NO_GPU)
    if math.isinf(forgone):
        return "cuda", "the call is large, and the GPU was started early"
    return "cuda", "the large calls so far repay the GPU's start"
