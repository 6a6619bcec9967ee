"""lu_factor and lu_solve, with SciPy's signatures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import device_of, on_host, operand
from ._errors import LinAlgError, called_as, status_of
from ._factorization import Factorization
from ._factors import Trans, letter_of
from ._operands import allocate, as_type, common_type, target_of
from ._options import TRANSPOSES, Check, options
from ._stacks import align
from ._system import Device
from ._views import Operand, stream_of

_LARGEST_TINY = 16
_LARGEST_STACKED = 256
_INT32 = np.dtype(np.int32)


def _blank_pair(shape: tuple[int, ...], dtype: np.dtype[Any], gpu: str | None) -> tuple[Any, Any]:
    """Room for ``lu`` and ``piv``. One matrix lies by columns, as SciPy's does."""
    lu = allocate(shape, dtype, gpu, "F" if len(shape) == 2 else "C")
    return lu, allocate((*shape[:-2], min(shape[-2:], default=0)), _INT32, gpu)


def _exported(factors: Factorization) -> tuple[Any, Any]:
    pair = _blank_pair(factors._shape, factors._dtype, factors._gpu)
    handle, _borrowed = factors._open("lu_factor")
    lu, piv = (operand("lu_factor", each) for each in pair)
    _native.tow_factorization_export(handle, lu, piv, options("lu_factor", stream_of(lu)))
    return pair


class _Pair(Sequence[Any]):
    """SciPy's ``(lu, piv)``, whose factors stay on their device until either is asked for."""

    def __init__(self, factors: Factorization) -> None:
        self.held: Factorization | tuple[Any, Any] = factors

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: Any) -> Any:
        # From here on the arrays are the factors, so that a change to them counts.
        self.held = pair = self._arrays()
        return pair[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._arrays(),)

    def __repr__(self) -> str:
        held = self.held
        if isinstance(held, tuple):
            return repr(held)
        return f"<(lu, piv) of shape {held._shape} and type {held._dtype}, not yet unpacked>"

    def _arrays(self) -> tuple[Any, Any]:
        held = self.held
        return held if isinstance(held, tuple) else _exported(held)


def _is_worth_keeping(shape: tuple[int, ...], may_cross_bus: bool) -> bool:
    """Whether that may save more than unpacking the factors later would cost."""
    if len(shape) == 2:
        return shape[0] > _LARGEST_TINY
    return may_cross_bus or shape[-1] > _LARGEST_STACKED


def lu_factor(
    a: object,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    device: str | Device | None = None,
) -> Sequence[Any]:
    """LU with partial pivoting of a matrix of any shape or a stack, as `scipy.linalg.lu_factor`.

    Pass the result to `lu_solve`, and the factors never leave the device that made them. Unpacking
    or indexing it gives SciPy's ``lu`` and ``piv``, where ``a`` is, and frees the device's copy.
    For a tiny matrix, and mostly for a stack of small ones, it is that pair from the start.

    A zero pivot draws an `AccuracyWarning`, as does what would draw one from `factor`. ``a`` is
    never overwritten.
    """
    matrix = operand("lu_factor: a", a)
    dtype, gpu, shape = common_type("lu_factor", a=matrix), device_of(matrix), matrix.shape
    check: Check = "full" if check_finite else "none"
    matrix = as_type(matrix, dtype)
    flags = _native.TOW_PRIVATE_JUDGE_FACTORS
    is_square = len(shape) >= 2 and shape[-1] == shape[-2]
    if is_square and _is_worth_keeping(shape, gpu is None and device not in (None, "cpu")):
        settings = options("lu_factor", stream_of(matrix), device, None, check, "full")
        try:
            with called_as("lu_factor"):
                handle = _native.tow_factor(None, matrix, settings)
            return _Pair(Factorization._owning(handle, shape, gpu, checked=check_finite))
        except LinAlgError as error:
            if status_of(error) != _native.TOW_ERROR_SINGULAR:
                raise
        flags = 0
    lu, piv = _blank_pair(shape, dtype, gpu)
    settings = options("lu_factor", stream_of(matrix), device, None, check, flags=flags)
    _native.tow_lu_factor(None, matrix, target_of(lu), target_of(piv), settings)
    return lu, piv


def _as_pivots(piv: Operand) -> Operand:
    if piv.dtype in (np.int32, np.int64):
        return piv
    if piv.dtype.kind not in "iu" and 0 not in piv.shape:
        raise TypeError(f"lu_solve: piv has type {piv.dtype}, but must hold integers")
    return on_host(piv).astype(np.int64)


def lu_solve(
    lu_and_piv: Sequence[Any],
    b: object,
    trans: Trans = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    device: str | Device | None = None,
) -> Any:
    """Solves with the factors from `lu_factor` or from SciPy, as `scipy.linalg.lu_solve`.

    A pair of arrays is checked anew in each call. The solution is where
    ``b`` is, and ``b`` is never overwritten. Where SciPy would divide by a zero pivot, this raises
    `LinAlgError`.
    """
    letter = letter_of("lu_solve", trans)
    check: Check = "full" if check_finite else "none"
    sides = operand("lu_solve: b", b)
    held = lu_and_piv.held if isinstance(lu_and_piv, _Pair) else lu_and_piv
    if isinstance(held, Factorization):
        if np.finfo(common_type("lu_solve", b=sides)).bits <= np.finfo(held._dtype).bits:
            with called_as("lu_solve"):
                return held.solve(b, letter, check=check)
        held = _exported(held)  # SciPy widens single-precision factors for such a b
    lu, piv = held
    matrix = operand("lu_solve: lu", lu)
    dtype = common_type("lu_solve", lu=matrix, b=sides)
    pivots = _as_pivots(operand("lu_solve: piv", piv))
    sides, shape = align(matrix.shape, sides)
    x = allocate(shape, dtype, device_of(sides))
    settings = options("lu_solve", stream_of(matrix, pivots, sides), device, None, check)
    arrays = as_type(matrix, dtype), pivots, as_type(sides, dtype), target_of(x)
    _native.tow_lu_solve(None, TRANSPOSES[letter], *arrays, settings)
    return x
