"""``--profile``: where each call ran and why, and where the rest of the time went."""

import _thread
import math
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _native
from .._errors import text
from .._views import DTYPES
from . import _drop_in
from ._attempt import Attempt
from ._choice import NO_GPU, TOO_EARLY, TOO_SMALL

_SAMPLE_SECONDS = 0.01
_PLACES_SHOWN = 3


@dataclass
class _Row:
    calls: int = 0
    seconds: float = 0
    shape: tuple[int, ...] = ()
    dtype: object = ""


class _Thread(threading.local):
    seconds = 0.0  # in the calls that have ended


_is_on = False
_lock = threading.RLock()
_thread_state = _Thread()
_in_progress: set["Timer"] = set()
# By function, device and reason.
_rows: defaultdict[tuple[str, str, str], _Row] = defaultdict(_Row)
# The main thread's seconds outside linear algebra, by file and function, and then by line.
_places: defaultdict[tuple[str, str], defaultdict[int, float]] = defaultdict(
    lambda: defaultdict(float)
)


def is_on() -> bool:
    """Whether calls are recorded."""
    return _is_on


def _seconds_so_far() -> float:
    drop_in = _drop_in.library()
    in_products: float = drop_in.towline_accel_seconds_on_this_thread() if drop_in else 0
    return _thread_state.seconds + in_products


class Timer:
    """Records a call's own time, which leaves out that of the calls that it makes."""

    def __init__(self, attempt: Attempt, array: object) -> None:
        self._attempt, self._array = attempt, array

    def __enter__(self) -> None:
        _in_progress.add(self)
        self._began = time.perf_counter() - _seconds_so_far()

    def __exit__(self, *exception: object) -> None:
        seconds = time.perf_counter() - _seconds_so_far() - self._began
        _thread_state.seconds += seconds
        _in_progress.discard(self)
        if not _is_on:
            return
        attempt, array = self._attempt, self._array
        with _lock:
            row = _rows[attempt.name, attempt.device, attempt.reason]
            row.calls, row.seconds = row.calls + 1, row.seconds + seconds
            if isinstance(array, np.ndarray) and array.size >= math.prod(row.shape):
                row.shape, row.dtype = array.shape, array.dtype


def _sample(main: int) -> None:
    """Compiled code that keeps the GIL makes a sample late, and so that sample weighs more."""
    drop_in, latest = _drop_in.library(), time.perf_counter()
    while _is_on:
        time.sleep(_SAMPLE_SECONDS)
        earlier, latest = latest, time.perf_counter()
        frame = sys._current_frames().get(main)
        if (
            frame
            and not _in_progress
            and not (drop_in and drop_in.towline_accel_calls_in_progress())
        ):
            code = frame.f_code
            with _lock:
                _places[code.co_filename, code.co_name][frame.f_lineno or 0] += latest - earlier
        del frame  # which would keep a function's arrays alive


def _stop() -> None:
    global _is_on
    _is_on = False


def start() -> None:
    """Records the calls of the gates that are made from now on."""
    global _is_on
    _is_on = True
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_stop)
    if drop_in := _drop_in.library():
        drop_in.towline_accel_start_recording()
    _thread.start_new_thread(_sample, (threading.main_thread().ident or 0,))


def _products() -> Iterator[tuple[tuple[str, str, str], _Row]]:
    drop_in = _drop_in.library()
    for line in text(drop_in.towline_accel_records() if drop_in else b"").splitlines():
        device, obstacle, calls, seconds, code, *sides = line.split("\t")
        shape = tuple(filter(None, map(int, sides)))
        row = _Row(int(calls), float(seconds), shape, DTYPES[int(code)])
        if obstacle.startswith("starting a GPU"):  # with a figure that differs in each
            obstacle = TOO_EARLY
        reason = "it is a large product" if device else obstacle or TOO_SMALL
        yield ("numpy.matmul, @, dot", device, reason), row


def _merged() -> dict[tuple[str, str, str], _Row]:
    """The calls of a kind that differ only in their reason's wording become one row."""
    with _lock:
        rows = [*_rows.items(), *_products()]
    merged: dict[tuple[str, str, str], _Row] = {}
    for (name, device, reason), row in sorted(rows, key=lambda each: -math.prod(each[1].shape)):
        lacks_gpu = reason == TOO_EARLY and not _native.tow_device_count()
        if lacks_gpu or reason.startswith("there is no usable GPU"):
            reason = NO_GPU
        whole = merged.setdefault((name, device, reason), _Row(0, 0, row.shape, row.dtype))
        whole.calls, whole.seconds = whole.calls + row.calls, whole.seconds + row.seconds
    return merged


def _table(rows: dict[tuple[str, str, str], _Row]) -> Iterator[str]:
    lines = [("Function", "Calls", "Seconds", "Largest", "Ran on", "Why")]
    for (name, device, reason), row in sorted(rows.items(), key=lambda each: -each[1].seconds):
        largest = f"{'x'.join(map(str, row.shape))} {row.dtype}".strip() or "-"
        where = f"Towline, {device}" if device else "NumPy" if "numpy" in name else "SciPy"
        why = " ".join(reason.split())
        lines.append((name, str(row.calls), f"{row.seconds:.3f}", largest, where, why))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, "<>><<<", widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()


def _the_rest(rest: float, whole: float) -> Iterator[str]:
    yield (
        f"Not linear algebra, and not taken: {rest:.2f} s, or {rest / whole:.0%} of the run. "
        "That includes products with vectors."
    )
    with _lock:
        places = Counter[str]()
        for (file, function), lines in _places.items():
            place = f"{function} ({file}:{max(lines, key=lines.__getitem__)})"
            place = "importing modules" if file.startswith("<frozen importlib") else place
            places[place] += round(1000 * sum(lines.values()))
    for place, milliseconds in places.most_common(_PLACES_SHOWN):
        yield f"  {milliseconds / 1000:7.2f} s  {place}"
    times = os.times()
    if times.children_user + times.children_system > (times.user + times.system) / 2:
        yield "Other processes did much of the work, and their calls are not listed."
    elif rest > whole / 2:
        yield (
            "That is most of it. If it fills a matrix, a formula can do so on the GPU: see "
            'towline.evaluate, and "Move a fill loop to the GPU" in the manual.'
        )


def report(seconds: float) -> None:
    """Prints the profile of a run that took so long, and ends it."""
    _stop()
    rows = _merged()
    rest = max(seconds - sum(row.seconds for row in rows.values()), 0)
    lines = [
        f"towline.accel: the run took {seconds:.2f} s",
        *_table(rows),
        *_the_rest(rest, seconds),
    ]
    print("\n".join(lines), file=sys.stderr)
