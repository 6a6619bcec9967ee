"""Linear systems: solve and factor."""

from functools import partial
from typing import Any, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import device_of, operand
from ._assumptions import SYMMETRIES, Structure, Symmetry, assumed, letting_nan_pass
from ._factorization import Factorization, Host, Watching
from ._linalg import rearranged
from ._operands import FLOATING, Result, as_type, common_type
from ._operator import Operator
from ._options import Check, Method, Precision, Progress, options
from ._stacks import align, status_array
from ._stored import LOWER, LU, UPPER
from ._system import Device
from ._views import stream_of


class _Solving(Watching, total=False):
    precision: Precision
    method: Method
    device: str | Device | None


@overload
def solve(
    a: Host,
    b: Host,
    lower: bool = ...,
    overwrite_a: bool = ...,
    overwrite_b: bool = ...,
    check_finite: bool = ...,
    assume_a: Structure = ...,
    transposed: bool = ...,
    *,
    out: NDArray[Any] | None = ...,
    **keywords: Unpack[_Solving],
) -> NDArray[Any]: ...
@overload
def solve(
    a: object,
    b: object,
    lower: bool = ...,
    overwrite_a: bool = ...,
    overwrite_b: bool = ...,
    check_finite: bool = ...,
    assume_a: Structure = ...,
    transposed: bool = ...,
    *,
    out: object = ...,
    **keywords: Unpack[_Solving],
) -> Any: ...
def solve(
    a: object,
    b: object,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Structure = "general",
    transposed: bool = False,
    *,
    out: object = None,
    precision: Precision = "auto",
    tolerance: float | None = None,
    method: Method = "auto",
    check: Check = "full",
    status: object = None,
    progress: Progress = None,
    device: str | Device | None = None,
) -> Any:
    """Solves ``a @ x = b``, with `numpy.linalg.solve`'s shapes and types, and SciPy's keywords.

    Parameters
    ----------
    a : (..., n, n) array or Operator
        The matrix. An operator is filled straight into the memory where it is factored.
    b : (n,) or (..., n, k) array
        Each is a NumPy array of any layout, anything that NumPy makes one of, or a device array.
        Leading axes make stacks of systems, and broadcast.
    lower : bool
        Whether the lower triangle of a symmetric, Hermitian or positive definite ``a`` is read, or
        the upper one.
    overwrite_a : bool
        Allows the call to work in ``a``, whose contents are then unspecified.
    overwrite_b : bool
        Has no effect. To write the solution over ``b``, give it as ``out``.
    check_finite : bool
        Without it a NaN or an infinity passes through, unless there is an ``out``. Finite arrays
        get every check either way; ``check`` turns those off.
    assume_a : str, optional
        "general" or None; "symmetric", "hermitian" or "positive definite", or their first three
        letters; "upper triangular", "lower triangular", "diagonal", "tridiagonal" or "banded".
        Only the entries that such a matrix needs are read. A band is solved as a general matrix.
    transposed : bool
        Solves ``a.T @ x = b``, with no conjugation.
    out : array, optional
        Receives the solution, and has its shape and type. It may be ``b``.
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
    if not check_finite and out is None:
        rest: Any = {"precision": precision, "tolerance": tolerance, "method": method}
        rest |= {"status": status, "progress": progress, "device": device}
        # A second try needs a as it was.
        again = partial(solve, a, b, lower, False, False, True, assume_a, transposed, **rest)
        return letting_nan_pass(again, check)
    general = assume_a == "general" and tolerance is None and method == "auto" and not transposed
    # A small solve takes microseconds, so arrays that need nothing go straight to the glue.
    if type(a) is np.ndarray and type(b) is np.ndarray and out is None and status is None:
        dtype = a.dtype
        if general and dtype == b.dtype and dtype in FLOATING and a.ndim == 2:
            x = np.empty(b.shape, dtype)
            settings = options("solve", 0, device, progress, check, precision, overwrite_a)
            _native.tow_solve(None, a, b, x, settings)
            return x

    known = assumed("solve", assume_a, lower, transposed)
    known |= {"tolerance": tolerance, "method": method}
    if isinstance(a, Operator):
        if transposed:
            raise NotImplementedError(
                'solve: an Operator is not transposed here; use factor(a).solve(b, "T")'
            )
        sides = operand("solve: b", b)
        dtype = a._type_beside("solve", sides)
        result = Result("solve", out, sides.shape, dtype, sides)
        codes = status_array("solve", status)
        stream = stream_of(sides, result.target, *codes)
        settings = options(
            "solve", stream, device, progress, check, precision, False, *codes, **known
        )
        _native.tow_operator_solve(None, a._handle, as_type(sides, dtype), result.target, settings)
        return result.finish()

    matrix, sides = operand("solve: a", a), operand("solve: b", b)
    if transposed and len(matrix.shape) >= 2:
        matrix = rearranged(matrix, -1, -2)
    dtype = common_type("solve", a=matrix, b=sides)
    sides, shape = align(matrix.shape, sides)
    result = Result("solve", out, shape, dtype, sides, matrix)
    codes = status_array("solve", status)
    stream = stream_of(matrix, sides, result.target, *codes)
    settings = options(
        "solve", stream, device, progress, check, precision, overwrite_a, *codes, **known
    )
    _native.tow_solve(None, as_type(matrix, dtype), as_type(sides, dtype), result.target, settings)
    return result.finish()


def factor(
    a: object,
    *,
    assume_a: Symmetry | None = "general",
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

    The arguments, errors and warnings are those of `solve`, but ``assume_a`` names no band or
    triangle. With ``overwrite_a`` the factorization may work in ``a``: it keeps ``a`` alive, and
    ``a`` must not be changed until it is closed. It keeps an operator alive too, and its
    ``tolerance`` is that of its solves.
    """
    known = assumed("factor", assume_a, lower)
    known |= {"tolerance": tolerance, "method": method}
    if assume_a is not None and assume_a not in SYMMETRIES:
        raise NotImplementedError(f"factor: assume_a={assume_a!r} is not supported; use solve")
    kind = LU
    if known["assume_a"] == _native.TOW_ASSUME_POSITIVE_DEFINITE:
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
            **known,
        )
        handle = _native.tow_operator_factor(None, a._handle, settings)
        return Factorization._owning(
            handle, a.shape, None, checked=check != "none", kind=kind, needed=a
        )

    matrix = operand("factor: a", a)
    dtype = common_type("factor", a=matrix)
    stream = stream_of(matrix, *codes)
    settings = options(
        "factor", stream, device, progress, check, precision, overwrite_a, *codes, **known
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
