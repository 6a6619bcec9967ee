"""The functions of `scipy.linalg` that the others rest on, in terms of Towline's operations.

Each does one matrix. SciPy itself checks the other arguments, when the call is rehearsed.
"""

import contextlib
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _native
from . import _choice
from ._attempt import (
    Array,
    require,
    require_clear_rank,
    require_finite,
    triangle,
)
from ._model import alike, room
from ._scipy_call import UNSUPPORTED, Call, by_name, plain

_ASSUMPTIONS: dict[str | None, int] = {
    **dict.fromkeys((None, "general", "gen"), _native.TOW_ASSUME_GENERAL),
    **dict.fromkeys(("symmetric", "sym"), _native.TOW_ASSUME_SYMMETRIC),
    **dict.fromkeys(("hermitian", "her"), _native.TOW_ASSUME_HERMITIAN),
    **dict.fromkeys(("positive definite", "pos"), _native.TOW_ASSUME_POSITIVE_DEFINITE),
}
_TRANSPOSES = {0: _native.TOW_NO_TRANSPOSE, 1: _native.TOW_TRANSPOSE}
_TRANSPOSES[2] = _native.TOW_CONJUGATE_TRANSPOSE


def _structure(call: Call, assume_a: str | None, lower: object) -> dict[str, int]:
    assumption = _ASSUMPTIONS[assume_a]
    if assumption != _native.TOW_ASSUME_GENERAL:
        call.check_finite()
        return {"assume_a": assumption, "triangle": triangle(lower)}
    return {}


def _require_dense(a: object, assume_a: str | None) -> None:
    """SciPy looks for triangles and bands, which cost it little. Mostly two entries settle that."""
    require(assume_a in _ASSUMPTIONS, UNSUPPORTED)
    matrix = plain(a)
    if assume_a is None and matrix.ndim == 2 and min(matrix.shape) > 2:
        for side in (matrix, matrix.T):
            rows = (side[i, : i - 1].any() for i in range(2, len(side)))
            require(side[-1, 0] or any(rows), "it is triangular or nearly so")


def _solve_and_leave_factors(
    call: Call, matrix: Array, x: Array, structure: dict[str, int]
) -> None:
    """As SciPy does under ``overwrite_a``, which rules out mixed precision."""
    factors = call.run(_native.tow_factor, matrix, precision="full", **structure)
    call.require_well_conditioned()
    call.run(_native.tow_factorization_solve, _TRANSPOSES[0], call.b, x, on=factors)
    is_cholesky = structure.get("assume_a") == _native.TOW_ASSUME_POSITIVE_DEFINITE
    pivots = None if is_cholesky else np.empty(len(matrix), np.int32)
    # From here on the original cannot follow, and need not: the answer is known.
    with contextlib.suppress(Exception):
        call.run(_native.tow_factorization_export, call.a, pivots, on=factors)


