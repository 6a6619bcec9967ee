"""The library's statuses as exceptions and warnings."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

import numpy as np

from . import _native


class LinAlgError(np.linalg.LinAlgError):
    """The matrix does not suit the operation: it is singular, say, or not positive definite."""

    __module__ = "towline"


class DeviceError(RuntimeError):
    """The device cannot be used, or no longer holds the data. The message gives the cause."""

    __module__ = "towline"


class CompileError(ValueError):
    """A formula or a kernel is not valid. The message points at the place."""

    __module__ = "towline"


class AccuracyWarning(RuntimeWarning):
    """The matrix is too ill-conditioned, or its pivots grew too much, to trust the result."""

    __module__ = "towline"


class _OutOfMemoryError(DeviceError, MemoryError):
    """One status stands for a full host and a full GPU, and callers catch either."""


_EXCEPTIONS: dict[int, type[Exception]] = {
    _native.TOW_ERROR_ARGUMENT: ValueError,
    _native.TOW_ERROR_SHAPE: ValueError,
    _native.TOW_ERROR_TYPE: TypeError,
    _native.TOW_ERROR_NOT_FINITE: ValueError,
    _native.TOW_ERROR_SINGULAR: LinAlgError,
    _native.TOW_ERROR_OVERFLOW: LinAlgError,
    _native.TOW_ERROR_HANDLE: DeviceError,
    _native.TOW_ERROR_OUT_OF_MEMORY: _OutOfMemoryError,
    _native.TOW_ERROR_DEVICE: DeviceError,
    _native.TOW_ERROR_DEVICE_LOST: DeviceError,
    _native.TOW_ERROR_UNSUPPORTED: NotImplementedError,
    _native.TOW_ERROR_COMPILE: CompileError,
    _native.TOW_ERROR_NOT_POSITIVE_DEFINITE: LinAlgError,
    _native.TOW_ERROR_NO_CONVERGENCE: LinAlgError,
}


def text(raw: bytes) -> str:
    """Decodes the library's text, which may quote any path or be cut short."""
    return raw.decode(errors="replace")


def _exception(status: int, message: bytes) -> Exception:
    error = _EXCEPTIONS.get(status, RuntimeError)(text(message))
    vars(error)["_status"] = status
    return error


def status_of(error: Exception) -> int:
    """The library's status behind an exception, or 0 if it has another cause."""
    return int(getattr(error, "_status", 0))


_called_as = ContextVar("called_as", default=b"")


@contextmanager
def called_as(name: str) -> Iterator[None]:
    """Starts the library's messages with the user's call, and not with a step of it."""
    token = _called_as.set(name.encode())
    try:
        yield
    finally:
        _called_as.reset(token)


_is_strict = ContextVar("is_strict", default=False)


@contextmanager
def warnings_as_errors() -> Iterator[None]:
    """Raises the library's warnings. Unlike a filter, it leaves other threads alone."""
    token = _is_strict.set(True)
    try:
        yield
    finally:
        _is_strict.reset(token)


def _raise_or_warn(status: int, message: bytes) -> None:
    step, colon, rest = message.partition(b":")
    if _called_as.get() and step.startswith(b"factor"):
        message = _called_as.get() + colon + rest
    if status < 0 or _is_strict.get():
        raise _exception(status, message)
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    is_plain = status in (_native.TOW_WARNING_NOT_PINNED, _native.TOW_WARNING_DOUBTFUL)
    warnings.warn(text(message), RuntimeWarning if is_plain else AccuracyWarning, stacklevel=level)


_native.set_status_handler(_raise_or_warn)
