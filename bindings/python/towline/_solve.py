"""Linear systems: solve and factor."""

from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import device_of, operand
from ._factorization import Factorization, Host, Watching, triangle_of
from ._operands import FLOATING, Result, as_type, common_type
from ._operator import Operator
from ._options import Check, Method, Precision, Progress, choose, options
from ._stacks import align, status_array
from ._stored import LOWER, LU, UPPER
from ._system import Device
from ._views import stream_of

_Structure: TypeAlias = Literal[
    "general", "gen", "symmetric", "sym", "hermitian", "her", "positive definite", "pos"
]

_ASSUMPTIONS = {
    **dict.fromkeys(("general", "gen"), _native.TOW_ASSUME_GENERAL),
    **dict.fromkeys(("symmetric", "sym"), _native.TOW_ASSUME_SYMMETRIC),
    **dict.fromkeys(("hermitian", "her"), _native.TOW_ASSUME_HERMITIAN),
    **dict.fromkeys(("positive definite", "pos"), _native.TOW_ASSUME_POSITIVE_DEFINITE),
}
_SPARSE_STRUCTURES = ("diagonal", "tridiagonal", "banded", "upper triangular", "lower triangular")


class _Solving(Watching, total=False):
    assume_a: _Structure
    lower: bool
    overwrite_a: bool
    precision: Precision
    method: Method
    device: str | Device | None


class _Assumed(TypedDict):
    assume_a: int
    triangle: int
    tolerance: float | None
    method: Method


def _assumed(
    call: str, assume_a: str, lower: bool, tolerance: float | None, method: Method
) -> _Assumed:
    if assume_a in _SPARSE_STRUCTURES:
        cure = "use solve_triangular" if "triangular" in assume_a else "use 'general'"
        raise NotImplementedError(f"{call}: assume_a={assume_a!r} is not supported; {cure}")
    assumption = choose(call, "assume_a", assume_a, _ASSUMPTIONS)
    return {
        "assume_a": assumption,
        "triangle": triangle_of(lower),
        "tolerance": tolerance,
        "method": method,
    }


