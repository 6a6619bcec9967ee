"""Puts the gates in place, and takes them away."""

import inspect
import math
import sys
import threading
from functools import partial, update_wrapper
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _drop_in, _numpy, _profile, _scipy
from ._choice import least_entries
from ._gate import Function, gate, switch
from ._imports import Watch

# They look up routines, or fill a matrix.
_NOT_ALGEBRA = ("scipy.linalg.blas", "scipy.linalg.lapack", "scipy.linalg._special_matrices")

_lock = threading.RLock()
_watch: Watch | None = None
# A module's names, one of them, what it held, and what it holds now.
_replaced: list[tuple[dict[str, Any], str, object, object]] = []


def _replace(names: dict[str, Any], name: str, new: object) -> None:
    _replaced.append((names, name, names[name], new))
    names[name] = new


def _hook_numpy() -> None:
    """NumPy's functions stay, and call the gates in place of their compiled loops.

    So they still check, convert and wrap, and other libraries still know them by their identity.
    """
    home = inspect.unwrap(np.linalg.solve).__globals__
    loops = vars(home["_umath_linalg"]) if "_umath_linalg" in home else {}
    if not loops.keys() >= set(_numpy.FORMING_Q):
        return  # a later NumPy may be made otherwise, and the program must still run
    gates = {
        loop: gate(
            f"numpy.linalg.{name}", loops[loop], taker and partial(_numpy.as_loop, taker), home
        )
        for loop, (name, taker) in _numpy.TAKERS.items()
        if loop in loops
    }
    gates |= {loop: _numpy.forming_q(gates[loop]) for loop in _numpy.FORMING_Q}
    _replace(home, "_umath_linalg", SimpleNamespace(**loops | gates))


def _hook_scipy() -> None:
    package = sys.modules["scipy.linalg"]
    gates: dict[int, Function] = {}
    for name in package.__all__ if _profile.is_on() else _scipy.TAKERS:
        original = getattr(package, name)
        if inspect.isfunction(original) and original.__module__ not in _NOT_ALGEBRA:
            taker, place = _scipy.TAKERS.get(name, (None, 0))
            made = gate(f"scipy.linalg.{name}", original, taker, original.__globals__, place)
            gates[id(original)] = update_wrapper(made, original)
    # SciPy's functions call one another, and a notebook may have imported some by name.
    for module_name, module in list(sys.modules.items()):
        if module is not None and module_name.startswith(("scipy.linalg", "__main__")):
            for name, value in list(vars(module).items()):
                if id(value) in gates:
                    _replace(vars(module), name, gates[id(value)])


def install() -> None:
    """For this process alone."""
    global _watch
    with _lock:
        if _watch is None:
            _hook_numpy()
            _drop_in.take_products()
            switch[0] = least_entries()
            _watch = Watch("scipy.linalg", _hook_scipy)


def uninstall() -> None:
    """It leaves a name that someone else has changed since."""
    global _watch
    with _lock:
        if _watch is not None:
            _watch.cancel()
            _watch, switch[0] = None, math.inf
            _drop_in.leave_products()
            while _replaced:
                names, name, old, new = _replaced.pop()
                if names.get(name) is new:
                    names[name] = old
