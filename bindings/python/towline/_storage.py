"""The memory behind a DeviceArray and its views, and multiples of it that have none yet.

On a GPU, a call on a vector takes the time of its launch, whatever it works out. So the product in
``x + step * p`` is put off and becomes part of the sum. Any other use of it, and any use of ``p``,
first gives it memory of its own.
"""

import threading
import weakref
from typing import Any

from . import _native
from ._layouts import ORDERS
from ._options import options
from ._views import ANY_STREAM, View, stream_of


class Storage:
    """A buffer on a GPU."""

    __slots__ = ("is_exported", "lock", "multiples", "whole")

    def __init__(self, buffer: object) -> None:
        self.whole = View._make((*_native.tow_buffer_view(buffer), None, buffer))
        self.is_exported = False
        self.multiples: list[weakref.ref[Multiple]] = []
        self.lock = threading.RLock()  # held while a multiple reads the buffer

    def open(self, layout: View) -> View:
        """A part of it, for a call that may read or write it."""
        # Asks the library each time: after a device reset the address may be someone else's.
        _native.tow_buffer_view(layout.owner)
        if self.multiples:
            with self.lock:
                while self.multiples:
                    if multiple := self.multiples[0]():
                        multiple.stored()
                    del self.multiples[0]
        return layout._replace(stream=ANY_STREAM) if self.is_exported else layout


def allocate(gpu: str, shape: tuple[int, ...], code: int, order: str) -> Storage:
    """For arguments that need no checking."""
    settings, memory = options("empty", 0, gpu), _native.TOW_MEMORY_DEVICE
    return Storage(_native.tow_allocate(None, code, shape, ORDERS[order], memory, settings))


def run(text: str, names: dict[str, Any], result: View) -> None:
    """Writes a formula of views and numbers."""
    settings = options("evaluate", stream_of(result, *names.values()))
    _native.tow_evaluate(None, text, names, result, settings)


class Multiple:
    """A number times a whole vector that no other library can write, in the vector's type."""

    __slots__ = ("__weakref__", "_factor", "_result", "_source")

    def __init__(self, factor: complex, source: Storage) -> None:
        self._factor = factor
        self._source = source
        self._result: Storage | None = None
        source.multiples.append(weakref.ref(self))

    def stored(self) -> Storage:
        """Its own memory, which the first call allocates and writes."""
        vector = self._source.whole
        if self._result is None:
            _native.tow_buffer_view(vector.owner)  # a forked child must not wait for the lock
        with self._source.lock:
            if self._result is None:
                result = allocate(f"cuda:{vector.device}", vector.shape, vector.code, "C")
                run("a * b", {"a": vector, "b": self._factor}, result.whole)
                self._result = result
                self._source = result  # which lets go of the vector
            return self._result

    def run_with(self, sign: str, a: View, result: View) -> None:
        """Writes ``a``, an operator's sign, and the multiple."""
        source = self._source
        _native.tow_buffer_view(source.whole.owner)
        with source.lock:
            if self._result is None:
                names = {"a": a, "b": source.whole, "c": self._factor}
                return run(f"a {sign} (b * c)", names, result)
        stored = self._result
        run(f"a {sign} b", {"a": a, "b": stored.open(stored.whole)}, result)
