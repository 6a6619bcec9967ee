"""Runs a function once a module has been imported. It needs only the standard library."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing typing would slow the start of every worker
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _Loader:
    """Stands in for a module's loader until it runs."""

    def __init__(self, loader: Any, then: Callable[[], object]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then()


class Watch:
    """Calls ``then`` after a module is imported, or at once if it has been."""

    def __init__(self, name: str, then: Callable[[], object]) -> None:
        self._name, self._then = name, then
        if name in sys.modules:
            then()
        else:
            sys.meta_path.insert(0, self)

    def cancel(self) -> None:
        """Stops waiting."""
        # A new list, because another thread's import may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> Any:
        """Finds the module as the later finders would."""
        if name != self._name or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            find = getattr(finder, "find_spec", None)
            spec: ModuleSpec | None = find(name, path, target) if find else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self._imported)  # type: ignore[assignment]
                return spec
        return None

    def _imported(self) -> None:
        if self in sys.meta_path:
            self.cancel()
            self._then()
