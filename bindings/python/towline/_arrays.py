"""Arrays that Towline allocates, and callers' arrays as operands."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Literal, NoReturn, SupportsIndex, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, _views
from ._options import choose, options
from ._system import Device
from ._views import Operand, View

_DEEPEST_LIST = 64  # NumPy makes no array of a deeper one
_NUMBERS = {bool, int, float, complex}
_ORDERS = {"C": _native.TOW_ROW_MAJOR, "F": _native.TOW_COLUMN_MAJOR}
_MEMORIES = {
    "host": _native.TOW_MEMORY_HOST,
    "pinned": _native.TOW_MEMORY_PINNED,
    "device": _native.TOW_MEMORY_DEVICE,
}


class DeviceArray:
    """A contiguous array on a GPU, from `empty`, `to_device` or a call on device arrays.

    CuPy, PyTorch and JAX import it with no copy, through their ``from_dlpack`` or through
    ``__cuda_array_interface__``. Its memory is freed when it and all such imports are gone.
    After a device reset, or in a forked child, using its data raises `DeviceError`.
    """

    __module__ = "towline"
    __slots__ = ("__weakref__", "_buffer", "_layout", "_shared")

    _buffer: object
    _layout: View
    _shared: bool

    def __init__(self) -> None:
        raise TypeError("a DeviceArray is made by towline.empty or towline.to_device")

    @classmethod
    def _owning(cls, buffer: object) -> "DeviceArray":
        self = cls.__new__(cls)
        self._buffer = buffer
        self._layout = View(*_native.tow_buffer_view(buffer))
        self._shared = False
        return self

    @classmethod
    def _on(
        cls, gpu: str, shape: tuple[int, ...], dtype: np.dtype[Any], order: str
    ) -> "DeviceArray":
        """As `empty`, for arguments that need no checking."""
        code, memory = _views.CODES[dtype], _native.TOW_MEMORY_DEVICE
        return cls._owning(
            _native.tow_allocate(
                None, code, shape, _ORDERS[order], memory, options("empty", 0, gpu)
            )
        )

    def _view(self) -> View:
        # Asks the library each time: after a device reset the address may be someone else's.
        described = _native.tow_buffer_view(self._buffer)
        return View(*described, _views.ANY_STREAM if self._shared else None, self._buffer)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
        return self._layout.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the elements together."""
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> str:
        """The GPU that holds it, such as "cuda:0"."""
        return f"cuda:{self._layout.device}"

    def numpy(self) -> NDArray[Any]:
        """Copies it to a new NumPy array."""
        return on_host(self._view())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view = self._view()
        self._shared = True
        row_major = not self.size or view.strides == _views.row_major_strides(
            view.shape, view.dtype
        )
        # No stream is named, because Towline's own work is always finished.
        return {
            "version": 3,
            "shape": view.shape,
            "strides": None if row_major else view.strides,
            "typestr": view.dtype.str,
            "data": (view.address if self.size else 0, False),
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return _views.DLPACK_CUDA, self._layout.device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device == (_views.DLPACK_CPU, 0) and copy is not False:
            host = self.numpy()
            return host.__dlpack__(max_version=max_version) if max_version else host.__dlpack__()
        if dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"an array on {self.device} cannot be shared with device {dl_device}")
        source = to_device(self) if copy else self
        source._shared = True
        versioned = max_version is not None and max_version[0] >= 1
        return _native.export_dlpack(source._buffer, versioned, bool(copy))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be pickled; copy it with numpy() or to_device()")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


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


def unmasked(what: str, value: object) -> NDArray[Any]:
    """The value as a plain NumPy array, unless that would lose a mask that hides something."""
    if not _hides_entries(value, _DEEPEST_LIST):
        try:
            # What is not yet an array, such as a netCDF variable, may turn into a masked one.
            array = np.asanyarray(value)
        except ValueError as error:
            raise ValueError(f"{what} is not an array: {error}") from None
        if array is value or not _hides_entries(array, 0):
            return np.asarray(array)
    raise TypeError(f"{what} has masked entries; fill them, as with filled(), or leave them out")


