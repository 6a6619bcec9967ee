"""Contexts: a device, a memory limit and a number of threads."""

import operator
import threading
from typing import Self

from . import _native
from ._errors import text
from ._system import Device, device_name


class _Entered(threading.local):
    def __init__(self) -> None:
        # This thread's open blocks: the handle, kept alive, and the default that it replaced.
        self.blocks: list[tuple[object, int]] = []


_entered = _Entered()


def _count(name: str, value: int | None, bits: int) -> int:
    try:
        count = 0 if value is None else operator.index(value)
    except TypeError:
        raise TypeError(f"Context: {name} must be an integer, not {value!r}") from None
    if not 0 <= count < 2**bits:
        raise ValueError(f"Context: {name} must be at least 0 and below 2**{bits}, not {count}")
    return count


class Context:
    """Settings for the calls that a thread makes inside a ``with`` block.

    Blocks nest, a context can be entered again, and many threads can be inside one at once. It is
    released by `close` or on collection; arrays and factorizations made in it outlive it.

    Parameters
    ----------
    device : str or Device, optional
        "auto", "cpu", "cuda" or "cuda:1". The default is ``TOWLINE_DEVICE``, or else "auto".
    memory_limit : int, optional
        The most bytes to hold on each GPU, in use or kept for later calls.
    threads : int, optional
        The most host threads that one call uses. The default is this process's share of the cores.
    """

    __module__ = "towline"

    def __init__(
        self,
        device: str | Device | None = None,
        memory_limit: int | None = None,
        threads: int | None = None,
    ) -> None:
        self._handle: object = _native.tow_context_create(
            (
                _count("threads", threads, 31),
                device_name("Context", device),
                _count("memory_limit", memory_limit, 63),
            )
        )

    def _open(self) -> object:
        handle = self._handle
        if handle is None:
            raise ValueError("the context is closed")
        return handle

    @property
    def device(self) -> str:
        """The device that calls ask for."""
        return text(_native.tow_context_describe(self._open())[0])

    @property
    def threads(self) -> int:
        """The most host threads that one call uses."""
        return _native.tow_context_describe(self._open())[1]

    @property
    def memory_limit(self) -> int | None:
        """The most bytes held on each GPU, or None."""
        return _native.tow_context_describe(self._open())[2] or None

    @property
    def memory_in_use(self) -> int:
        """Bytes of GPU memory in arrays, factorizations and running calls."""
        return _native.tow_context_describe(self._open())[3]

    @property
    def memory_kept(self) -> int:
        """Bytes of GPU memory kept for later calls."""
        return _native.tow_context_describe(self._open())[4]

    def close(self) -> None:
        """Releases the context, once no thread is inside it. Closing again does nothing."""
        self._handle = None

    def __enter__(self) -> Self:
        handle = self._open()
        _entered.blocks.append((handle, _native.tow_context_set_default(handle)))
        return self

    def __exit__(self, *exception: object) -> None:
        _handle, previous = _entered.blocks.pop()
        _native.tow_context_set_default(previous)


def release_memory() -> None:
    """Gives back the GPU and staging memory that this thread's context keeps between calls."""
    _native.tow_release_memory(None)
