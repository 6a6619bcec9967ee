"""Dense linear algebra on the GPU, or on the CPU where there is none.

>>> import towline as tw
>>> tw.solve([[2, 1], [0, 4]], [4, 8])
array([1., 2.])
"""

from . import _native
from ._arrays import DeviceArray, empty, to_device
from ._context import Context, release_memory
from ._errors import AccuracyWarning, CompileError, DeviceError, LinAlgError
from ._evaluate import evaluate
from ._kernel import Kernel
from ._matmul import matmul
from ._pin import Pin, pin
from ._report import Report, last_report
from ._solve import Factorization, factor, solve
from ._system import Device, add_wheel_folders, devices, repeat_build_warning

__all__ = [
    "AccuracyWarning",
    "CompileError",
    "Context",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Factorization",
    "Kernel",
    "LinAlgError",
    "Pin",
    "Report",
    "devices",
    "empty",
    "evaluate",
    "factor",
    "last_report",
    "matmul",
    "pin",
    "release_memory",
    "solve",
    "to_device",
]
__version__: str = _native.tow_version()

add_wheel_folders()
repeat_build_warning()
del add_wheel_folders, repeat_build_warning
