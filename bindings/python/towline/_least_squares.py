"""What rests on a matrix's rank: lstsq, pinv and cond, as in `numpy.linalg`."""

import enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import unmasked
from ._errors import LinAlgError
from ._linalg import NORMS, DeviceChoice, Request, rearranged, unwrapped

_NORMS = {None: _native.TOW_NORM_2, **NORMS}


class _Unset(enum.Enum):
    UNSET = enum.auto()


def lstsq(
    a: object,
    b: object,
    rcond: float | None = None,
    *,
    singular_values: bool = True,
    device: DeviceChoice = None,
) -> tuple[Any, Any, Any, Any]:
    """The shortest ``x`` that minimises ``|b - a @ x|``, as `numpy.linalg.lstsq` gives it.

    Parameters
    ----------
    a : (..., m, n) array
        The matrix.
    b : (m,) or (..., m, k) array
        The right-hand sides.
    rcond : float, optional
        Singular values up to this times the largest count as zero. The default is ``max(m, n)``
        epsilons, but in single precision 40 at most. A number outside (0, 1) stands for epsilon.
    singular_values : bool
        Without them ``s`` is None, and a matrix of full rank is solved several times sooner.

    Returns
    -------
    tuple
        ``(x, residuals, rank, s)``. ``residuals`` holds each column's ``|b - a @ x|**2``. For one
        matrix it is empty unless ``m > n`` and the rank is ``n``, as in NumPy; for a stack it never
        is.
    """
    request = Request("lstsq", device, a, b=np.asarray(b) if b is None else b)
    m, n, sides = request.rows, request.columns, request.arrays["b"]
    if not sides.shape or sides.shape[-2:][0] != m:
        raise LinAlgError(f"lstsq: b has shape {sides.shape}, but a has {request.a.shape}")
    request.broadcast("b", sides.shape[:-2])
    columns = sides.shape[-2:][1:]
    if not columns:
        sides = rearranged(sides, -1, None)
    if len(sides.shape) == len(request.a.shape) - 1:  # which the library would take for vectors
        sides = rearranged(sides, None, *range(-len(sides.shape), 0))
    if rcond is not None and (rcond <= 0 or rcond >= 1):
        rcond = float(np.finfo(request.dtype).epsneg)
    cutoff = None if rcond is None else unmasked("lstsq: rcond", rcond).astype(np.float64)

    x = request.output(n, *columns)
    residuals = request.output(*columns or (1,), dtype=request.real)
    rank = np.empty(request.stack, np.intc)
    s = request.output(min(m, n), dtype=request.real) if singular_values else None
    solution = x if columns else rearranged(x, -1, None)
    request.run(_native.tow_lstsq, request.a, sides, cutoff, solution, residuals, rank, s)
    if not request.stack and (int(rank) != n or m <= n):
        residuals = request.output(0, dtype=request.real)
    return x, residuals, unwrapped(rank), s


def pinv(
    a: object,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | _Unset | None = _Unset.UNSET,
    device: DeviceChoice = None,
) -> Any:
    """The Moore-Penrose pseudo-inverse, as `numpy.linalg.pinv` gives it.

    Singular values up to ``rcond`` or ``rtol`` times the largest count as zero. With ``rtol=None``
    that is ``max(m, n)`` epsilons. The default is the same up to 40 epsilons, and at least NumPy's
    1e-15, which rounding errors alone can pass. With ``hermitian`` only the lower triangle is read.
    """
    request = Request("pinv", device, a, square=hermitian)
    length, epsilon = max(request.rows, request.columns), float(np.finfo(request.real).eps)
    if not isinstance(rtol, _Unset):
        if rcond is not None:
            raise ValueError("pinv: give rcond or rtol, but not both")
        rcond = length * epsilon if rtol is None else rtol
    elif rcond is None:
        rcond = max(1e-15, min(length, 40) * epsilon)
    cutoff = np.asarray(np.maximum(unmasked("pinv: rcond", rcond).astype(np.float64), 0))
    request.broadcast("rcond", cutoff.shape)
    inverse = request.output(request.columns, request.rows)
    assume_a = _native.TOW_ASSUME_HERMITIAN if hermitian else _native.TOW_ASSUME_GENERAL
    request.run(_native.tow_pinv, request.a, cutoff, inverse, assume_a=assume_a)
    return inverse


def cond(x: object, p: float | str | None = None, *, device: DeviceChoice = None) -> Any:
    """The condition number, as `numpy.linalg.cond` gives it: infinite for a singular matrix.

    ``p`` is None or 2 for the ratio of singular values, or 1, inf, "fro", "nuc", -1, -2 or -inf.
    For a cheap estimate, see `Factorization.rcond`.
    """
    if p not in _NORMS:
        raise ValueError(f"cond: p must be one of {', '.join(map(repr, _NORMS))}, not {p!r}")
    request = Request("cond", device, x, square=p not in (None, 2, -2))
    if request.rows == 0 or request.columns == 0:
        raise LinAlgError("cond: an empty matrix has no condition number")
    result = request.output(dtype=request.real)
    request.run(_native.tow_cond, request.a, _NORMS[p], result)
    return unwrapped(result)
