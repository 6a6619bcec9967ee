"""Products of matrices."""

import numbers
from collections.abc import Callable
from typing import Any, Final, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import DeviceArray, copy_into, device_of, empty, on_host, operand
from ._linalg import unwrapped
from ._operands import FLOATING, Result, allocate, as_type, target_of
from ._operator import Operator, transposed
from ._options import TRANSPOSES, Progress, choose, options
from ._system import Device
from ._views import Operand, stream_of

_Transpose: TypeAlias = Literal["N", "T", "C"]
_Number: TypeAlias = complex | np.number[Any]

_AS_IT_IS: Final = "N"
_ONE: Final = 1
_ZERO: Final = 0
_EXACT_IN_FLOAT64 = 2**53
_ARRAYS = (np.ndarray, DeviceArray)
# NumPy is slow to look its names up.
_NUMPYS: Final = np.ndarray
_blank = np.empty


def _shape_of(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the product of arrays whose transposes have been applied."""
    if not a or not b:
        raise ValueError(f"matmul: {'b' if a else 'a'} is a scalar; multiply by it with * or alpha")
    if a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"matmul: shapes {a} and {b} do not match in their inner length")
    try:
        stack = a[:-2] if a[:-2] == b[:-2] else np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise ValueError(f"matmul: the stacks of shapes {a} and {b} do not broadcast") from None
    return (*stack, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _turned(shape: tuple[int, ...], trans: str) -> tuple[int, ...]:
    return shape if trans == "N" else (*shape[:-2], *shape[-2:][::-1])


def _type_of(a: Operand, b: Operand, alpha: _Number, beta: _Number) -> np.dtype[Any]:
    for name, number in ("alpha", alpha), ("beta", beta):
        if not isinstance(number, numbers.Complex):
            raise TypeError(f"matmul: {name} must be a number, not {number!r}")
    for name, each in ("a", a), ("b", b):
        if each.dtype.kind not in "biu" and each.dtype.char not in "efdFD":
            raise TypeError(
                f"matmul: {name} has type {each.dtype}; "
                "convert it to float32, float64, complex64 or complex128"
            )
    dtype = np.promote_types(a.dtype, b.dtype)
    # Like Python's numbers in NumPy, these choose the kind of the result but not its precision.
    for number in alpha, beta:
        if not isinstance(number, numbers.Integral):
            dtype = np.result_type(dtype, 1.0 if isinstance(number, numbers.Real) else 1j)
    return dtype


def _largest(array: NDArray[Any]) -> int:
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))


def _of_integers(
    a: NDArray[Any],
    b: NDArray[Any],
    dtype: np.dtype[Any],
    multiply: Callable[[NDArray[Any], NDArray[Any]], Any],
) -> NDArray[Any]:
    """NumPy's answer, which wraps around: in float64 wherever no sum can round there."""
    if a.shape[-1] * _largest(a) * _largest(b) > _EXACT_IN_FLOAT64:
        return np.asarray(a @ b)  # a program may have made np.matmul this function
    exact = multiply(a.astype(np.float64), b.astype(np.float64))
    return np.asarray(exact).astype(np.int64).astype(dtype, copy=False)


def _deliver(values: NDArray[Any], out: object, *inputs: Operand) -> Any:
    """Puts a result that is on the host where the caller expects it."""
    if out is None:
        gpu = device_of(*inputs)
        if not gpu:
            return unwrapped(values)
        out = empty(values.shape, values.dtype, memory="device", device=gpu)
    target = operand("matmul: out", out, output=True)
    if isinstance(target, np.ndarray):
        np.copyto(target, values)
    else:
        copy_into(target, values.astype(target.dtype, copy=False))
    return out


def _oriented(what: str, array: object, trans: str, conjugated: bool) -> object:
    """op(array), or its conjugate."""
    if trans == "N" and not conjugated:
        return array
    given = operand(what, array)
    if conjugated != (trans == "C"):
        given = on_host(given).conj()
    return given if trans == "N" else transposed(given)


def _with_operator(
    a: object,
    b: object,
    out: object,
    trans_a: _Transpose,
    trans_b: _Transpose,
    device: str | Device | None,
    progress: Progress,
) -> Any:
    if isinstance(a, Operator):
        return a._multiply(
            _oriented("matmul: b", b, trans_b, False), trans_a, out, device, progress
        )
    assert isinstance(b, Operator)
    # The library has no conjugate without a transpose, so that goes to the array and the result.
    left = _oriented("matmul: a", a, trans_a, trans_b == "C")
    flipped: _Transpose = "T" if trans_b == "N" else "N"
    if trans_b != "C":
        return b._multiply(left, flipped, out, device, progress, turned=True)
    product = b._multiply(left, flipped, None, device, progress, turned=True)
    return _deliver(np.conj(product), out, operand("matmul: a", a))


def matmul(
    a: object,
    b: object,
    /,
    out: object = None,
    *,
    alpha: _Number = _ONE,
    beta: _Number = _ZERO,
    trans_a: _Transpose = _AS_IT_IS,
    trans_b: _Transpose = _AS_IT_IS,
    device: str | Device | None = None,
    progress: Progress = None,
) -> Any:
    """``alpha * op(a) @ op(b) + beta * out``, with the shapes and types of `numpy.matmul`.

    Parameters
    ----------
    a, b : array
        Host or device arrays of any layout and size. A vector is a row on the left and a column on
        the right. Leading axes make stacks, and broadcast. Integers give NumPy's exact answer:
        NumPy itself computes it if a sum could pass 2**53. One of the two may be an `Operator`,
        beside a vector or a matrix.
    out : array, optional
        Receives the result, and may overlap ``a`` or ``b``. It has the result's shape, and a type
        that the result can be cast to within its kind.
    alpha : number
        With 0, ``a`` and ``b`` do not matter, even if they hold NaN.
    beta : number
        With 0, the old ``out`` does not matter, even if it holds NaN.
    trans_a, trans_b : "N", "T" or "C"
        Takes each matrix as it is, its transpose or its conjugate transpose.
    device : str or Device, optional
        As in `solve`.
    progress : True or callable, optional
        As in `solve`. A call that is stopped may have written part of ``out``.

    Returns
    -------
    array
        ``out`` if given; else a `DeviceArray` if ``a`` or ``b`` is on a GPU; else a NumPy array, or
        a scalar for two vectors.

    Raises
    ------
    ValueError
        For shapes that do not match, or a ``beta`` without ``out``.
    TypeError
        For an element type that cannot be multiplied, or cast to that of ``out``.
    """
    # A small product takes microseconds, so matrices that need nothing go straight to the glue.
    if (
        out is None
        and device is None
        and progress is None
        and trans_a is trans_b is _AS_IT_IS
        and alpha is _ONE
        and beta is _ZERO
    ):
        if type(a) is type(b) is _NUMPYS:
            c = _native.multiply_if_tiny(a, b, _blank)
            if c is not None:
                return c
        if type(a) is type(b) and type(a) in _ARRAYS and (c := _of_like_stacks(a, b)) is not None:
            return c
    return _product(a, b, out, alpha, beta, trans_a, trans_b, device, progress)


def _of_like_stacks(a: object, b: object) -> Any:
    """The product, or None if the arrays need broadcasting or another type."""
    left, right = operand("matmul: a", a), operand("matmul: b", b)
    dtype, first, second = left.dtype, left.shape, right.shape
    is_alike = len(first) == len(second) > 1 and first[:-2] == second[:-2]
    if not (is_alike and first[-1] == second[-2] and dtype is right.dtype and dtype in FLOATING):
        return None
    c = allocate((*first[:-1], second[-1]), dtype, device_of(left, right))
    chosen = options("matmul", stream_of(left, right))
    _native.tow_matmul(None, 0, 0, None, left, right, None, target_of(c), chosen)
    return c


def _product(
    a: object,
    b: object,
    out: object,
    alpha: _Number,
    beta: _Number,
    trans_a: _Transpose,
    trans_b: _Transpose,
    device: str | Device | None,
    progress: Progress,
) -> Any:
    on_a = choose("matmul", "trans_a", trans_a, TRANSPOSES)
    on_b = choose("matmul", "trans_b", trans_b, TRANSPOSES)
    if isinstance(a, Operator) or isinstance(b, Operator):
        if alpha == 1 and beta == 0:
            return _with_operator(a, b, out, trans_a, trans_b, device, progress)
        if beta != 0 and out is None:
            raise ValueError("matmul: beta scales out, so it needs one")
        product = operand("matmul", _with_operator(a, b, None, trans_a, trans_b, device, progress))
        scaled = alpha * on_host(product)
        if beta != 0:
            scaled = scaled + beta * on_host(operand("matmul: out", out, output=True))
        return _deliver(scaled, out, product)

    left, right = operand("matmul: a", a), operand("matmul: b", b)
    is_plain = type(alpha) is int and type(beta) is int and left.dtype == right.dtype
    dtype = (
        left.dtype if is_plain and left.dtype in FLOATING else _type_of(left, right, alpha, beta)
    )
    shape = _shape_of(_turned(left.shape, trans_a), _turned(right.shape, trans_b))
    given = None if out is None else operand("matmul: out", out, output=True)
    if given is None:
        if beta != 0:
            raise ValueError("matmul: beta scales out, so it needs one")
    elif given.shape != shape:
        raise ValueError(f"matmul: out has shape {given.shape}, but must have {shape}")
    elif not np.can_cast(dtype, given.dtype, "same_kind"):
        raise TypeError(f"matmul: out has type {given.dtype}, which cannot take {dtype}")

    if dtype in FLOATING and (given is None or given.dtype == dtype):
        result = Result("matmul", out, shape, dtype, left, right)
        chosen = options("matmul", stream_of(left, right, result.target), device, progress)
        left, right = as_type(left, dtype), as_type(right, dtype)
        scale = None if alpha == 1 else np.array(complex(alpha))
        keep = None if beta == 0 else np.array(complex(beta))
        _native.tow_matmul(None, on_a, on_b, scale, left, right, keep, result.target, chosen)
        return result.finish() if out is not None else unwrapped(result.finish())

    # Another type, of the result or of out, takes a step on the host.
    settings: dict[str, Any] = {"device": device, "progress": progress}
    if dtype.kind in "biu":
        x, y = (
            np.swapaxes(on_host(each), -1, -2) if on and len(each.shape) > 1 else on_host(each)
            for each, on in ((left, on_a), (right, on_b))
        )
        values = _of_integers(x, y, dtype, lambda p, q: matmul(p, q, **settings))
        values = values if alpha == 1 else np.multiply(values, int(alpha.real))
    else:
        working = np.promote_types(dtype, np.float32)
        values = np.empty(shape, working)
        inputs = as_type(left, working), as_type(right, working)
        matmul(*inputs, values, alpha=alpha, trans_a=trans_a, trans_b=trans_b, **settings)
        values = values.astype(dtype, copy=False)
    if given is not None and beta != 0:
        values = values + np.multiply(on_host(given), np.asarray(beta).item())
    return _deliver(np.asarray(values), out, left, right)
