"""Norms and ranks, with the arguments and results of `numpy.linalg`."""

import math
import operator
from numbers import Real
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import device_of, on_host, operand, unmasked
from ._layouts import Axes, distinct_axes
from ._linalg import NORMS, DeviceChoice, Request, attempt, reordered, unwrapped
from ._operands import REAL_TYPES, allocate, as_type, common_type
from ._options import options, plain_options
from ._views import Operand, stream_of


def _measured(
    call: str, x: Operand, axes: tuple[int, ...], keepdims: bool, device: object, ord: float
) -> Any:
    """A vector's norms over these axes if ``ord`` is a float, and else a matrix's."""
    whole, gpu = x.shape, device_of(x)
    dtype = x.dtype if x.dtype in REAL_TYPES else common_type(call, x=x)
    x = as_type(x, dtype)
    order = (*(axis for axis in range(len(whole)) if axis not in axes), *axes)
    x = reordered(x, order)
    kept = x.shape[: len(whole) - len(axes)]
    stack = kept
    is_vector = isinstance(ord, float)
    if isinstance(x, np.ndarray) and x.ndim >= _native.TOW_MAX_RANK:
        core, stack = x.shape[len(kept) :], (math.prod(kept),)
        x = x.reshape(stack + ((math.prod(core),) if is_vector else core))
    norms = allocate(stack, REAL_TYPES[dtype], gpu)
    function = _native.tow_vector_norm if is_vector else _native.tow_matrix_norm
    is_plain = gpu is None and device is None
    settings = plain_options() if is_plain else options(call, stream_of(x), device)
    attempt(function, x, ord, operand(call, norms), settings)
    if keepdims:
        kept = tuple(1 if axis in axes else length for axis, length in enumerate(whole))
    return unwrapped(norms if kept == stack else norms.reshape(kept))


def _for_vectors(call: str, ord: object) -> float:
    if not (ord is None or isinstance(ord, Real)):
        raise ValueError(f"{call}: ord must be a real number for vectors, not {ord!r}")
    return 2.0 if ord is None else float(ord)


def _for_matrices(call: str, ord: object) -> int:
    if ord is None:
        return _native.TOW_NORM_FROBENIUS
    if ord not in NORMS:
        words = ", ".join(map(repr, NORMS))
        raise ValueError(f"{call}: ord must be one of {words} for matrices, not {ord!r}")
    return NORMS[ord]


def norm(
    x: object,
    ord: float | str | None = None,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | None = None,
    keepdims: bool = False,
    *,
    device: DeviceChoice = None,
) -> Any:
    """`vector_norm` over one axis or `matrix_norm` over two, as `numpy.linalg.norm` chooses.

    With neither ``ord`` nor ``axis`` it is the 2-norm of all the entries.
    """
    array = operand("norm: x", x)
    rank = len(array.shape)
    if axis is None:
        axes = tuple(range(rank))
        if ord is None:
            return _measured("norm", array, axes, keepdims, device, 2.0)
    else:
        given = axis if isinstance(axis, tuple) else operator.index(axis)
        axes = distinct_axes("norm: axis", given, rank)
    if len(axes) == 1:
        return _measured("norm", array, axes, keepdims, device, _for_vectors("norm", ord))
    if len(axes) == 2:
        return _measured("norm", array, axes, keepdims, device, _for_matrices("norm", ord))
    raise ValueError(f"norm: it takes one axis or two, not {len(axes)}; see vector_norm")


def vector_norm(
    x: object,
    /,
    *,
    axis: Axes | None = None,
    keepdims: bool = False,
    ord: float = 2,
    device: DeviceChoice = None,
) -> Any:
    """``sum(abs(x)**ord)**(1/ord)`` over some axes or all, as `numpy.linalg.vector_norm`.

    An ``ord`` of inf gives the largest size, -inf the smallest, and 0 the number of entries that
    are not zero. A norm overflows or underflows only if its own value is out of range.
    """
    call = "vector_norm"
    array = operand(f"{call}: x", x)
    rank = len(array.shape)
    axes = tuple(range(rank)) if axis is None else distinct_axes(f"{call}: axis", axis, rank)
    return _measured(call, array, axes, keepdims, device, _for_vectors(call, ord))


def matrix_norm(
    x: object, /, *, keepdims: bool = False, ord: float | str = "fro", device: DeviceChoice = None
) -> Any:
    """The norm of a matrix, or of each of a stack, as `numpy.linalg.matrix_norm`.

    ``ord`` is "fro", "nuc", 1, 2, inf, -1, -2 or -inf. In "nuc", 2 and -2, which take singular
    values, a NaN or an infinity raises `LinAlgError`.
    """
    call = "matrix_norm"
    array = operand(f"{call}: x", x)
    axes = distinct_axes(f"{call}: x", (-2, -1), len(array.shape))
    return _measured(call, array, axes, keepdims, device, _for_matrices(call, ord))


def matrix_rank(
    A: object,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
    device: DeviceChoice = None,
) -> Any:
    """The number of singular values above a limit, as `numpy.linalg.matrix_rank` gives it.

    The limit is ``tol``, or ``rtol`` times the largest; either may differ from matrix to matrix of
    a stack. By default ``rtol`` is ``max(m, n)`` epsilons. With ``hermitian`` only the lower
    triangle is read.
    """
    call = "matrix_rank"
    if tol is not None and rtol is not None:
        raise ValueError(f"{call}: give tol or rtol, but not both")
    array = operand(f"{call}: a", A)
    if len(array.shape) < 2:
        return int(float(vector_norm(array, ord=0, device=device)) > 0)
    request = Request(call, device, array, square=hermitian)
    limits: dict[str, object] = {"tol": None, "rtol": None}
    for name, limit in ("tol", tol), ("rtol", rtol):
        if limit is not None:
            limits[name] = values = unmasked(f"{call}: {name}", limit).astype(np.float64)
            request.broadcast(name, values.shape)
    rank = request.output(dtype=np.int64)
    assume_a = _native.TOW_ASSUME_HERMITIAN if hermitian else _native.TOW_ASSUME_GENERAL
    request.run(_native.tow_matrix_rank, request.a, *limits.values(), rank, assume_a=assume_a)
    return unwrapped(rank)


def require_finite(what: str, array: Operand) -> None:
    """SciPy's ``check_finite``, for an operation through which a NaN would pass."""
    if math.isfinite(vector_norm(array, ord=1)):
        return
    places = np.argwhere(~np.isfinite(on_host(array)))
    if len(places):
        raise ValueError(f"{what} holds a NaN or an infinity at {tuple(places[0].tolist())}")
