"""Arrays on a GPU. Their methods are views, copies, formulas and products."""

import math
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.exceptions import ComplexWarning
from numpy.typing import DTypeLike, NDArray

from . import _layouts, _native, _views
from ._host_methods import HostMethods
from ._layouts import ORDERS, Axes, Order
from ._options import choose, options
from ._storage import Multiple, run
from ._transfers import copy_into, unmasked
from ._views import CODES, View, stream_of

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


class DeviceArray(HostMethods):
    """An array on a GPU, from `empty`, `zeros`, `to_device` or a call on device arrays.

    Slices, transposes, assignment, ``+ - * / // % **``, ``abs`` and ``@`` follow NumPy's rules
    and stay on the GPU. Where NumPy gives a scalar for an element, a sum or a product of vectors,
    so does this. Comparisons, arrays as indices, NumPy's functions and other methods, and operators
    with a NumPy array give NumPy arrays, but ``==`` between two of these asks whether they are one
    object.

    CuPy, PyTorch and JAX import it with no copy, through their ``from_dlpack`` or through
    ``__cuda_array_interface__``. Its memory is freed when it, its views and all such imports are
    gone. After a device reset, or in a forked child, using its data raises `DeviceError`.
    """

    __module__ = "towline"
    __slots__ = ()
    # NumPy's scalars rank lower, and so leave their operators to this class. Its arrays do not.
    __array_priority__ = -1.0

    def __init__(self) -> None:
        raise TypeError("a DeviceArray is made by towline.empty or towline.to_device")

    def _seen_as(self, layout: View) -> "DeviceArray":
        return DeviceArray._of(self._storage, layout)

    # ---- Views ----

    def __getitem__(self, key: object) -> Any:
        indices = key if isinstance(key, tuple) else (key,)
        if _has_arrays(indices):
            return self._picked(key)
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
        if _has_arrays(indices):
            self._put(key, value)
        else:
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
        if not isinstance(other, DeviceArray | list | tuple):
            return NotImplemented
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
        b = self._operand(other)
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

    def _operand(self, other: Any) -> Any:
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
        if isinstance(other, list | tuple):
            return self._beside(other)._layout
        return None

    def _formula(self, text: str, names: dict[str, Any]) -> "DeviceArray":
        wanted = View(*_native.tow_evaluate_describe(text, names, None)[0])
        result = DeviceArray._on(self.device, wanted.shape, wanted.dtype, _layouts.order_of(wanted))
        run(text, names, result._layout)
        return result


def _has_arrays(indices: tuple[object, ...]) -> bool:
    return any(isinstance(index, list) or getattr(index, "ndim", 0) > 0 for index in indices)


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
