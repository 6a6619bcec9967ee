"""Arrays on a GPU. Their methods are views, copies, formulas and products."""

import math
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self, SupportsIndex, TypeAlias

import numpy as np
from numpy.exceptions import ComplexWarning
from numpy.typing import DTypeLike, NDArray

from . import _layouts, _native, _storage, _views
from ._layouts import ORDERS, Axes, Order
from ._options import choose, options
from ._storage import Multiple, Storage, run
from ._transfers import copy_into, on_host, unmasked
from ._views import CODES, DTYPES, View, stream_of

_Other: TypeAlias = "DeviceArray | complex | np.number[Any] | list[Any] | tuple[Any, ...]"
_Operator: TypeAlias = Callable[["DeviceArray", _Other], "DeviceArray"]

_FLOATING = frozenset(code for dtype, code in CODES.items() if dtype.kind in "fc")
_WEAK = frozenset({bool, int, float, complex})


def _operators(sign: str) -> tuple[_Operator, _Operator, _Operator]:
    """The methods for ``array + other``, ``other + array`` and ``array += other``."""

    def forward(self: "DeviceArray", other: _Other) -> Any:
        return self._combine(sign, other)

    def reflected(self: "DeviceArray", other: _Other) -> Any:
        return self._combine(sign, other, reflected=True)

    def in_place(self: "DeviceArray", other: _Other) -> Any:
        return self._combine(sign, other, in_place=True)

    return forward, reflected, in_place


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[["DeviceArray", object], Any]:
    """A GPU's arrays cannot hold truth values, so NumPy compares copies."""

    def method(self: "DeviceArray", other: object) -> Any:
        if not isinstance(other, DeviceArray | int | float | complex | np.generic | list | tuple):
            return NotImplemented
        if isinstance(other, DeviceArray) and compare in (operator.eq, operator.ne):
            return NotImplemented  # so lists of arrays can be searched, as in 0.2.0
        return compare(self.numpy(), other.numpy() if isinstance(other, DeviceArray) else other)

    return method


class _Bare:
    """An array without the methods that some of NumPy's functions would call in their own place."""

    def __init__(self, array: "DeviceArray") -> None:
        self._array = array
        self.shape, self.ndim, self.size = array.shape, array.ndim, array.size
        self.dtype = array.dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._array.__array__(dtype, copy)


