"""eigh and eigvalsh, with the arguments of `numpy.linalg` and those of `scipy.linalg`."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from . import _native
from ._decompositions import EighResult
from ._errors import LinAlgError
from ._factorization import triangle_of
from ._linalg import DeviceChoice, Request
from ._options import choose

_TRIANGLES = {"L": _native.TOW_TRIANGLE_LOWER, "U": _native.TOW_TRIANGLE_UPPER}
_TRIANGLES |= {letter.lower(): triangle for letter, triangle in _TRIANGLES.items()}
# SciPy's, by whether there is a b and whether there is a subset.
_DRIVERS = {
    (False, False): ("ev", "evd", "evr", "evx"),
    (False, True): ("evr", "evx"),
    (True, False): ("gv", "gvd", "gvx"),
    (True, True): ("gvx",),
}


class _Keywords(TypedDict, total=False):
    b: object
    lower: bool | None
    overwrite_a: bool
    overwrite_b: bool
    type: int
    check_finite: bool
    subset_by_index: Sequence[int] | None
    subset_by_value: Sequence[float] | None
    driver: str | None
    device: DeviceChoice


def _request(
    call: str, a: object, second: Any, b: object, lower: bool | None, device: DeviceChoice
) -> tuple[Request, int]:
    """With the triangle that is read. The second argument is NumPy's UPLO, or SciPy's b."""
    if second is None or not (isinstance(second, str) or np.isscalar(second)):
        if second is not None and b is not None:
            raise TypeError(f"{call}: b is given twice")
        second, b = "L", b if second is None else second
    triangle = choose(call, "UPLO", second, _TRIANGLES)
    if lower is not None:
        if lower and triangle != _native.TOW_TRIANGLE_LOWER:
            raise ValueError(f"{call}: UPLO names the upper triangle, and lower the other")
        triangle = triangle_of(lower)
    request = Request(call, device, a, square=True, b=b)
    if b is not None:
        shape = request.arrays["b"].shape
        if shape[-2:] != request.a.shape[-2:]:
            raise LinAlgError(f"{call}: b has shape {shape}, but a has {request.a.shape}")
        request.broadcast("b", shape[:-2])
    return request, triangle


def _decompose(
    request: Request,
    triangle: int,
    with_vectors: bool,
    problem: int,
    by_index: Sequence[int] | None,
    by_value: Sequence[float] | None,
    driver: str | None,
) -> Any:
    call, n, b = request.call, request.rows, request.arrays.get("b")
    if driver is not None:
        fitting = _DRIVERS[b is not None, by_index is not None or by_value is not None]
        choose(call, "for this problem, driver", driver, dict.fromkeys(fitting, 0))
    if b is None:
        problem = 1
    elif problem not in (1, 2, 3):
        raise ValueError(f"{call}: type must be 1, 2 or 3, not {problem!r}")
    first, places, low, high, counts = 0, n, -math.inf, math.inf, None
    if by_index is not None:
        if by_value is not None:
            raise ValueError(f"{call}: give subset_by_index or subset_by_value, but not both")
        first, last = map(int, by_index)
        if not 0 <= first <= last < n:
            raise ValueError(
                f"{call}: subset_by_index is [{first}, {last}], "
                f"but must be in order and within [0, {n - 1}]"
            )
        places = last + 1 - first
    elif by_value is not None:
        low, high = map(float, by_value)
        if not low < high:
            raise ValueError(f"{call}: subset_by_value is [{low}, {high}], but must ascend")
        counts = np.empty(request.stack, np.int64)

    parts = [request.output(places, dtype=request.real)]
    parts += [request.output(n, places)] if with_vectors else []
    if places == n and problem == 1 and counts is None:
        function = _native.tow_eigh if with_vectors else _native.tow_eigvalsh
        request.run(function, request.a, b, *parts, triangle=triangle)
    else:
        outputs = parts[0], parts[1] if with_vectors else None, counts
        subset = int(problem), low, high, first
        request.run(_native.tow_eigh_subset, request.a, b, *subset, *outputs, triangle=triangle)
    if counts is not None:
        count = int(counts.max(initial=0))
        if (counts != count).any():
            raise ValueError(
                f"{call}: the matrices have from {counts.min()} to {count} eigenvalues in "
                "subset_by_value, so those make no stack"
            )
        parts = [part[..., :count].copy() for part in parts]
    return EighResult(*parts) if with_vectors else parts[0]


@overload
def eigh(
    a: object,
    UPLO: object = ...,
    *,
    eigvals_only: Literal[False] = ...,
    **keywords: Unpack[_Keywords],
) -> EighResult: ...
@overload
def eigh(
    a: object, UPLO: object = ..., *, eigvals_only: bool, **keywords: Unpack[_Keywords]
) -> Any: ...
def eigh(
    a: object,
    UPLO: object = "L",
    *,
    b: object = None,
    lower: bool | None = None,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
    device: DeviceChoice = None,
) -> Any:
    """Solves ``a @ v = w * v`` for a Hermitian ``a``, as NumPy's ``eigh`` and SciPy's do.

    Parameters
    ----------
    a : (..., n, n) array
        The matrix.
    UPLO : "L" or "U"
        The only triangle that is read. An array in this place is ``b``, as in SciPy.
    b : (..., n, n) array, optional
        A positive definite matrix. The problem is then ``a @ v = w * b @ v``, and
        ``v.conj().T @ b @ v`` is the identity.
    lower : bool, optional
        SciPy's way to name the triangle.
    eigvals_only : bool
        Returns the eigenvalues alone, as `eigvalsh` does.
    type : 1, 2 or 3
        With ``b``, 2 asks for ``a @ b @ v = w * v``, and 3 for ``b @ a @ v = w * v``.
    subset_by_index : (first, last), optional
        The numbers of the eigenvalues that are wanted, from 0 for the lowest, and both included.
    subset_by_value : (low, high), optional
        Those above ``low`` and up to ``high``. Each matrix of a stack must have as many.
    overwrite_a, overwrite_b, check_finite, driver
        Have no effect. Nothing is overwritten, and a NaN or an infinity raises `LinAlgError`.
    device : str or Device, optional
        As in `solve`.
    """
    request, triangle = _request("eigh", a, UPLO, b, lower, device)
    return _decompose(
        request, triangle, not eigvals_only, type, subset_by_index, subset_by_value, driver
    )


def eigvalsh(
    a: object,
    UPLO: object = "L",
    *,
    b: object = None,
    lower: bool | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
    device: DeviceChoice = None,
) -> Any:
    """The eigenvalues alone of `eigh`."""
    request, triangle = _request("eigvalsh", a, UPLO, b, lower, device)
    return _decompose(request, triangle, False, type, subset_by_index, subset_by_value, driver)
