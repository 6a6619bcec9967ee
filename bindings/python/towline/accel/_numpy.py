"""The compiled loops behind `numpy.linalg`, in terms of Towline's operations.

NumPy has checked the arguments, and each loop's signature names the type to work in.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from . import _choice
from ._attempt import (
    SINGULAR,
    WRONG_SHAPE,
    Array,
    Attempt,
    require,
    require_clear_rank,
    require_finite,
    triangle,
)


def _admit(
    attempt: Attempt, cost: _choice.Cost, a: Array, signature: str, columns: int = 0
) -> Array:
    dtype = np.dtype(signature[0])
    require(np.can_cast(a.dtype, dtype), "its element type is not supported")
    attempt.admit(cost, a.shape, dtype, columns)
    return a.astype(dtype, copy=False)


def _room(a: Array, *core: int, dtype: Any = None) -> Array:
    return np.empty((*a.shape[:-2], *core), dtype or a.dtype)


def _local_of(function: str, name: str) -> Any:
    """A variable of the function of NumPy's that led to this loop, or None if another did."""
    frame, home = inspect.currentframe(), inspect.unwrap(np.linalg.solve).__globals__
    while frame and (frame.f_globals is home or frame.f_globals.get("__package__") == __package__):
        if frame.f_globals is home and frame.f_code.co_name == function:
            return frame.f_locals.get(name)
        frame = frame.f_back
    return None


def _require_rank_if_wanted(values: Array) -> None:
    if (cutoff := _local_of("pinv", "rcond")) is not None:
        require_clear_rank(values, cutoff)


def _solve(vector: bool, attempt: Attempt, a: Array, b: Array, signature: str) -> Array:
    core = b.shape[-1:] if vector else b.shape[-2:]
    require(core[:1] == a.shape[-1:] and len(core) == 2 - vector and b.size, WRONG_SHAPE)
    a = _admit(attempt, _choice.LU, a, signature, math.prod(core[1:]))
    x = np.empty((*np.broadcast_shapes(a.shape[:-2], b.shape[: -len(core)]), *core), a.dtype)
    # The library takes b for vectors just when its rank is below a's.
    sides = np.broadcast_to(b.astype(a.dtype, casting="same_kind", copy=False), x.shape)
    attempt.run(_native.tow_solve, a, sides, x)
    return x


def _inv(attempt: Attempt, a: Array, signature: str) -> Array:
    a = _admit(attempt, _choice.INVERSE, a, signature)
    inverse = np.empty(a.shape, a.dtype)
    attempt.run(_native.tow_inv, a, inverse)
    return inverse


def _det(attempt: Attempt, a: Array, signature: str) -> Any:
    a = _admit(attempt, _choice.LU, a, signature)
    value = _room(a)
    attempt.run(_native.tow_det, a, value)
    is_normal = np.isfinite(value) & (np.abs(value) >= np.finfo(a.dtype).tiny)
    require(is_normal.all(), "the determinant is zero or out of range")
    return value[()]


def _slogdet(attempt: Attempt, a: Array, signature: str) -> tuple[Any, Any]:
    a = _admit(attempt, _choice.LU, a, signature)
    sign, logarithm = _room(a), _room(a, dtype=float)
    attempt.run(_native.tow_slogdet, a, sign, logarithm)
    require(sign.all(), SINGULAR)
    require_finite(sign, logarithm)
    return sign[()], logarithm[()]


def _cholesky(lower: bool, attempt: Attempt, a: Array, signature: str) -> Array:
    a = _admit(attempt, _choice.CHOLESKY, a, signature)
    factor = np.empty(a.shape, a.dtype)
    attempt.run(_native.tow_cholesky, a, factor, triangle=triangle(lower))
    require_finite(factor.diagonal(0, -2, -1))  # which anything else would reach
    return factor


class _Formed(NamedTuple):
    """Goes from the first loop of `numpy.linalg.qr` to the second, in place of ``tau``."""

    q: Array


def _qr(attempt: Attempt, a: Array, signature: str) -> Array | _Formed:
    """``a`` is NumPy's own copy, which is to receive R."""
    mode = _local_of("qr", "mode")
    require(mode in ("reduced", "complete", "r", "raw"), "its mode is not supported")
    _admit(attempt, _choice.QR, a, signature)
    m, n = a.shape[-2:]
    result: Array | _Formed
    if mode in ("r", "raw"):
        r, result = np.empty_like(a), _room(a, min(m, n))
        attempt.run(_native.tow_qr_reflectors, a, r, result)
    else:
        inner = m if mode == "complete" else min(m, n)
        r, result = _room(a, inner, n), _Formed(_room(a, m, inner))
        attempt.run(_native.tow_qr, a, result.q, r)
    require_finite(r)
    a[..., : r.shape[-2], :] = r
    return result


def forming_q(loop: Callable[..., Any]) -> Callable[..., Any]:
    """The second loop of `numpy.linalg.qr`, whose work is done if the first was taken."""

    def formed(a: Array, tau: Array | _Formed, **keywords: Any) -> Any:
        return tau.q if isinstance(tau, _Formed) else loop(a, tau, **keywords)

    return formed