class DeviceArray:
    """An array on a GPU, from `empty`, `zeros`, `to_device` or a call on device arrays.

    Slices, transposes, assignment, ``+ - * / // % **``, ``abs`` and ``@`` follow NumPy's rules
    and stay on the GPU. Where NumPy gives a scalar for an element, a sum or a product of vectors,
    so does this. Comparisons, NumPy's functions and operators with a NumPy array give NumPy arrays,
    but ``==`` between two of these asks whether they are one object.

    CuPy, PyTorch and JAX import it with no copy, through their ``from_dlpack`` or through
    ``__cuda_array_interface__``. Its memory is freed when it, its views and all such imports are
    gone. After a device reset, or in a forked child, using its data raises `DeviceError`.
    """

    __module__ = "towline"
    __slots__ = ("__weakref__", "_layout", "_storage")
    # NumPy's scalars rank lower, and so leave their operators to this class. Its arrays do not.
    __array_priority__ = -1.0

    _layout: View  # beside a Multiple it has no address
    _storage: Storage | Multiple

    def __init__(self) -> None:
        raise TypeError("a DeviceArray is made by towline.empty or towline.to_device")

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

    def _seen_as(self, layout: View) -> "DeviceArray":
        return DeviceArray._of(self._storage, layout)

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

    # ---- Views ----

    def __getitem__(self, key: object) -> Any:
        indices = key if isinstance(key, tuple) else (key,)
        part = self._seen_as(_layouts.indexed(self._view(), indices))
        return part if any(index is ... for index in indices) else part._or_scalar()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy()) if self.ndim == 1 else map(self.__getitem__, range(len(self)))

    def transpose(self, *axes: Axes | None) -> "DeviceArray":
        """A view with the axes in the order given, or else reversed."""
        given: Any = axes[0] if len(axes) == 1 else axes or None
        if given is None:
            return self.T
        order = _layouts.distinct_axes("transpose: axes", given, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"transpose: the array has {self.ndim} axes, but axes is {order}")
        return self._seen_as(_layouts.permuted(self._view(), order))

    @property
    def T(self) -> "DeviceArray":
        """A view with the axes reversed."""
        return self._seen_as(_layouts.permuted(self._view(), range(self.ndim)[::-1]))

    @property
    def mT(self) -> "DeviceArray":
        """A view with each matrix of a stack transposed."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def reshape(self, *shape: Axes, order: Order = "C") -> "DeviceArray":
        """The elements, read in this order, in another shape: a view if one can be, or else a copy.

        One length may be -1.
        """
        choose("reshape", "order", order, ORDERS)
        given: Any = shape[0] if len(shape) == 1 else shape or None
        lengths = _layouts.completed(_layouts.integers("reshape: shape", given), self.size)
        layout = _layouts.reshaped(self._view(), lengths, order)
        if layout is None:
            return self.copy(order).reshape(lengths, order=order)
        return self._seen_as(layout)

    @property
    def real(self) -> "DeviceArray":
        """A view of the real parts."""
        if self.dtype.kind != "c":
            return self
        return self._seen_as(_layouts.part(self._view(), imaginary=False))

    @real.setter
    def real(self, value: object) -> None:
        self.real._assign(value)

    @property
    def imag(self) -> "DeviceArray":
        """A view of the imaginary parts, or for a real array new zeros."""
        if self.dtype.kind != "c":
            return self._new(self.dtype, _layouts.order_of(self._layout))._assign(0)
        return self._seen_as(_layouts.part(self._view(), imaginary=True))

    @imag.setter
    def imag(self, value: object) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"an array of {self.dtype} has no imaginary part to set")
        self.imag._assign(value)

    # ---- Copies ----

    def __setitem__(self, key: object, value: object) -> None:
        indices = key if isinstance(key, tuple) else (key,)
        self._seen_as(_layouts.indexed(self._view(), indices))._assign(value)

    def copy(self, order: Order = "C") -> "DeviceArray":
        """A contiguous copy on the same GPU, by rows or by columns."""
        choose("copy", "order", order, ORDERS)
        return self._new(self.dtype, order)._assign(self)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "DeviceArray":
        """A copy in another of the six element types.

        With ``copy=False``, an array that already has the type is itself the result.
        """
        wanted = np.dtype(dtype)
        _views.code_of("astype: the result", wanted)
        if wanted == self.dtype and not copy:
            return self
        return self._new(wanted, _layouts.order_of(self._layout))._assign(self)

    def _new(self, dtype: np.dtype[Any], order: Order) -> "DeviceArray":
        return DeviceArray._on(self.device, self.shape, dtype, order)

    def _assign(self, value: object) -> Self:
        what, target = "the value that is assigned", self._view()
        if isinstance(value, DeviceArray):
            source: View | None = value._view()
        else:
            value = _views.materialize(what, value, output=False)
            source = _views.foreign_view(what, value)
        if source is None:
            # NumPy converts it, and so warns and refuses as it would for its own arrays.
            given = value if type(value) in _WEAK else unmasked(what, value)
            host = np.asarray(given, self.dtype)
            host = host.reshape(_layouts.fitted(host.shape, self.shape))
            if host.shape == self.shape:
                copy_into(target, host)
                return self
            # What is repeated crosses the bus once.
            source = DeviceArray._on(self.device, host.shape, self.dtype, "C")._layout
            copy_into(source, host)
        source = _layouts.repeated(source, self.shape)
        if source.dtype.kind == "c" and self.dtype.kind != "c":
            warnings.warn("the imaginary parts are discarded", ComplexWarning, stacklevel=3)
            source = _layouts.part(source, imaginary=False)
        if source.code != target.code:
            run("int(a)" if self.dtype.kind == "i" else "a", {"a": source}, target)
        elif source[:4] != target[:4]:  # a[1:] += b ends by assigning a view to itself
            copy_into(target, source)
        return self

    # ---- Arithmetic ----

    __add__, __radd__, __iadd__ = _operators("+")
    __sub__, __rsub__, __isub__ = _operators("-")
    __mul__, __rmul__, __imul__ = _operators("*")
    __truediv__, __rtruediv__, __itruediv__ = _operators("/")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("//")
    __mod__, __rmod__, __imod__ = _operators("%")
    __pow__, __rpow__, __ipow__ = _operators("**")

    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __hash__ = object.__hash__

    def __neg__(self) -> "DeviceArray":
        return self._formula("-a", {"a": self._view()})

    def __pos__(self) -> "DeviceArray":
        return self.astype(self.dtype)

    def __abs__(self) -> "DeviceArray":
        return self._formula("abs(a)", {"a": self._view()})

    def conj(self) -> "DeviceArray":
        """The complex conjugate. A real array is its own."""
        return self._formula("conj(a)", {"a": self._view()}) if self.dtype.kind == "c" else self

    def sum(
        self,
        axis: Axes | None = None,
        dtype: DTypeLike | None = None,
        out: object = None,
        keepdims: bool = False,
    ) -> Any:
        """The sum along some axes, or else of all elements, as `numpy.sum` gives it.

        With an ``out`` on the host, NumPy itself sums a copy.
        """
        if not isinstance(out, DeviceArray | None):
            total: Callable[..., Any] = self.numpy().sum
            return total(axis, dtype, out, keepdims)
        every = range(self.ndim)
        summed = every if axis is None else _layouts.distinct_axes("sum: axis", axis, self.ndim)
        kept = [k for k in every if k not in summed]
        shape = tuple(1 if k in summed else self.shape[k] for k in (every if keepdims else kept))
        if out is not None and out.shape != shape:
            raise ValueError(f"sum: out has shape {out.shape}, but must have {shape}")
        if dtype is None:
            own = np.dtype(np.int64) if self.dtype.kind == "i" else self.dtype
            dtype = own if out is None else np.promote_types(own, out.dtype)
        wanted = np.dtype(dtype)
        # Integers are summed in int64 anyway.
        is_ready = self.dtype.kind == wanted.kind == "i" and wanted in CODES
        terms = self if is_ready else self.astype(wanted, copy=False)
        result = DeviceArray._on(self.device, tuple(self.shape[k] for k in kept), wanted, "C")
        run(*_sum_of(terms._view(), kept), result._layout)
        result = result.reshape(shape)
        return result._or_scalar() if out is None else out._assign(result)

    def __matmul__(self, other: object) -> Any:
        if isinstance(other, DeviceArray):
            return self._times(other)
        if isinstance(other, list | tuple):
            return self._times(self._beside(other))
        return _product_on_host(self, other) if type(other) is np.ndarray else NotImplemented

    def __rmatmul__(self, other: object) -> Any:
        is_list = isinstance(other, list | tuple)
        return self._beside(other)._times(self) if is_list else NotImplemented

    def __imatmul__(self, other: object) -> Self:
        _matmul(self, other, self)
        return self

    def _times(self, other: "DeviceArray") -> Any:
        a, b = self._view(), other._view()
        if a.code == b.code and a.code in _FLOATING:
            # The steps of an iterative solver, which are short enough for matmul's checks to show.
            if 0 < len(a.shape) <= 2 and a.shape[-1:] == b.shape:
                return self._times_vector(a, b)
        elif a.code != b.code:
            dtype = np.promote_types(self.dtype, other.dtype)
            return self.astype(dtype, copy=False)._times(other.astype(dtype, copy=False))
        return _matmul(self, other, None)._or_scalar()

    def _times_vector(self, a: View, b: View) -> Any:
        settings = options("matmul", stream_of(a, b))
        if len(a.shape) == 1:
            number = np.empty((), self.dtype)
            _native.tow_matmul(None, 0, 0, None, a, b, None, number, settings)
            return number[()]
        c = DeviceArray._on(self.device, a.shape[:1], self.dtype, "C")
        _native.tow_matmul(None, 0, 0, None, a, b, None, c._layout, settings)
        return c

    def _beside(self, value: object) -> "DeviceArray":
        """A copy of a host array on this GPU, in the type that the two have in common."""
        host = unmasked("the other operand", value)
        dtype = np.promote_types(self.dtype, host.dtype)
        _views.code_of("the other operand", dtype)
        return DeviceArray._on(self.device, host.shape, dtype, "C")._assign(host)

    def _combine(
        self, sign: str, other: object, *, reflected: bool = False, in_place: bool = False
    ) -> Any:
        a = self._view()
        # A vector's steps are too short to ask the library for the type and shape of the result.
        is_vector = len(a.shape) == 1 and a.code in _FLOATING
        if is_vector and type(other) is DeviceArray and not reflected:
            multiple = other._storage
            if type(multiple) is Multiple and _keeps_form(a, other._layout):
                result = self if in_place else self._new(self.dtype, "C")
                multiple.run_with(sign, a, a if in_place else result._layout)
                return result
        b = self._operand(other, takes_any=in_place)
        if b is None:
            return NotImplemented
        text = f"b {sign} a" if reflected else f"a {sign} b"
        if text == "a ** b" and type(b) is int and b == 2:
            text = "a ** 2"  # a literal power is multiplied out, as this one is in NumPy
        if in_place:
            run(text, {"a": a, "b": b}, a)
            return self
        if not (is_vector and _keeps_form(a, b)):
            return self._formula(text, {"a": a, "b": b})
        storage = self._stored()
        if sign == "*" and type(b) in (float, complex) and a is storage.whole:
            return DeviceArray._of(Multiple(b, storage), View(0, *a[1:7]))
        result = self._new(self.dtype, "C")
        run(text, {"a": a, "b": b}, result._layout)
        return result

    def _operand(self, other: Any, *, takes_any: bool) -> Any:
        """The other side of an operator as a formula takes it, or None if that is left to it."""
        what = "the other operand"
        if type(other) is DeviceArray:
            return other._view()
        if type(other) in _WEAK:
            return other
        if isinstance(other, np.inexact) and np.can_cast(other.dtype, self.dtype):
            return other.item()
        if isinstance(other, np.number | np.bool_ | int | float | complex):
            number = np.asarray(other)
            if number.dtype != self.dtype:
                number = number.astype(np.promote_types(self.dtype, number.dtype))
                _views.code_of(what, number.dtype)
            return number
        if isinstance(other, list | tuple) or (takes_any and isinstance(other, np.ndarray)):
            return self._beside(other)._layout
        if takes_any:
            return _views.foreign_view(what, _views.materialize(what, other, output=False))
        return None

    def _formula(self, text: str, names: dict[str, Any]) -> "DeviceArray":
        wanted = View(*_native.tow_evaluate_describe(text, names, None)[0])
        result = DeviceArray._on(self.device, wanted.shape, wanted.dtype, _layouts.order_of(wanted))
        run(text, names, result._layout)
        return result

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

    def __index__(self: "DeviceArray") -> int:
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
        if not all(each is np.ndarray or issubclass(each, DeviceArray) for each in types):
            return NotImplemented

        def bare(value: object) -> object:
            return _Bare(value) if isinstance(value, DeviceArray) else value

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
        source = self.astype(self.dtype, copy=bool(copy))._exported()
        versioned = max_version is not None and max_version[0] >= 1
        return _native.export_dlpack(source, versioned, bool(copy))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be pickled; copy it with numpy() or to_device()")


def _keeps_form(a: View, b: Any) -> bool:
    """Whether arithmetic with b is sure to leave a floating array's type and shape as they are."""
    if type(b) in _WEAK:
        return type(b) is not complex or a.dtype.kind == "c"
    return b.dtype == a.dtype and b.shape in ((), a.shape)


