"""Linear systems: solve, factor and Factorization."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import copy_into, on_host, operand
from ._operands import FLOATING, Result, as_type, common_type
from ._options import Check, Precision, Progress, choose, listener, options
from ._stacks import align, status_array
from ._system import Device
from ._views import stream_of

_Host: TypeAlias = NDArray[Any] | Sequence[Any]
_Structure: TypeAlias = Literal["general", "gen"]
_Transpose: TypeAlias = Literal["N", "T", "C"]

_TRANSPOSES = {
    "N": _native.TOW_NO_TRANSPOSE,
    "T": _native.TOW_TRANSPOSE,
    "C": _native.TOW_CONJUGATE_TRANSPOSE,
}
_SCIPY_STRUCTURES = (
    *("symmetric", "sym", "hermitian", "her", "positive definite", "pos"),
    *("diagonal", "tridiagonal", "banded", "upper triangular", "lower triangular"),
)


class _Watching(TypedDict, total=False):
    check: Check
    status: object
    progress: Progress


class _Solving(_Watching, total=False):
    assume_a: _Structure
    overwrite_a: bool
    precision: Precision
    device: str | Device | None


class SlogdetResult(NamedTuple):
    """The determinant as ``sign * exp(logabsdet)``: NumPy scalars, or for a stack arrays."""

    sign: Any
    logabsdet: Any


def _require_general(call: str, assume_a: str) -> None:
    if assume_a in _SCIPY_STRUCTURES:
        raise NotImplementedError(
            f"{call}: assume_a={assume_a!r} is not supported; "
            "give the whole matrix with assume_a='general'"
        )
    if assume_a not in ("general", "gen"):
        raise ValueError(f"{call}: assume_a must be 'general' or 'gen', not {assume_a!r}")


@overload
def solve(
    a: _Host, b: _Host, *, out: NDArray[Any] | None = ..., **keywords: Unpack[_Solving]
) -> NDArray[Any]: ...
@overload
def solve(a: object, b: object, *, out: object = ..., **keywords: Unpack[_Solving]) -> Any: ...
def solve(
    a: object,
    b: object,
    *,
    assume_a: _Structure = "general",
    out: object = None,
    overwrite_a: bool = False,
    precision: Precision = "auto",
    check: Check = "full",
    status: object = None,
    progress: Progress = None,
    device: str | Device | None = None,
) -> Any:
    """Solves ``a @ x = b``, with the shapes and types of `numpy.linalg.solve`.

    Parameters
    ----------
    a : (..., n, n) array
    b : (n,) or (..., n, k) array
        Each is a NumPy array of any layout, anything that NumPy makes one of, or a device array.
        Leading axes make stacks of systems, and broadcast.
    assume_a : "general" or "gen"
    out : array, optional
        Receives the solution, and has its shape and type. It may be ``b``.
    overwrite_a : bool
        Allows the call to work in ``a``, whose contents are then unspecified.
    precision : "auto", "full" or "mixed"
        "mixed" factors in single precision and refines. All three are as accurate.
    check : "full" or "none"
        "none" skips the checks for non-finite values, conditioning and accuracy.
    status : int32 array of the stack's shape, optional
        Receives each system's code: 0, a positive warning or a negative error. A system that fails
        then raises nothing, and its solution is NaN.
    progress : True or callable, optional
        Draws a bar, or calls the function with the fraction done. If that raises, the call stops.
    device : str or Device, optional
        "auto", "cpu", "cuda" or "cuda:1". The default is the context's. Only "auto" falls back.

    Returns
    -------
    ``out`` if given; else a `DeviceArray` if ``a`` or ``b`` is on a GPU; else a NumPy array.

    Raises
    ------
    LinAlgError
        If ``a`` is singular, or the solution overflows.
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
    if assume_a != "general":
        _require_general("solve", assume_a)

    # A small solve takes microseconds, so arrays that need nothing go straight to the glue.
    if type(a) is np.ndarray and type(b) is np.ndarray and out is None and status is None:
        dtype = a.dtype
        if dtype == b.dtype and dtype in FLOATING and a.ndim == 2:
            x = np.empty(b.shape, dtype)
            settings = options("solve", 0, device, progress, check, precision, overwrite_a)
            _native.tow_solve(None, a, b, x, settings)
            return x

    matrix, sides = operand("solve: a", a), operand("solve: b", b)
    dtype = common_type("solve", a=matrix, b=sides)
    sides, shape = align(matrix.shape, sides)
    result = Result("solve", out, shape, dtype, sides, matrix)
    codes = status_array("solve", status)
    stream = stream_of(matrix, sides, result.target, *codes)
    settings = options("solve", stream, device, progress, check, precision, overwrite_a, *codes)
    _native.tow_solve(None, as_type(matrix, dtype), as_type(sides, dtype), result.target, settings)
    return result.finish()


