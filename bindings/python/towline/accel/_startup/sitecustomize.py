"""Installs the accelerator once the program has imported NumPy.

Any Python that an accelerated one starts runs this, whether or not it has Towline.
"""

import importlib.machinery
import os
import sys
import time

_HERE = os.path.dirname(os.path.abspath(__file__))
_BEGAN = time.perf_counter()
_PROFILED = os.getpid() if os.environ.pop("_TOWLINE_ACCEL_PROFILE", None) else None


def _install() -> None:
    for watch in _watches:
        watch.cancel()
    try:
        from towline.accel import _hooks, _profile
    except ImportError:
        return
    if os.getpid() == _PROFILED:
        _profile.start()
    _hooks.install()


def _after_numpy() -> None:
    if "towline" not in sys.modules:  # or else it is half imported
        _install()


def _report() -> None:
    if os.getpid() == _PROFILED:
        ended = time.perf_counter()
        from towline.accel import _profile

        _profile.report(ended - _BEGAN)


def _run_the_one_that_this_hides() -> None:
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if sys.version_info >= (3, 11):  # noqa: UP036
    # By its path, because importing the package would import NumPy.
    _imports = type(sys)("_imports")
    _path = os.path.join(os.path.dirname(_HERE), "_imports.py")
    importlib.machinery.SourceFileLoader("_imports", _path).exec_module(_imports)
    _watches = []
    _watches += [_imports.Watch("numpy", _after_numpy), _imports.Watch("towline", _install)]
    if _PROFILED:
        import atexit

        atexit.register(_report)
_run_the_one_that_this_hides()