def _sum_of(view: View, kept: list[int]) -> tuple[str, dict[str, Any]]:
    """The formula and the names that sum over all other axes."""
    summed = [k for k in range(len(view.shape)) if k not in kept]
    if not summed:
        return "a", {"a": view}
    summed.sort(key=lambda k: -abs(view.strides[k]))
    table = _layouts.permuted(view, kept + summed)
    outer, inner = table.shape[: len(kept)], table.shape[len(kept) :]
    # One long axis is shared out better than several.
    table = _layouts.reshaped(table, (*outer, math.prod(inner)), "C") or table
    lengths = {f"n{k}": length for k, length in enumerate(table.shape[len(kept) :])}
    axes = [f"q{k}" for k in range(len(lengths))]
    ranges = "".join(f"{axis} = range({n}); " for axis, n in zip(axes, lengths, strict=True))
    subscripts = ", ".join([f"index({k})" for k in range(len(kept))] + axes)
    return f"{ranges}sum(a[{subscripts}], {', '.join(axes)})", {"a": table, **lengths}


def _matmul(a: object, b: object, out: object) -> Any:
    from ._matmul import matmul  # which itself makes DeviceArrays

    return matmul(a, b, out)


def _product_on_host(a: DeviceArray, b: NDArray[Any]) -> Any:
    """Multiplies where the matrix is, and fetches only the product."""
    if np.promote_types(a.dtype, b.dtype) not in CODES:
        return NotImplemented
    product = a._times(a._beside(b))
    return product.numpy() if isinstance(product, DeviceArray) else product