class Factorization:
    """The LU factors of a matrix or a stack, from `factor`, kept on the device that made them.

    Many threads may use one at once. It is released by `close`, at the end of a ``with`` block, or
    on collection.
    """

    __module__ = "towline"

    _dtype: np.dtype[Any]
    _shape: tuple[int, ...]
    # The handle, and the matrix that it may have borrowed. A running call holds the pair, so that
    # closing from another thread cannot free the matrix under it.
    _held: tuple[object, object] | None = None

    def __init__(self) -> None:
        raise TypeError("a Factorization is made by towline.factor")

    def _open(self, call: str) -> tuple[object, object]:
        held = self._held
        if held is None:
            raise ValueError(f"{call}: the factorization is closed")
        return held

    @overload
    def solve(
        self,
        b: _Host,
        trans: _Transpose = ...,
        *,
        out: NDArray[Any] | None = ...,
        **keywords: Unpack[_Watching],
    ) -> NDArray[Any]: ...
    @overload
    def solve(
        self,
        b: object,
        trans: _Transpose = ...,
        *,
        out: object = ...,
        **keywords: Unpack[_Watching],
    ) -> Any: ...
    def solve(
        self,
        b: object,
        trans: _Transpose = "N",
        *,
        out: object = None,
        check: Check = "full",
        status: object = None,
        progress: Progress = None,
    ) -> Any:
        """Solves with ``a`` ("N"), its transpose ("T") or its conjugate transpose ("C").

        The solution has the precision of the factors, is complex if they or ``b`` are, and is where
        ``b`` is. The other arguments are those of `towline.solve`. A warning from `factor` is
        repeated.
        """
        handle, _borrowed = self._open("solve")
        transpose = choose("solve", "trans", trans, _TRANSPOSES)
        sides = operand("solve: b", b)
        is_complex = common_type("solve", b=sides).kind == "c"
        dtype = np.promote_types(self._dtype, np.complex64 if is_complex else np.float32)
        sides, shape = align(self._shape, sides)
        result = Result("solve", out, shape, dtype, sides)
        sides = as_type(sides, dtype)
        codes = status_array("solve", status)
        if dtype == self._dtype:
            stream = stream_of(sides, result.target, *codes)
            settings = options("solve", stream, None, progress, check, "auto", False, *codes)
            _native.tow_factorization_solve(handle, transpose, sides, result.target, settings)
            return result.finish()

        # Real factors take the parts of a complex b in turn, and the outputs are written last.
        host, x = on_host(sides), np.empty(shape, dtype)
        halves = [[np.empty(each.shape, np.int32) for each in codes] for _ in range(2)]
        for half, (given, found) in enumerate([(host.real, x.real), (host.imag, x.imag)]):
            watch = _half(listener("solve", progress), half)
            settings = options("solve", 0, None, watch, check, "auto", False, *halves[half])
            _native.tow_factorization_solve(handle, transpose, given, found, settings)
        for each, real, imaginary in zip(codes, *halves, strict=True):
            copy_into(each, np.where((imaginary < 0) | (real == 0), imaginary, real))
        return result.finish(x)

    def rcond(self) -> Any:
        """Estimates the reciprocal of the condition number in the 1-norm.

        It is a float, or for a stack an array.
        """
        handle, _borrowed = self._open("rcond")
        rcond = np.empty(self._shape[:-2], np.float64)
        _native.tow_factorization_rcond(handle, rcond, options("rcond"))
        return rcond if rcond.ndim else float(rcond)

    def slogdet(self) -> SlogdetResult:
        """The determinant's sign and the logarithm of its magnitude, as `numpy.linalg.slogdet`."""
        handle, _borrowed = self._open("slogdet")
        sign = np.empty(self._shape[:-2], self._dtype)
        logabsdet = np.empty(sign.shape, sign.real.dtype)
        _native.tow_factorization_slogdet(handle, sign, logabsdet, options("slogdet"))
        return SlogdetResult(sign[()], logabsdet[()])

    def close(self) -> None:
        """Frees the factors, once running calls have finished. Closing again does nothing."""
        # Released by name: a traceback may still hold the handle. Popping is atomic.
        held = vars(self).pop("_held", None)
        if held is not None:
            _native.tow_factorization_release(held[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _half(listen: Callable[[float], object] | None, half: int) -> Progress:
    """Reports a call as the first or the second half of the work."""
    return None if listen is None else lambda fraction: listen((half + fraction) / 2)


def factor(
    a: object,
    *,
    assume_a: _Structure = "general",
    overwrite_a: bool = False,
    precision: Precision = "full",
    check: Check = "full",
    status: object = None,
    progress: Progress = None,
    device: str | Device | None = None,
) -> Factorization:
    """Factors a square matrix, or each of a stack, to solve with it many times.

    The arguments, errors and warnings are those of `solve`. With ``overwrite_a`` the factorization
    may work in ``a``: it keeps ``a`` alive, and ``a`` must not be changed until it is closed.
    """
    _require_general("factor", assume_a)
    matrix = operand("factor: a", a)
    dtype = common_type("factor", a=matrix)
    codes = status_array("factor", status)
    stream = stream_of(matrix, *codes)
    settings = options("factor", stream, device, progress, check, precision, overwrite_a, *codes)
    matrix = as_type(matrix, dtype)
    factorization = Factorization.__new__(Factorization)
    factorization._dtype, factorization._shape = dtype, matrix.shape
    factorization._held = (
        _native.tow_factor(None, matrix, settings),
        matrix if overwrite_a else None,
    )
    return factorization