def _hides_entries(value: object, depth: int) -> bool:
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray and bool(np.any(getattr(value, "mask", False)))
    if depth == 0 or not isinstance(value, list | tuple) or set(map(type, value)) <= _NUMBERS:
        return False
    return any(_hides_entries(each, depth - 1) for each in value)


def device_of(*operands: Operand) -> str | None:
    """The GPU of the first of these arrays that is on one."""
    for each in operands:
        if isinstance(each, View) and each.device >= 0:
            return f"cuda:{each.device}"
    return None


def copy_into(destination: Operand, source: Operand) -> None:
    """Copies between arrays of one shape and type, wherever they are."""
    _native.tow_copy(
        None, source, destination, options("copy", _views.stream_of(source, destination))
    )


def _order_of(array: Operand) -> Literal["C", "F"]:
    """The order in which a copy of the array needs no transposition."""
    steps = [abs(step) for step, count in zip(array.strides, array.shape, strict=True) if count > 1]
    return "F" if steps and 0 < steps[0] < steps[-1] else "C"


def on_host(array: Operand) -> NDArray[Any]:
    """The array itself if it is NumPy's, or else a copy."""
    if isinstance(array, np.ndarray):
        return array
    host = np.empty(array.shape, array.dtype, _order_of(array))
    copy_into(host, array)
    return host


@overload
def empty(
    shape: SupportsIndex | Iterable[SupportsIndex],
    dtype: DTypeLike = ...,
    order: Literal["C", "F"] = ...,
    memory: Literal["host", "pinned"] = ...,
    *,
    device: str | Device | None = ...,
) -> NDArray[Any]: ...
@overload
def empty(
    shape: SupportsIndex | Iterable[SupportsIndex],
    dtype: DTypeLike = ...,
    order: Literal["C", "F"] = ...,
    *,
    memory: Literal["device"],
    device: str | Device | None = ...,
) -> DeviceArray: ...
def empty(
    shape: SupportsIndex | Iterable[SupportsIndex],
    dtype: DTypeLike = np.float64,
    order: Literal["C", "F"] = "C",
    memory: Literal["host", "pinned", "device"] = "host",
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
    memory : "host", "pinned" or "device"
        Host and pinned memory come as a NumPy array and need no GPU; pinned memory reaches the GPU
        without staging. Device memory comes as a `DeviceArray`.
    device : str or Device, optional
        The GPU for device memory. The default is the context's.
    """
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise TypeError(f"empty: shape must be made of integers, not {shape!r}") from None
    buffer = _native.tow_allocate(
        None,
        _views.code_of("empty: the array", np.dtype(dtype)),
        extents,
        choose("empty", "order", order, _ORDERS),
        choose("empty", "memory", memory, _MEMORIES),
        options("empty", device=device),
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


def to_device(array: object, *, device: str | Device | None = None) -> DeviceArray:
    """Copies a host or device array to a new `DeviceArray`, keeping its type and storage order.

    ``device`` is the GPU. By default a device array stays on its own, and a host array goes to the
    context's. Raises `DeviceError` where there is none. An `Operator` is filled there, by columns.
    """
    if isinstance(array, Computed):
        filled = empty(array.shape, array.dtype, "F", memory="device", device=device)
        array._write(filled._view(), filled.device)
        return filled
    source = operand("to_device: array", array)
    if isinstance(source, np.ndarray) and not source.dtype.isnative:
        source = source.astype(source.dtype.newbyteorder("="))
    _views.code_of("to_device: array", source.dtype)
    where = device_of(source) if device is None else device
    result = empty(source.shape, source.dtype, _order_of(source), memory="device", device=where)
    copy_into(result._view(), source)
    return result
