"""What an array on a GPU is, and how it reaches the host and other libraries."""

import math
import operator
from typing import Any, NoReturn, Self, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, _storage, _views
from ._layouts import Order, order_of
from ._storage import Multiple, Storage
from ._transfers import copy_into, on_host
from ._views import CODES, DTYPES, View


class _Bare:
    """An array without the methods that some of NumPy's functions would call in their own place."""

    def __init__(self, array: "DeviceData") -> None:
        self._array = array
        self.shape, self.ndim, self.size = array.shape, array.ndim, array.size
        self.dtype = array.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._array.__array__(dtype, copy)


class DeviceData:
    """The part of a DeviceArray that works nothing out."""

    __slots__ = ("__weakref__", "_layout", "_storage")

    _layout: View  # beside a Multiple it has no address
    _storage: Storage | Multiple

    @classmethod
    def _of(cls, storage: Storage | Multiple, layout: View) -> Self:
        self = cls.__new__(cls)
        self._storage, self._layout = storage, layout
        return self

    @classmethod
    def _owning(cls, buffer: object) -> Self:
        storage = Storage(buffer)
        return cls._of(storage, storage.whole)

    @classmethod
    def _on(cls, gpu: str, shape: tuple[int, ...], dtype: np.dtype[Any], order: str) -> Self:
        """As `empty`, for arguments that need no checking."""
        storage = _storage.allocate(gpu, shape, CODES[dtype], order)
        return cls._of(storage, storage.whole)

    def _stored(self) -> Storage:
        storage = self._storage
        if isinstance(storage, Multiple):
            storage = storage.stored()
            self._layout = storage.whole
            self._storage = storage
        return storage

    def _view(self) -> View:
        return self._stored().open(self._layout)

    def _new(self, dtype: np.dtype[Any], order: Order) -> Self:
        return self._on(self.device, self.shape, dtype, order)

    def _exported(self) -> View:
        view = self._view()
        self._stored().is_exported = True
        return view

    # ---- What it is ----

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
        return DTYPES[self._layout.code]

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

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a DeviceArray without axes has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    # ---- To the host, and to other libraries ----

    def numpy(self) -> NDArray[Any]:
        """Copies it to a new NumPy array."""
        return on_host(self._view())

    def item(self) -> Any:
        """Its only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"a DeviceArray of shape {self.shape} is not one number")
        return self.numpy().item()

    def _or_scalar(self) -> Any:
        return self if self._layout.shape else self.numpy()[()]

    def _number(self) -> Any:
        if self.shape:
            raise TypeError(f"a DeviceArray of shape {self.shape} is not a number")
        return self.item()

    def __bool__(self) -> bool:
        return self.size != 1 or bool(self.item())

    def __int__(self) -> int:
        return int(self._number())

    def __index__(self: "DeviceData") -> int:
        number: SupportsIndex = self._number()
        return operator.index(number)

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __format__(self, spec: str) -> str:
        return format(self._number(), spec) if spec else str(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __array_function__(
        self, function: Any, types: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if not all(each is np.ndarray or issubclass(each, DeviceData) for each in types):
            return NotImplemented

        def bare(value: object) -> object:
            return _Bare(value) if isinstance(value, DeviceData) else value

        # An ndarray's own method runs the function without asking its arguments again.
        named = {name: bare(value) for name, value in keywords.items()}
        return np.empty(0).__array_function__(function, (), (*map(bare, arguments),), named)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view = self._exported()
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
        source = self._new(self.dtype, order_of(self._layout)) if copy else self
        if copy:
            copy_into(source._view(), self._view())
        versioned = max_version is not None and max_version[0] >= 1
        return _native.export_dlpack(source._exported(), versioned, bool(copy))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be pickled; copy it with numpy() or to_device()")
