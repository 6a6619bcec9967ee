"""SciPy's words for what is known of a matrix, and its ``check_finite``."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from . import _native
from ._errors import status_of
from ._factorization import triangle_of
from ._options import Check, choose

Symmetry: TypeAlias = Literal[
    "general", "gen", "symmetric", "sym", "hermitian", "her", "positive definite", "pos"
]
Structure: TypeAlias = (
    Symmetry
    | Literal["diagonal", "tridiagonal", "banded", "upper triangular", "lower triangular"]
    | None
)

SYMMETRIES = {
    **dict.fromkeys(("general", "gen"), _native.TOW_ASSUME_GENERAL),
    **dict.fromkeys(("symmetric", "sym"), _native.TOW_ASSUME_SYMMETRIC),
    **dict.fromkeys(("hermitian", "her"), _native.TOW_ASSUME_HERMITIAN),
    **dict.fromkeys(("positive definite", "pos"), _native.TOW_ASSUME_POSITIVE_DEFINITE),
}
_STRUCTURES = SYMMETRIES | {
    "diagonal": _native.TOW_ASSUME_DIAGONAL,
    "tridiagonal": _native.TOW_ASSUME_TRIDIAGONAL,
    "banded": _native.TOW_ASSUME_GENERAL,  # SciPy too reads every entry, to find the band
    **dict.fromkeys(("upper triangular", "lower triangular"), _native.TOW_ASSUME_TRIANGULAR),
}


def assumed(
    call: str, assume_a: Structure, lower: bool, transposed: bool = False
) -> dict[str, Any]:
    """The keywords of `options` for a matrix, or for a transposed view of it."""
    assumption = choose(call, "assume_a", "gen" if assume_a is None else assume_a, _STRUCTURES)
    if assumption == _native.TOW_ASSUME_TRIANGULAR:
        lower = assume_a == "lower triangular"
    return {"assume_a": assumption, "triangle": triangle_of(bool(lower) != bool(transposed))}


def letting_nan_pass(run: Callable[..., Any], check: Check = "full") -> Any:
    """Makes every check of finite arrays, as SciPy does without ``check_finite``, and else none."""
    try:
        return run(check=check)
    except ValueError as error:
        if status_of(error) != _native.TOW_ERROR_NOT_FINITE:
            raise
    return run(check="none")
