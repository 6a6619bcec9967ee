"""inv, det, slogdet and cholesky as NumPy has them, and SciPy's solves with triangles."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arrays import on_host, operand
from ._assumptions import Structure, assumed, letting_nan_pass
from ._errors import LinAlgError
from ._factorization import SlogdetResult, triangle_of
from ._linalg import Request, attempt, unwrapped
from ._norms import require_finite
from ._operands import FLOATING, Result, as_type, common_type
from ._options import TRANSPOSES, options, plain_options
from ._stacks import align
from ._system import Device
from ._views import Operand, stream_of

Trans: TypeAlias = Literal[0, 1, 2, "N", "T", "C"]


def inv(
    a: object,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: Structure = None,
    lower: bool = False,
    device: str | Device | None = None,
) -> Any:
    """The inverse of a square matrix, or of each of a stack, as `numpy.linalg.inv`.

    It makes the checks of `solve`: a singular matrix, a NaN or an infinity raises `LinAlgError`,
    and a matrix that is singular to working precision draws an `AccuracyWarning`. The other
    arguments are SciPy's, and mean what they do in `solve`, but ``a`` is never overwritten.
    """
    is_bare = assume_a is None and check_finite
    # A small inverse takes microseconds, so a matrix that needs nothing goes straight to the glue.
    if is_bare and device is None and type(a) is np.ndarray and a.dtype in FLOATING:
        shape = a.shape
        if len(shape) == 2 and shape[0] == shape[1]:
            inverse = np.empty(shape, a.dtype)
            attempt(_native.tow_inv, a, inverse, plain_options())
            return inverse
    request = Request("inv", device, a, square=True)
    inverse = request.output(request.rows, request.rows)
    if is_bare:
        request.run(_native.tow_inv, request.a, inverse)
        return inverse
    known = assumed("inv", assume_a, lower)
    run = partial(request.run, _native.tow_inv, request.a, inverse, **known)
    if check_finite:
        run()
    else:
        letting_nan_pass(run)
    return inverse


def det(
    a: object,
    overwrite_a: bool = False,
    check_finite: bool = False,
    *,
    device: str | Device | None = None,
) -> Any:
    """The determinant of a square matrix, or of each of a stack, as `numpy.linalg.det`.

    A singular matrix gives 0. Use `slogdet` where the determinant may leave the type's range. With
    ``check_finite``, which is SciPy's default, a NaN or an infinity raises `ValueError`. ``a`` is
    never overwritten.
    """
    request = Request("det", device, a, square=True)
    if check_finite:
        require_finite("det: a", request.a)
    value = request.output()
    request.run(_native.tow_det, request.a, value)
    return unwrapped(value)


def slogdet(a: object, *, device: str | Device | None = None) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude, as `numpy.linalg.slogdet`.

    A singular matrix gives 0 and minus infinity.
    """
    request = Request("slogdet", device, a, square=True)
    sign, logabsdet = request.output(), request.output(dtype=request.real)
    request.run(_native.tow_slogdet, request.a, sign, logabsdet)
    return SlogdetResult(unwrapped(sign), unwrapped(logabsdet))


def cholesky(a: object, /, *, upper: bool = False, device: str | Device | None = None) -> Any:
    """``L`` with ``a = L @ L.conj().T``, or if ``upper`` its adjoint, as `numpy.linalg.cholesky`.

    Only the triangle that the factor takes is read. Raises `LinAlgError` unless the matrix, or
    each of the stack, is positive definite.
    """
    request = Request("cholesky", device, a, square=True)
    factor = request.output(request.rows, request.rows)
    request.run(_native.tow_cholesky, request.a, factor, triangle=triangle_of(not upper))
    return factor


