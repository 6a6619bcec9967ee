"""inv, det, slogdet and cholesky as NumPy has them, and solve_triangular as SciPy has it."""

from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arrays import on_host, operand
from ._errors import LinAlgError
from ._factorization import SlogdetResult, triangle_of
from ._linalg import Request, unwrapped
from ._operands import Result, as_type, common_type
from ._options import TRANSPOSES, options
from ._stacks import align
from ._system import Device
from ._views import Operand, stream_of

Trans: TypeAlias = Literal[0, 1, 2, "N", "T", "C"]


def inv(a: object, *, device: str | Device | None = None) -> Any:
    """The inverse of a square matrix, or of each of a stack, as `numpy.linalg.inv`.

    It makes the checks of `solve`: a singular matrix, a NaN or an infinity raises `LinAlgError`,
    and a matrix that is singular to working precision draws an `AccuracyWarning`.
    """
    request = Request("inv", device, a, square=True)
    inverse = request.output(request.rows, request.rows)
    request.run(_native.tow_inv, request.a, inverse)
    return inverse


def det(a: object, *, device: str | Device | None = None) -> Any:
    """The determinant of a square matrix, or of each of a stack, as `numpy.linalg.det`.

    A singular matrix gives 0. Use `slogdet` where the determinant may leave the type's range.
    """
    request = Request("det", device, a, square=True)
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
