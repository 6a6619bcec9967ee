"""Arrays that Towline allocates, and callers' arrays as operands."""

from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, _views
from ._device_array import DeviceArray as DeviceArray
from ._errors import DeviceError, text
from ._layouts import ORDERS, Axes, Order, integers, order_of
from ._options import choose, options
from ._system import Device, device_name
from ._transfers import copy_into as copy_into
from ._transfers import on_host as on_host
from ._transfers import unmasked as unmasked
from ._views import Operand, View

Memory: TypeAlias = Literal["host", "pinned", "device", "auto"]

_MEMORIES = {
    "host": _native.TOW_MEMORY_HOST,
    "pinned": _native.TOW_MEMORY_PINNED,
    "device": _native.TOW_MEMORY_DEVICE,
    "auto": _native.TOW_MEMORY_AUTO,
}


class Computed(ABC):
    """A matrix whose entries are worked out where they are wanted."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]:
        """The element type."""

    @abstractmethod
    def _write(self, destination: Operand, device: str | Device | None) -> None: ...


def operand(what: str, array: Any, *, output: bool = False) -> Operand:
    """A caller's argument as a NumPy array or a view, of any element type, copied only if need be.

    ``what`` names it in messages, as in "solve: a".
    """
    if type(array) is np.ndarray:
        return array
    if isinstance(array, DeviceArray):
        return array._view()
    if isinstance(array, np.ndarray):
        return unmasked(what, array)
    if isinstance(array, View):
        return array
    array = _views.materialize(what, array, output=output)
    view = _views.foreign_view(what, array)
    if view is not None:
        return view
    if output:
        raise TypeError(f"{what} must be a NumPy array or a device array, not {type(array)}")
    if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
        return np.from_dlpack(array)
    return unmasked(what, array)


def device_of(*operands: Operand) -> str | None:
    """The GPU of the first of these arrays that is on one."""
    for each in operands:
        if isinstance(each, View) and each.device >= 0:
            return f"cuda:{each.device}"
    return None


def _allocate(
    call: str, shape: Axes, dtype: DTypeLike, order: Order, memory: str, device: object
) -> NDArray[Any] | DeviceArray:
    shape = integers(f"{call}: shape", shape)
    if memory == "auto":
        asked = device_name(call, device) or text(_native.tow_context_describe(None)[0])
        if asked != "cpu":
            try:
                return _allocate(call, shape, dtype, order, "device", device)
            except DeviceError:
                if asked != "auto":
                    raise
        memory = "host"
    buffer = _native.tow_allocate(
        None,
        _views.code_of(f"{call}: the array", np.dtype(dtype)),
        shape,
        choose(call, "order", order, ORDERS),
        choose(call, "memory", memory, _MEMORIES),
        options(call, device=device),
    )
    if memory == "device":
        return DeviceArray._owning(buffer)
    view = View(*_native.tow_buffer_view(buffer))
    interface = {
        "version": 3,
        "shape": view.shape,
        "strides": view.strides,
        "typestr": view.dtype.str,
        "data": (view.address, False),
    }
    # NumPy keeps this object, and with it the buffer, as the base of the array and of its views.
    return np.asarray(SimpleNamespace(__array_interface__=interface, buffer=buffer))


@overload
def empty(
    shape: Axes,
    dtype: DTypeLike = ...,
    order: Order = ...,
    memory: Literal["host", "pinned"] = ...,
    *,
    device: str | Device | None = ...,
) -> NDArray[Any]: ...
@overload
def empty(
    shape: Axes,
    dtype: DTypeLike = ...,
    order: Order = ...,
    *,
    memory: Literal["device"],
    device: str | Device | None = ...,
) -> DeviceArray: ...
@overload
def empty(
    shape: Axes,
    dtype: DTypeLike = ...,
    order: Order = ...,
    memory: Memory = ...,
    *,
    device: str | Device | None = ...,
) -> Any: ...
def empty(
    shape: Axes,
    dtype: DTypeLike = np.float64,
    order: Order = "C",
    memory: Memory = "host",
    *,
    device: str | Device | None = None,
) -> NDArray[Any] | DeviceArray:
    """Allocates an array, aligned to 256 bytes and not initialised.

    Parameters
    ----------
    shape : int or sequence of int
        The length of each axis.
    dtype : float32, float64, complex64, complex128, int32 or int64
        The element type.
    order : "C" or "F"
        By rows or by columns.
    memory : "host", "pinned", "device" or "auto"
        Host and pinned memory come as a NumPy array and need no GPU; pinned memory reaches the GPU
        without staging. Device memory comes as a `DeviceArray`. "auto" is device memory if a GPU
        can be used and has room, and else host memory.
    device : str or Device, optional
        The GPU for device memory. The default is the context's. With "cpu", "auto" memory is the
        host's, and with "cuda" it never is.
    """
    return _allocate("empty", shape, dtype, order, memory, device)


@overload
def zeros(
    shape: Axes,
    dtype: DTypeLike = ...,
    order: Order = ...,
    memory: Literal["host", "pinned"] = ...,
    *,
    device: str | Device | None = ...,
) -> NDArray[Any]: ...
@overload
def zeros(
    shape: Axes,
    dtype: DTypeLike = ...,
    order: Order = ...,
    *,
    memory: Literal["device"],
    device: str | Device | None = ...,
) -> DeviceArray: ...
@overload
def zeros(
    shape: Axes,
    dtype: DTypeLike = ...,
    order: Order = ...,
    memory: Memory = ...,
    *,
    device: str | Device | None = ...,
) -> Any: ...
def zeros(
    shape: Axes,
    dtype: DTypeLike = np.float64,
    order: Order = "C",
    memory: Memory = "host",
    *,
    device: str | Device | None = None,
) -> NDArray[Any] | DeviceArray:
    """As `empty`, with every element zero."""
    array = _allocate("zeros", shape, dtype, order, memory, device)
    array[...] = 0
    return array


@overload
def to_device(
    array: object, *, device: str | Device | None = ..., memory: Literal["device"] = ...
) -> DeviceArray: ...
@overload
def to_device(
    array: object, *, device: str | Device | None = ..., memory: Literal["device", "auto"]
) -> Any: ...
def to_device(
    array: object,
    *,
    device: str | Device | None = None,
    memory: Literal["device", "auto"] = "device",
) -> NDArray[Any] | DeviceArray:
    """Copies a host or device array to a new `DeviceArray`, keeping its type and storage order.

    ``device`` is the GPU. By default a device array stays on its own, and a host array goes to the
    context's. Raises `DeviceError` where there is none, unless ``memory`` is "auto", as in `empty`.
    An `Operator` is filled there, by columns.
    """
    choose("to_device", "memory", memory, {word: _MEMORIES[word] for word in ("device", "auto")})
    if isinstance(array, Computed):
        result = _allocate("to_device", array.shape, array.dtype, "F", memory, device)
        target = operand("to_device", result)
        array._write(target, device_of(target) or device)
        return result
    source = operand("to_device: array", array)
    if isinstance(source, np.ndarray) and not source.dtype.isnative:
        source = source.astype(source.dtype.newbyteorder("="))
    _views.code_of("to_device: array", source.dtype)
    where = device_of(source) if device is None else device
    result = _allocate("to_device", source.shape, source.dtype, order_of(source), memory, where)
    copy_into(operand("to_device", result), source)
    return result