def cho_factor(
    a: object,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    device: str | Device | None = None,
) -> tuple[Any, bool]:
    """The pair ``(c, lower)`` that `cho_solve` takes, as `scipy.linalg.cho_factor`.

    ``c`` is `cholesky`'s factor in that triangle, where ``a`` is, with zeros in the other. ``a`` is
    never overwritten. ``check_finite`` looks at all of it. To keep the factor of a host array on a
    GPU, use `factor` with ``assume_a="pos"``.
    """
    request = Request("cho_factor", device, a, square=True)
    if check_finite:
        require_finite("cho_factor: a", request.a)
    factor = request.output(request.rows, request.rows)
    request.run(_native.tow_cholesky, request.a, factor, triangle=triangle_of(lower))
    return factor, lower


def cho_solve(
    c_and_lower: Sequence[Any],
    b: object,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    device: str | Device | None = None,
) -> Any:
    """Solves with the pair from `cho_factor` or from SciPy, as `scipy.linalg.cho_solve`.

    Only the factor's own triangle is read, and ``b`` is never overwritten. Stacks, device arrays
    and checks are as in `solve`; without ``check_finite`` only a zero on the diagonal is refused.
    """
    call = "cho_solve"
    c, lower = c_and_lower
    halves = np.asarray(lower, bool)  # SciPy gives one for each matrix of a stack
    if halves.any() and not halves.all():
        raise ValueError(f"{call}: the factors of a stack must all be in the same triangle")
    factor, sides = operand(f"{call}: c", c), operand(f"{call}: b", b)
    dtype = common_type(call, c=factor, b=sides)
    sides, shape = align(factor.shape, sides)
    result = Result(call, None, shape, dtype, sides, factor)
    settings = options(
        call,
        stream_of(factor, sides),
        device,
        check="full" if check_finite else "none",
        triangle=triangle_of(bool(halves.any())),
    )
    factor, sides = as_type(factor, dtype), as_type(sides, dtype)
    _native.tow_cholesky_solve(None, factor, sides, result.target, settings)
    return result.finish()


def letter_of(call: str, trans: Trans) -> Literal["N", "T", "C"]:
    """One of SciPy's spellings of a transposition."""
    letters: tuple[Literal["N", "T", "C"], ...] = ("N", "T", "C")
    for number, letter in enumerate(letters):
        if trans in (number, letter):
            return letter
    raise ValueError(f"{call}: trans must be one of 0, 1, 2, 'N', 'T', 'C', not {trans!r}")


def _require_full_diagonal(a: Operand) -> None:
    """SciPy looks for a zero even where it makes no other check."""
    if isinstance(a, np.ndarray):
        diagonal = a.diagonal(0, -2, -1)
    else:
        strides = (*a.strides[:-2], sum(a.strides[-2:]))
        diagonal = on_host(a._replace(shape=a.shape[:-1], strides=strides))
    if not diagonal.all():
        column = np.argwhere(diagonal == 0)[0, -1]
        raise LinAlgError(f"solve_triangular: a is singular: the pivot in column {column} is zero")


def solve_triangular(
    a: object,
    b: object,
    trans: Trans = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    device: str | Device | None = None,
) -> Any:
    """Solves with one triangle of ``a``, as `scipy.linalg.solve_triangular`.

    The other triangle is not read, and ``b`` is never overwritten. A zero on the diagonal raises
    `LinAlgError`. Stacks and device arrays are taken as in `solve`.
    """
    call = "solve_triangular"
    transpose = TRANSPOSES[letter_of(call, trans)]
    matrix, sides = operand(f"{call}: a", a), operand(f"{call}: b", b)
    dtype = common_type(call, a=matrix, b=sides)
    sides, shape = align(matrix.shape, sides)
    result = Result(call, None, shape, dtype, sides, matrix)
    square = len(matrix.shape) >= 2 and matrix.shape[-1] == matrix.shape[-2]
    if square and not (check_finite or unit_diagonal or 0 in shape):
        _require_full_diagonal(matrix)
    settings = options(
        call,
        stream_of(matrix, sides),
        device,
        check="full" if check_finite else "none",
        triangle=triangle_of(lower),
        flags=_native.TOW_UNIT_DIAGONAL if unit_diagonal else 0,
    )
    matrix, sides = as_type(matrix, dtype), as_type(sides, dtype)
    _native.tow_solve_triangular(None, transpose, matrix, sides, result.target, settings)
    return result.finish()