def _solve(
    call: Call,
    a: object,
    b: object,
    lower: bool = False,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    _require_dense(a, assume_a)
    call.admit(_choice.LU, a, b)
    like = call.rehearse()
    x, structure = room(like, *call.b.shape), _structure(call, assume_a, lower)
    matrix = call.a.T if transposed and not structure else call.a
    if call.model.spoilt_a() and call.a.flags.writeable:
        _solve_and_leave_factors(call, matrix, x, structure)
    else:
        call.run(_native.tow_solve, matrix, call.b, x, **structure)
        call.require_well_conditioned()
    return call.model.deliver(x, like)


def _inv(call: Call, a: object, assume_a: str | None = None, lower: bool = False) -> Array:
    _require_dense(a, assume_a)
    call.admit(_choice.INVERSE, a)
    like = call.rehearse()
    inverse, structure = room(like, *call.a.shape), _structure(call, assume_a, lower)
    call.run(_native.tow_inv, call.a, inverse, **structure)
    call.require_well_conditioned()
    return call.model.deliver(inverse, like)


def _det(call: Call, a: object) -> Any:
    call.admit(_choice.LU, a)
    value = np.empty((), call.rehearse().dtype)
    call.run(_native.tow_det, call.a.astype(value.dtype, copy=False), value)
    limits = np.finfo(call.real)
    require(limits.tiny <= abs(value) <= limits.max, "the determinant is zero or out of range")
    return value[()]


def _lu_factor(call: Call, a: object) -> tuple[Array, Array]:
    call.admit(_choice.LU, a, square=False)
    like, like_pivots = call.rehearse()
    lu, pivots = room(like, *call.a.shape), room(like_pivots, min(call.a.shape))
    call.run(_native.tow_lu_factor, call.a, lu, pivots)
    require_finite(lu.diagonal())
    return call.model.deliver(lu, like), pivots


def _lu_solve(call: Call, lu_and_piv: Any, b: object, trans: int = 0) -> Array:
    require(trans in _TRANSPOSES, UNSUPPORTED)
    call.admit(_choice.SUBSTITUTION, lu_and_piv[0], b)
    like = call.rehearse(lu_and_piv=(call.model.a, np.arange(len(call.model.a), dtype=np.intc)))
    x, pivots = room(like, *call.b.shape), plain(lu_and_piv[1])
    call.run(_native.tow_lu_solve, _TRANSPOSES[trans], call.a, pivots, call.b, x)
    return call.model.deliver(x, like)


def _factor(call: Call, like: Array, lower: bool) -> Array:
    call.check_finite()
    factor = room(like, *call.a.shape)
    call.run(_native.tow_cholesky, call.a, factor, triangle=triangle(lower))
    require_finite(factor.diagonal())  # which anything else would reach
    if like.all():  # SciPy has left the other triangle as it was
        below = np.tri(len(factor), k=-1, dtype=bool)
        np.copyto(factor, call.a, where=below.T if lower else below)
    return call.model.deliver(factor, like)


def _cholesky(call: Call, a: object, lower: bool = False) -> Array:
    call.admit(_choice.CHOLESKY, a)
    return _factor(call, call.rehearse(), lower)


def _cho_factor(call: Call, a: object, lower: bool = False) -> tuple[Array, Any]:
    call.admit(_choice.CHOLESKY, a)
    like, flag = call.rehearse()
    return _factor(call, like, lower), flag


def _cho_solve(call: Call, c_and_lower: Any, b: object) -> Array:
    factor, lower = c_and_lower
    call.admit(_choice.SUBSTITUTION, factor, b)
    like = call.rehearse(c_and_lower=(call.model.a, lower))
    call.check_finite()
    x = room(like, *call.b.shape)
    call.run(_native.tow_cholesky_solve, call.a, call.b, x, triangle=triangle(lower))
    return call.model.deliver(x, like)


def _solve_triangular(
    call: Call,
    a: object,
    b: object,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    number = {"N": 0, "T": 1, "C": 2}.get(trans, trans)
    require(number in _TRANSPOSES, UNSUPPORTED)
    call.admit(_choice.SUBSTITUTION, a, b)
    like = call.rehearse()
    call.check_finite()
    x, flags = room(like, *call.b.shape), _native.TOW_UNIT_DIAGONAL if unit_diagonal else 0
    arguments = _TRANSPOSES[number], call.a, call.b, x
    call.run(_native.tow_solve_triangular, *arguments, triangle=triangle(lower), flags=flags)
    return call.model.deliver(x, like)


def _qr(call: Call, a: object, mode: str = "full", pivoting: bool = False) -> tuple[Any, ...]:
    require(not pivoting and mode != "raw", UNSUPPORTED)
    call.admit(_choice.QR, a, square=False)
    like = call.rehearse()
    m, n = call.a.shape
    inner = min(m, n) if mode == "economic" else m
    q, r = None if mode == "r" else room(like[0], m, inner), room(like[-1], inner, n)
    call.run(_native.tow_qr, call.a, q, r)
    require_finite(r)
    return tuple(map(call.model.deliver, (r,) if q is None else (q, r), like))


def _eigh(
    call: Call,
    a: object,
    b: object = None,
    lower: bool = True,
    eigvals_only: bool = False,
    type: int = 1,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
) -> Any:
    require(type == 1, UNSUPPORTED)
    # The vectors of a part of the spectrum cost LAPACK little.
    is_whole = subset_by_index is None and subset_by_value is None
    call.admit(_choice.EIGH if is_whole and not eigvals_only else _choice.EIGVALSH, a, b)
    n, wanted, changes = len(call.a), slice(None), {}
    if subset_by_index is not None:
        first, last = map(operator.index, subset_by_index)
        require(isinstance(subset_by_index, tuple | list) and 0 <= first <= last < n, UNSUPPORTED)
        wanted, changes = slice(first, last + 1), {"subset_by_index": (0, 0)}
    like = call.rehearse(**changes)
    call.check_finite()
    values = np.empty(n, call.real)
    if eigvals_only:
        call.run(_native.tow_eigvalsh, call.a, call.b, values, triangle=triangle(lower))
    else:
        vectors = np.empty((n, n), call.a.dtype, "F") if not is_whole else room(like[1], n, n)
        call.run(_native.tow_eigh, call.a, call.b, values, vectors, triangle=triangle(lower))
    if subset_by_value is not None:
        wanted = slice(*np.searchsorted(values, subset_by_value, "right"))
    if eigvals_only:
        return values[wanted]
    if is_whole:
        return values, call.model.deliver(vectors, like[1])
    return values[wanted], vectors[:, wanted].copy("F")


def _eig(
    call: Call,
    a: object,
    b: object = None,
    left: bool = False,
    right: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    require(b is None and not left and not homogeneous_eigvals, UNSUPPORTED)
    call.admit(_choice.EIG if right else _choice.EIGVALS, a)
    like = call.rehearse()
    n, dtype = len(call.a), np.promote_types(call.a.dtype, np.complex64)
    values = np.empty(n, dtype)
    if not right:
        call.run(_native.tow_eigvals, call.a, values)
        return values
    vectors = room(like[1], n, n, dtype=dtype)
    call.run(_native.tow_eig, call.a, values, vectors)
    is_real = like[1].dtype.kind == "f" and not values.imag.any()
    return values, vectors.real.copy("K") if is_real else vectors


def _svd(call: Call, a: object, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    given = plain(a)
    most = max(given.shape, default=0) ** 2 if full_matrices else given.size
    require(not compute_uv or most < 2**31, "SciPy may refuse vectors of this size")
    call.admit(_choice.SVD if compute_uv else _choice.SVDVALS, a, square=False)
    like = call.rehearse()
    (m, n), k = call.a.shape, min(call.a.shape)
    values = np.empty(k, call.real)
    if not compute_uv:
        call.run(_native.tow_svd, call.a, None, values, None)
        return values
    u, vh = room(like[0], m, m if full_matrices else k), room(like[2], n if full_matrices else k, n)
    call.run(_native.tow_svd, call.a, u, values, vh)
    return u, values, vh


def _lstsq(call: Call, a: object, b: object, cond: float | None = None) -> tuple[Any, ...]:
    require(cond is None or 0 < cond < 1, UNSUPPORTED)
    call.admit(_choice.SVDVALS, a, b, square=False)
    like, like_residuals, like_rank, like_values = call.rehearse(cond=None)
    require(like_values is not None, UNSUPPORTED)
    n, sides = call.a.shape[1], call.b.reshape(len(call.b), -1)
    x, residuals = room(like, n, sides.shape[1]), np.empty(sides.shape[1], call.real)
    cutoff = np.array(np.finfo(call.real).eps if cond is None else cond, float)
    rank, values = np.empty((), np.int32), np.empty(min(call.a.shape), call.real)
    call.run(_native.tow_lstsq, call.a, sides, cutoff, x, residuals, rank, values)
    require_finite(x, residuals)
    require_clear_rank(values, cutoff)
    if like_residuals.size and rank < n:
        like_residuals = call.rehearse(a=np.zeros_like(call.model.a), cond=None)[1]
        residuals[...] = np.nan
    columns = call.b.shape[1:]
    return (
        call.model.deliver(x.reshape(n, *columns), like),
        alike(residuals.reshape(columns), like_residuals)
        if like_residuals.size
        else like_residuals,
        alike(rank, like_rank),
        values,
    )


# Each function's taker, and the place of the argument whose size shows a large call.
TAKERS: dict[str, tuple[Callable[..., Any] | None, int]] = {
    name: (partial(by_name, taker), place)
    for name, taker, place in (
        ("solve", _solve, 0),
        ("inv", _inv, 0),
        ("det", _det, 0),
        ("lu_factor", _lu_factor, 0),
        ("lu_solve", _lu_solve, 1),
        ("cholesky", _cholesky, 0),
        ("cho_factor", _cho_factor, 0),
        ("cho_solve", _cho_solve, 1),
        ("solve_triangular", _solve_triangular, 1),
        ("qr", _qr, 0),
        ("eigh", _eigh, 0),
        ("eig", _eig, 0),
        ("svd", _svd, 0),
        ("lstsq", _lstsq, 0),
    )
}
