"""Memory that NumPy cannot describe: other libraries' device arrays, borrowed without a copy."""

import math
import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

CODES: dict[np.dtype[Any], int] = {
    np.dtype(np.float32): _native.TOW_FLOAT32,
    np.dtype(np.float64): _native.TOW_FLOAT64,
    np.dtype(np.complex64): _native.TOW_COMPLEX64,
    np.dtype(np.complex128): _native.TOW_COMPLEX128,
    np.dtype(np.int32): _native.TOW_INT32,
    np.dtype(np.int64): _native.TOW_INT64,
}
DTYPES = {code: dtype for dtype, code in CODES.items()}

DLPACK_CPU = 1
DLPACK_CUDA = 2
_DLPACK_MANAGED = 13

ANY_STREAM = 0
_LEGACY_STREAM = 1


class View(NamedTuple):
    """A tow_array. The fields up to ``device`` are those that the glue describes, in its order."""

    address: int
    code: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    memory: int
    flags: int
    device: int
    """The GPU's index, or -1."""
    stream: int | None = None
    """Where work on the array may still be queued; None if nowhere."""
    owner: object = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.code]


Operand: TypeAlias = NDArray[Any] | View


def stream_of(*operands: Operand) -> int:
    """The stream that a call on these arrays must wait for."""
    found = None
    for each in operands:
        if type(each) is View and each.stream is not None:
            if found not in (None, each.stream):
                return ANY_STREAM
            found = each.stream
    return _LEGACY_STREAM if found is None else found


def code_of(what: str, dtype: np.dtype[Any]) -> int:
    """The library's number for an element type."""
    if dtype not in CODES:
        raise _unsupported(what, dtype)
    return CODES[dtype]


def _unsupported(what: str, dtype: object) -> TypeError:
    return TypeError(f"{what} has type {dtype}, but must be one of {', '.join(map(str, CODES))}")


def materialize(what: str, array: Any, *, output: bool) -> Any:
    """Applies the conjugation or negation that PyTorch has only noted, which no protocol tells."""
    is_tensor: bool = isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))
    if not is_tensor:
        return array
    if array.requires_grad:
        raise TypeError(f"{what} requires a gradient, which Towline would lose; use its detach()")
    if output and (array.is_conj() or array.is_neg()):
        raise ValueError(f"{what} is a lazily conjugated or negated view, which cannot be written")
    return array.resolve_conj().resolve_neg()


def foreign_view(what: str, array: Any) -> View | None:
    """Borrows another library's GPU array. None means that it is no such array."""
    if hasattr(array, "__dlpack_device__"):
        if array.__dlpack_device__()[0] not in (DLPACK_CUDA, _DLPACK_MANAGED):
            return None
        try:
            return _from_dlpack(what, array)
        except BufferError:
            # PyTorch refuses a tensor that is not on its current GPU.
            if not hasattr(array, "__cuda_array_interface__"):
                raise
    interface = getattr(array, "__cuda_array_interface__", None)
    return None if interface is None else _from_interface(what, interface, array)


def _from_dlpack(what: str, array: Any) -> View:
    # The producer makes the stream that we name wait for its own.
    try:
        capsule = array.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=_LEGACY_STREAM)
    view = View(*_native.describe_dlpack(capsule), _LEGACY_STREAM, capsule)
    if view.code not in DTYPES:
        raise _unsupported(what, getattr(array, "dtype", "unknown"))
    return view


def _from_interface(what: str, interface: dict[str, Any], owner: object) -> View:
    if interface.get("mask") is not None:
        raise ValueError(f"{what} is masked, which is not supported")
    dtype = np.dtype(interface["typestr"])
    shape = tuple(interface["shape"])
    address, read_only = interface["data"]
    # An empty array need have no address, and is then taken to be on the first GPU.
    device = _native.tow_memory_kind(address)[1] if address else 0
    return View(
        address or 0,
        code_of(what, dtype),
        shape,
        tuple(interface.get("strides") or row_major_strides(shape, dtype)),
        _native.TOW_MEMORY_AUTO,
        _native.TOW_ARRAY_READ_ONLY if read_only else 0,
        device,
        # Before version 3 the producer could not name its stream.
        interface.get("stream") if interface.get("version", 0) >= 3 else ANY_STREAM,
        owner,
    )


def row_major_strides(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    """The strides of a contiguous array, in bytes."""
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
