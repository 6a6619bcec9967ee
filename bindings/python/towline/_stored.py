"""The state that a pickled Factorization holds. docs/factors.md specifies it."""

import math
import pickle
import zlib
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
_COMPRESSED_FORMAT = 2
LU, LOWER, UPPER = _KINDS = ("lu", "cholesky lower", "cholesky upper")
_TYPES = ("float32", "float64", "complex64", "complex128")
_PIVOT = np.dtype("<i4")
_FIELDS = {
    "format": int,
    "kind": str,
    "type": str,
    "shape": tuple,
    "checked": bool,
    "factors": bytearray,
    "pivots": bytearray,
    "crc32": int,
}


@dataclass(frozen=True)
class Stored:
    """Factors in LAPACK's layout, in plain bytes, which any version of NumPy can read."""

    kind: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    checked: bool
    factor_bytes: bytearray
    pivot_bytes: bytearray

    @classmethod
    def blank(
        cls, kind: str, dtype: np.dtype[Any], shape: tuple[int, ...], checked: bool
    ) -> "Stored":
        """Room for the factors."""
        return cls(kind, dtype, shape, checked, *map(bytearray, _lengths(kind, dtype, shape)))

    @classmethod
    def read(cls, state: object) -> "Stored":
        """Raises `pickle.UnpicklingError` unless the state is whole and of a known format."""
        if not isinstance(state, dict) or type(state.get("format")) is not int:
            _refuse("it has no format version")
        if state["format"] != FORMAT:
            raise pickle.UnpicklingError(
                f"the stored factorization has format {state['format']}, but this Towline reads "
                f"only formats {FORMAT} and {_COMPRESSED_FORMAT}; upgrade Towline"
            )
        for name, kind in _FIELDS.items():
            if type(state.get(name)) is not kind:
                _refuse(f"its field {name!r} is missing or of a wrong type")
        shape = state["shape"]
        counts = all(type(length) is int and length >= 0 for length in shape)
        if not counts or len(shape) < 2 or shape[-1] != shape[-2]:
            _refuse(f"its shape is {shape!r}")
        if state["kind"] not in _KINDS or state["type"] not in _TYPES:
            _refuse(f"its kind is {state['kind']!r} and its type {state['type']!r}")
        data = state["factors"], state["pivots"]
        stored = cls(state["kind"], np.dtype(state["type"]), shape, state["checked"], *data)
        if tuple(map(len, data)) != _lengths(stored.kind, stored.dtype, shape):
            _refuse("the length of its data does not match its shape")
        if stored._checksum() != state["crc32"]:
            _refuse("its checksum does not match")
        return stored

    @property
    def factors(self) -> NDArray[Any]:
        """A view of the matrices, each of which lies by columns."""
        entries = np.frombuffer(self.factor_bytes, self.dtype.newbyteorder("<"))
        return entries.reshape(self.shape).swapaxes(-1, -2)

    @property
    def pivots(self) -> NDArray[Any] | None:
        """A view of the interchanges, if the kind has any."""
        if self.kind != LU:
            return None
        return np.frombuffer(self.pivot_bytes, _PIVOT).reshape(self.shape[:-1])

    def state(self) -> dict[str, object]:
        """What is pickled."""
        return {
            "format": FORMAT,
            "kind": self.kind,
            "type": self.dtype.name,
            "shape": self.shape,
            "checked": self.checked,
            "factors": self.factor_bytes,
            "pivots": self.pivot_bytes,
            "crc32": self._checksum(),
        }

    def _checksum(self) -> int:
        words = ",".join(map(str, (self.kind, self.dtype.name, int(self.checked), *self.shape)))
        checksum = zlib.crc32(words.encode())
        return zlib.crc32(self.pivot_bytes, zlib.crc32(self.factor_bytes, checksum))


def compressed_state(saved: bytearray) -> dict[str, object]:
    """What is pickled of compressed factors, given the library's stored form."""
    return {"format": _COMPRESSED_FORMAT, "saved": saved}


def saved_in(state: object) -> bytearray | None:
    """The reverse, or None if the state has another format."""
    if not isinstance(state, dict) or state.get("format") != _COMPRESSED_FORMAT:
        return None
    saved = state.get("saved")
    if not isinstance(saved, bytearray):
        _refuse("its field 'saved' is missing or of a wrong type")
    return saved


def _lengths(kind: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[int, int]:
    pivots = math.prod(shape[:-1]) if kind == LU else 0
    return math.prod(shape) * dtype.itemsize, pivots * _PIVOT.itemsize


def _refuse(cause: str) -> NoReturn:
    raise pickle.UnpicklingError(
        f"the stored factorization is damaged: {cause}; factor the matrix again"
    )