def _eigh(lower: bool, attempt: Attempt, a: Array, signature: str) -> tuple[Array, Array]:
    a = _admit(attempt, _choice.EIGH, a, signature)
    values, vectors = _room(a, a.shape[-1], dtype=float), np.empty(a.shape, a.dtype)
    attempt.run(_native.tow_eigh, a, None, values, vectors, triangle=triangle(lower))
    _require_rank_if_wanted(values)
    return values, vectors


def _eigvalsh(lower: bool, attempt: Attempt, a: Array, signature: str) -> Array:
    a = _admit(attempt, _choice.EIGVALSH, a, signature)
    values = _room(a, a.shape[-1], dtype=float)
    attempt.run(_native.tow_eigvalsh, a, None, values, triangle=triangle(lower))
    return values


def _eig(attempt: Attempt, a: Array, signature: str) -> tuple[Array, Array]:
    a = _admit(attempt, _choice.EIG, a, signature)
    values, vectors = _room(a, a.shape[-1], dtype=complex), np.empty(a.shape, complex)
    attempt.run(_native.tow_eig, a, values, vectors)
    return values, vectors


def _eigvals(attempt: Attempt, a: Array, signature: str) -> Array:
    a = _admit(attempt, _choice.EIGVALS, a, signature)
    values = _room(a, a.shape[-1], dtype=complex)
    attempt.run(_native.tow_eigvals, a, values)
    return values


def _svd(full: bool, attempt: Attempt, a: Array, signature: str) -> tuple[Array, Array, Array]:
    a = _admit(attempt, _choice.SVD, a, signature)
    (m, n), k = a.shape[-2:], min(a.shape[-2:])
    u, vh = _room(a, m, m if full else k), _room(a, n if full else k, n)
    values = _room(a, k, dtype=float)
    attempt.run(_native.tow_svd, a, u, values, vh)
    _require_rank_if_wanted(values)
    return u, values, vh


def _svdvals(attempt: Attempt, a: Array, signature: str) -> Array:
    a = _admit(attempt, _choice.SVDVALS, a, signature)
    values = _room(a, min(a.shape[-2:]), dtype=float)
    attempt.run(_native.tow_svd, a, None, values, None)
    return values


def _lstsq(attempt: Attempt, a: Array, b: Array, rcond: Any, signature: str) -> tuple[Any, ...]:
    require(a.ndim == 2 and np.ndim(rcond) == 0 and not math.isnan(rcond), WRONG_SHAPE)
    a = _admit(attempt, _choice.SVDVALS, a, signature, b.shape[1])
    b = b.astype(a.dtype, casting="same_kind", copy=False)
    cutoff = np.array(rcond if 0 < rcond < 1 else np.finfo(float).epsneg, float)  # as in gelsd
    x, residuals = np.empty((a.shape[1], b.shape[1]), a.dtype), np.empty(b.shape[1])
    rank, values = np.empty((), np.intc), np.empty(min(a.shape))
    attempt.run(_native.tow_lstsq, a, b, cutoff, x, residuals, rank, values)
    require_finite(x, residuals)
    require_clear_rank(values, cutoff)
    return x, residuals, rank[()], values


def as_loop(
    taker: Callable[..., Any], attempt: Attempt, *arrays: Any, signature: str, extobj: object = None
) -> Any:
    """Takes a loop's keywords. NumPy 1 passes ``extobj``, for errors that only the loop raises."""
    return taker(attempt, *arrays, signature)


FORMING_Q = ("qr_reduced", "qr_complete")
# Each loop's function and taker.
TAKERS: dict[str, tuple[str, Callable[..., Any] | None]] = {
    "solve": ("solve", partial(_solve, False)),
    "solve1": ("solve", partial(_solve, True)),
    "inv": ("inv", _inv),
    "det": ("det", _det),
    "slogdet": ("slogdet", _slogdet),
    "cholesky_lo": ("cholesky", partial(_cholesky, True)),
    "cholesky_up": ("cholesky", partial(_cholesky, False)),
    "qr_r_raw": ("qr", _qr),
    **dict.fromkeys(FORMING_Q, ("qr (Q from reflectors)", None)),
    "eigh_lo": ("eigh", partial(_eigh, True)),
    "eigh_up": ("eigh", partial(_eigh, False)),
    "eigvalsh_lo": ("eigvalsh", partial(_eigvalsh, True)),
    "eigvalsh_up": ("eigvalsh", partial(_eigvalsh, False)),
    "eig": ("eig", _eig),
    "eigvals": ("eigvals", _eigvals),
    "svd": ("svdvals", _svdvals),
    "svd_s": ("svd", partial(_svd, False)),
    "svd_f": ("svd", partial(_svd, True)),
    "lstsq": ("lstsq", _lstsq),
}
# Up to 2.0, NumPy has each of these twice, for wide and for tall matrices.
TAKERS |= {
    twin.format(side): TAKERS[twin.replace("_{}", "")]
    for twin in ("qr_r_raw_{}", "svd_{}", "svd_{}_s", "svd_{}_f", "lstsq_{}")
    for side in "mn"
}
