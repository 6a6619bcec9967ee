"""QR, eigenvalues and singular values, with the arguments and results of `numpy.linalg`.

Each function takes a matrix or a stack, as a NumPy array, anything that NumPy makes one of, or a
device array, and gives its results in the same kind of memory.
"""

from typing import Any, Literal, NamedTuple, overload

import numpy as np

from . import _native
from ._linalg import DeviceChoice, Request, rearranged
from ._options import choose

_MODES = dict.fromkeys(["reduced", "complete", "r", "raw"], 0)

# Not found by calling NumPy, whose functions a program may have replaced with these.
_NUMPY_GIVES_REALS = np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0"


class QRResult(NamedTuple):
    """``a = Q @ R``."""

    Q: Any
    R: Any


class EighResult(NamedTuple):
    """Real eigenvalues in ascending order, and the eigenvectors as columns."""

    eigenvalues: Any
    eigenvectors: Any


class EigResult(NamedTuple):
    """Eigenvalues in no given order, and the eigenvectors as columns of length 1."""

    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    """``a = U @ diag(S) @ Vh``, with ``S`` in descending order."""

    U: Any
    S: Any
    Vh: Any


@overload
def qr(
    a: object, mode: Literal["reduced", "complete"] = ..., *, device: DeviceChoice = ...
) -> QRResult: ...
@overload
def qr(a: object, mode: Literal["r", "raw"], *, device: DeviceChoice = ...) -> Any: ...
def qr(a: object, mode: str = "reduced", *, device: DeviceChoice = None) -> Any:
    """Factors ``a`` into orthonormal columns and an upper triangle, as `numpy.linalg.qr` does.

    ``mode`` "reduced" gives the fewest columns of ``Q``, "complete" a square ``Q``, "r" only ``R``,
    and "raw" LAPACK's reflectors, transposed, and their factors.
    """
    choose("qr", "mode", mode, _MODES)
    request = Request("qr", device, a)
    m, n = request.rows, request.columns
    if mode == "raw":
        reflectors, tau = request.output(n, m), request.output(min(m, n))
        request.run(_native.tow_qr_reflectors, request.a, rearranged(reflectors, -1, -2), tau)
        return reflectors, tau
    inner = m if mode == "complete" else min(m, n)
    q, r = None if mode == "r" else request.output(m, inner), request.output(inner, n)
    request.run(_native.tow_qr, request.a, q, r)
    return r if q is None else QRResult(q, r)


def _is_real(request: Request, values: Any) -> bool:
    """Whether the installed NumPy would give real arrays."""
    on_host = isinstance(values, np.ndarray)
    return on_host and request.dtype.kind == "f" and not values.imag.any() and _NUMPY_GIVES_REALS


def eig(a: object, *, device: DeviceChoice = None) -> EigResult:
    """Solves ``a @ v = w * v`` for any square ``a``, as `numpy.linalg.eig` does.

    The results are real where NumPy's would be, but device arrays are always complex.
    """
    request = Request("eig", device, a, square=True)
    n, dtype = request.rows, np.promote_types(request.dtype, np.complex64)
    values, vectors = request.output(n, dtype=dtype), request.output(n, n, dtype=dtype)
    request.run(_native.tow_eig, request.a, values, vectors)
    if _is_real(request, values):
        return EigResult(values.real.copy(), vectors.real.copy())
    return EigResult(values, vectors)


def eigvals(a: object, *, device: DeviceChoice = None) -> Any:
    """The eigenvalues alone of `eig`."""
    request = Request("eigvals", device, a, square=True)
    values = request.output(request.rows, dtype=np.promote_types(request.dtype, np.complex64))
    request.run(_native.tow_eigvals, request.a, values)
    return values.real.copy() if _is_real(request, values) else values


def svd(
    a: object,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    device: DeviceChoice = None,
) -> Any:
    """The singular value decomposition, as `numpy.linalg.svd` gives it.

    It returns an `SVDResult`, or without ``compute_uv`` the singular values alone. With
    ``full_matrices`` both ``U`` and ``Vh`` are square. With ``hermitian`` only the lower triangle
    is read. A NaN or an infinity raises `LinAlgError`.
    """
    request = Request("svd", device, a, square=hermitian)
    m, n = request.rows, request.columns
    k = min(m, n)
    s = request.output(k, dtype=request.real)
    u = request.output(m, m if full_matrices else k) if compute_uv else None
    vh = request.output(n if full_matrices else k, n) if compute_uv else None
    assume_a = _native.TOW_ASSUME_HERMITIAN if hermitian else _native.TOW_ASSUME_GENERAL
    request.run(_native.tow_svd, request.a, u, s, vh, assume_a=assume_a)
    return SVDResult(u, s, vh) if compute_uv else s


def svdvals(x: object, /, *, device: DeviceChoice = None) -> Any:
    """The singular values alone of `svd`, as `numpy.linalg.svdvals`."""
    request = Request("svdvals", device, x)
    s = request.output(min(request.rows, request.columns), dtype=request.real)
    request.run(_native.tow_svd, request.a, None, s, None)
    return s
