"""Products of many matrices: matrix_power and multi_dot, as in `numpy.linalg`."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any, SupportsIndex

import numpy as np

from . import _native
from ._arrays import device_of, on_host, operand, to_device
from ._errors import LinAlgError
from ._linalg import DeviceChoice, Request, require_matrices, unwrapped
from ._matmul import matmul
from ._operands import FLOATING, Result, as_type
from ._options import options
from ._views import Operand, stream_of

_LARGEST_EXPONENT = 2**63 - 1


def _by_products(a: Operand, n: int, device: DeviceChoice) -> Any:
    """For types and exponents that the library lacks. `matmul` keeps integers exact."""
    if n <= 1:
        values = np.empty(a.shape, a.dtype)
        values[...] = on_host(a) if n else np.eye(a.shape[-1], dtype=a.dtype)
        gpu = device_of(a)
        return to_device(values, device=gpu) if gpu else values
    power = a
    for bit in f"{n:b}"[1:]:
        power = matmul(power, power, device=device)
        if bit == "1":
            power = matmul(power, a, device=device)
    return power


def matrix_power(a: object, n: SupportsIndex, *, device: DeviceChoice = None) -> Any:
    """A power of a square matrix, or of each of a stack, as `numpy.linalg.matrix_power`.

    A negative ``n`` starts from `inv`, with its errors and warnings. Otherwise integers keep their
    type, and wrap around as NumPy's do. The result is always a new array.
    """
    call = "matrix_power"
    matrix = operand(f"{call}: a", a)
    require_matrices(call, matrix.shape, square=True)
    try:
        exponent = operator.index(n)
    except TypeError:
        raise TypeError(f"{call}: the exponent must be an integer, not {n!r}") from None
    if exponent < -_LARGEST_EXPONENT:
        return matrix_power(matrix_power(matrix, -1, device=device), -exponent, device=device)
    if exponent > _LARGEST_EXPONENT or (exponent >= 0 and matrix.dtype.char in "?bBhHiIlLqQe"):
        return _by_products(matrix, exponent, device)
    request = Request(call, device, matrix, square=True)
    power = request.output(request.rows, request.rows)
    request.run(_native.tow_matrix_power, request.a, exponent, power)
    return power


def multi_dot(arrays: Iterable[object], *, out: object = None, device: DeviceChoice = None) -> Any:
    """The product of matrices in the cheapest order, as `numpy.linalg.multi_dot`.

    The first and the last may be vectors. The partial products stay on the device that makes them.
    ``out`` has the result's shape and type. Integers are multiplied by `matmul`, from the left.
    """
    call = "multi_dot"
    chain = [operand(f"{call}: array {k}", each) for k, each in enumerate(arrays)]
    if len(chain) < 2:
        raise ValueError(f"{call}: it takes two arrays or more, not {len(chain)}")
    for k, each in enumerate(chain):
        if len(each.shape) != 2 and (len(each.shape) != 1 or 0 < k < len(chain) - 1):
            raise LinAlgError(f"{call}: array {k} has shape {each.shape}, but must be a matrix")
    dtype = reduce(np.promote_types, (each.dtype for each in chain))
    if dtype not in FLOATING:
        left = reduce(lambda a, b: matmul(a, b, device=device), chain[:-1])
        return matmul(left, chain[-1], out, device=device)
    result = Result(call, out, chain[0].shape[:-1] + chain[-1].shape[1:], dtype, *chain)
    settings = options(call, stream_of(*chain, result.target), device)
    _native.tow_multi_dot(None, [as_type(each, dtype) for each in chain], result.target, settings)
    return result.finish() if out is not None else unwrapped(result.finish())
