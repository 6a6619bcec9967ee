"""Factors that are kept for later solves."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import copy_into, on_host, operand
from ._operands import Result, allocate, as_type, common_type
from ._options import TRANSPOSES, Check, Progress, choose, listener, options
from ._stacks import align, status_array
from ._stored import LOWER, LU, Stored, compressed_state, saved_in
from ._system import Device
from ._views import DTYPES, Operand, stream_of

Host: TypeAlias = NDArray[Any] | Sequence[Any]
_Transpose: TypeAlias = Literal["N", "T", "C"]


class Watching(TypedDict, total=False):
    """The keywords of every solve."""

    tolerance: float | None
    check: Check
    status: object
    progress: Progress


class SlogdetResult(NamedTuple):
    """The determinant as ``sign * exp(logabsdet)``: NumPy scalars, or for a stack arrays."""

    sign: Any
    logabsdet: Any


def triangle_of(lower: bool) -> int:
    """The library's number for a triangle."""
    return _native.TOW_TRIANGLE_LOWER if lower else _native.TOW_TRIANGLE_UPPER


class Factorization:
    """The factors of a matrix or a stack, from `factor`, kept on the device that made them.

    Many threads may use one at once. It is released by `close`, at the end of a ``with`` block, or
    on collection. It can be pickled, and then loads onto the device that `factor` would choose.
    """

    __module__ = "towline"

    _dtype: np.dtype[Any]
    _shape: tuple[int, ...]
    _kind: str
    _checked: bool
    _gpu: str | None  # that held the caller's matrix
    # The handle, and the matrix or operator that it needs. A running call holds the pair, so that
    # closing from another thread cannot free the matrix under it.
    _held: tuple[object, object] | None = None

    def __init__(self) -> None:
        raise TypeError("a Factorization is made by towline.factor")

    @classmethod
    def _owning(
        cls,
        handle: object,
        shape: tuple[int, ...],
        gpu: str | None,
        *,
        checked: bool,
        kind: str = LU,
        needed: object = None,
    ) -> Self:
        self = cls.__new__(cls)
        _, code, _, _ = _native.tow_factorization_describe(handle)
        self._dtype, self._shape, self._gpu = DTYPES[code], shape, gpu
        self._kind, self._checked = kind, bool(checked)
        self._held = (handle, needed)
        return self

    def _open(self, call: str) -> tuple[object, object]:
        held = self._held
        if held is None:
            raise ValueError(f"{call}: the factorization is closed")
        return held

    @overload
    def solve(
        self,
        b: Host,
        trans: _Transpose = ...,
        *,
        out: NDArray[Any] | None = ...,
        **keywords: Unpack[Watching],
    ) -> NDArray[Any]: ...
    @overload
    def solve(
        self,
        b: object,
        trans: _Transpose = ...,
        *,
        out: object = ...,
        **keywords: Unpack[Watching],
    ) -> Any: ...
    def solve(
        self,
        b: object,
        trans: _Transpose = "N",
        *,
        out: object = None,
        tolerance: float | None = None,
        check: Check = "full",
        status: object = None,
        progress: Progress = None,
    ) -> Any:
        """Solves with ``a`` ("N"), its transpose ("T") or its conjugate transpose ("C").

        The solution has the precision of the factors, is complex if they or ``b`` are, and is where
        ``b`` is. The other arguments are those of `towline.solve`. A warning from `factor` is
        repeated. Without a ``tolerance``, that of `factor` holds.
        """
        handle, _borrowed = self._open("solve")
        transpose = choose("solve", "trans", trans, TRANSPOSES)
        sides = operand("solve: b", b)
        is_complex = common_type("solve", b=sides).kind == "c"
        dtype = np.promote_types(self._dtype, np.complex64 if is_complex else np.float32)
        sides, shape = align(self._shape, sides)
        result = Result("solve", out, shape, dtype, sides)
        sides = as_type(sides, dtype)
        codes = status_array("solve", status)
        if dtype == self._dtype:
            stream = stream_of(sides, result.target, *codes)
            settings = options(
                "solve", stream, None, progress, check, "auto", False, *codes, tolerance=tolerance
            )
            _native.tow_factorization_solve(handle, transpose, sides, result.target, settings)
            return result.finish()

        # Real factors take the parts of a complex b in turn, and the outputs are written last.
        host, x = on_host(sides), np.empty(shape, dtype)
        halves = [[np.empty(each.shape, np.int32) for each in codes] for _ in range(2)]
        for half, (given, found) in enumerate([(host.real, x.real), (host.imag, x.imag)]):
            watch = _half(listener("solve", progress), half)
            settings = options(
                "solve", 0, None, watch, check, "auto", False, *halves[half], tolerance=tolerance
            )
            _native.tow_factorization_solve(handle, transpose, given, found, settings)
        for each, real, imaginary in zip(codes, *halves, strict=True):
            copy_into(each, np.where((imaginary < 0) | (real == 0), imaginary, real))
        return result.finish(x)

    @property
    def nbytes(self) -> int:
        """The memory that the factors take, on the host and on GPUs."""
        return _native.tow_factorization_describe(self._open("nbytes")[0])[3]

    def rcond(self) -> Any:
        """Estimates the reciprocal of the condition number in the 1-norm.

        It is a float, or for a stack an array.
        """
        handle, _borrowed = self._open("rcond")
        rcond = np.empty(self._shape[:-2], np.float64)
        _native.tow_factorization_rcond(handle, rcond, options("rcond"))
        return rcond if rcond.ndim else float(rcond)

    def slogdet(self) -> SlogdetResult:
        """The determinant's sign and the logarithm of its magnitude, as `numpy.linalg.slogdet`.

        Compressed factors have none, and raise `NotImplementedError`.
        """
        handle, _borrowed = self._open("slogdet")
        sign = np.empty(self._shape[:-2], self._dtype)
        logabsdet = np.empty(sign.shape, sign.real.dtype)
        _native.tow_factorization_slogdet(handle, sign, logabsdet, options("slogdet"))
        return SlogdetResult(sign[()], logabsdet[()])

    def inv(
        self, *, check: Check = "full", status: object = None, progress: Progress = None
    ) -> Any:
        """The inverse, where ``a`` was. The arguments and warnings are those of `solve`."""
        handle, _borrowed = self._open("inv")
        inverse = allocate(self._shape, self._dtype, self._gpu)
        target = operand("inv", inverse)
        codes = status_array("inv", status)
        stream = stream_of(target, *codes)
        settings = options("inv", stream, None, progress, check, "auto", False, *codes)
        _native.tow_factorization_inv(handle, target, settings)
        return inverse

    def __getstate__(self) -> dict[str, object]:
        handle, _borrowed = self._open("pickle")
        if _native.tow_factorization_describe(handle)[0] == _native.TOW_METHOD_COMPRESSED:
            saved = bytearray(_native.tow_factorization_save(handle, None, options("pickle")))
            del saved[_native.tow_factorization_save(handle, saved, options("pickle")) :]
            return compressed_state(saved)
        stored = Stored.blank(self._kind, self._dtype, self._shape, self._checked)
        codes = np.empty(self._shape[:-2], np.int32)
        settings = options("pickle", status=codes)
        _native.tow_factorization_export(handle, stored.factors, stored.pivots, settings)
        # A matrix that had no factors gets ones that fail in the same way.
        zeros = _native.TOW_ERROR_SINGULAR, _native.TOW_ERROR_NOT_POSITIVE_DEFINITE
        stored.factors[np.isin(codes, zeros)] = 0
        if (pivots := stored.pivots) is not None:
            pivots[codes < 0] = 0
        return stored.state()

    def __setstate__(self, state: object) -> None:
        if (saved := saved_in(state)) is not None:
            try:
                handle = _native.tow_factorization_load(None, saved, options("unpickle"))
            except (ValueError, NotImplementedError) as error:
                raise pickle.UnpicklingError(str(error)) from None
            order = _native.tow_factorization_describe(handle)[2]
            vars(self).update(vars(self._owning(handle, (order, order), None, checked=True)))
            return
        stored = Stored.read(state)
        codes = np.empty(stored.shape[:-2], np.int32)
        made = imported(
            stored.factors, stored.pivots, checked=stored.checked, kind=stored.kind, status=codes
        )
        vars(self).update(vars(made))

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


def imported(
    factors: Operand,
    pivots: Operand | None,
    device: str | Device | None = None,
    *,
    checked: bool,
    kind: str = LU,
    status: Operand | None = None,
) -> Factorization:
    """A factorization from a copy of factors in LAPACK's layout."""
    stream = stream_of(factors, factors if pivots is None else pivots)
    check: Check = "full" if checked else "none"
    triangle = triangle_of(kind == LOWER)
    settings = options("lu_solve", stream, device, None, check, status=status, triangle=triangle)
    handle = _native.tow_factorization_import(None, factors, pivots, settings)
    return Factorization._owning(handle, factors.shape, None, checked=checked, kind=kind)