@overload
def solve(
    a: Host, b: Host, *, out: NDArray[Any] | None = ..., **keywords: Unpack[_Solving]
) -> NDArray[Any]: ...
@overload
def solve(a: object, b: object, *, out: object = ..., **keywords: Unpack[_Solving]) -> Any: ...
def solve(
    a: object,
    b: object,
    *,
    assume_a: _Structure = "general",
    lower: bool = False,
    out: object = None,
    overwrite_a: bool = False,
    precision: Precision = "auto",
    tolerance: float | None = None,
    method: Method = "auto",
    check: Check = "full",
    status: object = None,
    progress: Progress = None,
    device: str | Device | None = None,
) -> Any:
    """Solves ``a @ x = b``, with the shapes and types of `numpy.linalg.solve`.

    Parameters
    ----------
    a : (..., n, n) array or Operator
        The matrix. An operator is filled straight into the memory where it is factored.
    b : (n,) or (..., n, k) array
        Each is a NumPy array of any layout, anything that NumPy makes one of, or a device array.
        Leading axes make stacks of systems, and broadcast.
    assume_a : "general", "symmetric", "hermitian" or "positive definite"
        Or their first three letters. With any but the first, only one triangle of ``a`` is read.
    lower : bool
        Whether that is the lower triangle or the upper one.
    out : array, optional
        Receives the solution, and has its shape and type. It may be ``b``.
    overwrite_a : bool
        Allows the call to work in ``a``, whose contents are then unspecified.
    precision : "auto", "full" or "mixed"
        "mixed" factors in single precision and refines. All three are as accurate.
    tolerance : float, optional
        For an operator: each column has ``|b - a x| / |b|`` at most this, or the call warns. It
        lets a large operator be compressed.
    method : "auto", "dense" or "compressed"
        Whether an operator is filled whole or compressed. "auto" takes the quicker.
    check : "full", "sampled" or "none"
        "none" skips the checks for non-finite values, conditioning and accuracy. "sampled" lets a
        compressed solve leave most entries unasked, and estimate its residual from random rows.
    status : int32 array of the stack's shape, optional
        Receives each system's code: 0, a positive warning or a negative error. A system that fails
        then raises nothing, and its solution is NaN.
    progress : True or callable, optional
        Draws a bar, or calls the function with the fraction done. If that raises, the call stops.
    device : str or Device, optional
        "auto", "cpu", "cuda" or "cuda:1". The default is the context's. Only "auto" falls back.

    Returns
    -------
    array
        ``out`` if given; else a `DeviceArray` if ``a`` or ``b`` is on a GPU; else a NumPy array.

    Raises
    ------
    LinAlgError
        If ``a`` is singular or wrongly taken as positive definite, or the solution overflows.
    ValueError
        For a wrong shape, a NaN or an infinity.
    TypeError
        For an element type that cannot be solved in.
    DeviceError
        If the device that was asked for cannot be used.

    Warns
    -----
    AccuracyWarning
        If ``a`` is singular to working precision, or the residual may be large.
    """
    general = assume_a == "general" and tolerance is None and method == "auto"
    # A small solve takes microseconds, so arrays that need nothing go straight to the glue.
    if type(a) is np.ndarray and type(b) is np.ndarray and out is None and status is None:
        dtype = a.dtype
        if general and dtype == b.dtype and dtype in FLOATING and a.ndim == 2:
            x = np.empty(b.shape, dtype)
            settings = options("solve", 0, device, progress, check, precision, overwrite_a)
            _native.tow_solve(None, a, b, x, settings)
            return x

    assumed = _assumed("solve", assume_a, lower, tolerance, method)
    if isinstance(a, Operator):
        sides = operand("solve: b", b)
        dtype = a._type_beside("solve", sides)
        result = Result("solve", out, sides.shape, dtype, sides)
        codes = status_array("solve", status)
        stream = stream_of(sides, result.target, *codes)
        settings = options(
            "solve", stream, device, progress, check, precision, False, *codes, **assumed
        )
        _native.tow_operator_solve(None, a._handle, as_type(sides, dtype), result.target, settings)
        return result.finish()

    matrix, sides = operand("solve: a", a), operand("solve: b", b)
    dtype = common_type("solve", a=matrix, b=sides)
    sides, shape = align(matrix.shape, sides)
    result = Result("solve", out, shape, dtype, sides, matrix)
    codes = status_array("solve", status)
    stream = stream_of(matrix, sides, result.target, *codes)
    settings = options(
        "solve", stream, device, progress, check, precision, overwrite_a, *codes, **assumed
    )
    _native.tow_solve(None, as_type(matrix, dtype), as_type(sides, dtype), result.target, settings)
    return result.finish()


def factor(
    a: object,
    *,
    assume_a: _Structure = "general",
    lower: bool = False,
    overwrite_a: bool = False,
    precision: Precision = "full",
    tolerance: float | None = None,
    method: Method = "auto",
    check: Check = "full",
    status: object = None,
    progress: Progress = None,
    device: str | Device | None = None,
) -> Factorization:
    """Factors a square matrix or `Operator`, or each of a stack, to solve with it many times.

    The arguments, errors and warnings are those of `solve`. With ``overwrite_a`` the factorization
    may work in ``a``: it keeps ``a`` alive, and ``a`` must not be changed until it is closed.
    It keeps an operator alive too, and its ``tolerance`` is that of its solves.
    """
    assumed = _assumed("factor", assume_a, lower, tolerance, method)
    kind = LU
    if assumed["assume_a"] == _native.TOW_ASSUME_POSITIVE_DEFINITE:
        kind = LOWER if lower else UPPER
    codes = status_array("factor", status)
    if isinstance(a, Operator):
        settings = options(
            "factor",
            stream_of(*codes),
            device,
            progress,
            check,
            precision,
            False,
            *codes,
            **assumed,
        )
        handle = _native.tow_operator_factor(None, a._handle, settings)
        return Factorization._owning(
            handle, a.shape, None, checked=check != "none", kind=kind, needed=a
        )

    matrix = operand("factor: a", a)
    dtype = common_type("factor", a=matrix)
    stream = stream_of(matrix, *codes)
    settings = options(
        "factor", stream, device, progress, check, precision, overwrite_a, *codes, **assumed
    )
    gpu, matrix = device_of(matrix), as_type(matrix, dtype)
    handle = _native.tow_factor(None, matrix, settings)
    return Factorization._owning(
        handle,
        matrix.shape,
        gpu,
        checked=check != "none",
        kind=kind,
        needed=matrix if overwrite_a else None,
    )
