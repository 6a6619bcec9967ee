"""Dense linear algebra on the GPU, or on the CPU where there is none.

Examples
--------
>>> import towline as tw
>>> tw.solve([[2, 1], [0, 4]], [4, 8])
array([1., 2.])
"""

from . import _dlls, _native  # noqa: F401  # the first finds the second's library
from . import accel as accel  # ahead of all that imports NumPy, which its command does without
from . import mpi as mpi
from ._arrays import DeviceArray, empty, to_device, zeros
from ._chains import matrix_power, multi_dot
from ._context import Context, release_memory
from ._decompositions import (
    EighResult,
    EigResult,
    QRResult,
    SVDResult,
    eig,
    eigvals,
    qr,
    svd,
    svdvals,
)
from ._errors import AccuracyWarning, CompileError, DeviceError, LinAlgError
from ._evaluate import evaluate
from ._factorization import Factorization, SlogdetResult
from ._factors import cho_factor, cho_solve, cholesky, det, inv, slogdet, solve_triangular
from ._hermitian import eigh, eigvalsh
from ._kernel import Kernel
from ._least_squares import cond, lstsq, pinv
from ._lu import lu_factor, lu_solve
from ._matmul import matmul
from ._norms import matrix_norm, matrix_rank, norm, vector_norm
from ._operator import Operator
from ._pin import Pin, pin
from ._report import Report, last_report
from ._solve import factor, solve
from ._system import Device, add_wheel_folders, devices, repeat_build_warning
from ._tensors import tensorinv, tensorsolve

__all__ = [
    "AccuracyWarning",
    "CompileError",
    "Context",
    "Device",
    "DeviceArray",
    "DeviceError",
    "EigResult",
    "EighResult",
    "Factorization",
    "Kernel",
    "LinAlgError",
    "Operator",
    "Pin",
    "QRResult",
    "Report",
    "SVDResult",
    "SlogdetResult",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cond",
    "det",
    "devices",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "empty",
    "evaluate",
    "factor",
    "inv",
    "last_report",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pin",
    "pinv",
    "qr",
    "release_memory",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    "to_device",
    "vector_norm",
    "zeros",
]
__version__: str = _native.tow_version()

# Their pickles then name no private module.
for _result in (EighResult, EigResult, QRResult, SlogdetResult, SVDResult):
    _result.__module__ = __name__

add_wheel_folders()
repeat_build_warning()
del add_wheel_folders, repeat_build_warning
