"""A valid call of each operation, with each array that it takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

import towline as tw

S = np.array([[2.0, 1], [1, 3]])
B = np.array([3.0, 4])
PIVOTS = np.array([0, 1], np.int32)
OF_ONE_MATRIX = (
    *("cholesky", "cond", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "pinv", "qr"),
    *("slogdet", "svd", "svdvals", "norm", "vector_norm", "matrix_norm", "matrix_rank"),
)


def _solve_stack(a: Any, b: Any, out: Any, status: Any) -> Any:
    return tw.solve(a, b, out=out, status=status)


CALLS: dict[str, tuple[Callable[..., Any], list[Any]]] = {
    **{name: (getattr(tw, name), [S]) for name in OF_ONE_MATRIX},
    **{name: (getattr(tw, name), [S, B]) for name in ("lstsq", "matmul", "solve")},
    "solve_triangular": (tw.solve_triangular, [S, B]),
    "eigh with b": (lambda a, b: tw.eigh(a, b=b), [S, S + 1]),
    "eigvalsh with b": (lambda a, b: tw.eigvalsh(a, b=b), [S, S + 1]),
    "pinv with rcond": (tw.pinv, [np.stack([S, S]), np.array([1e-9, 1e-9])]),
    "lstsq with rcond": (tw.lstsq, [S, B, np.array(1e-9)]),
    "solve of a stack": (_solve_stack, [np.stack([S, S]), B, S * 0, PIVOTS * 0]),
    "matmul with out": (lambda a, b, out: tw.matmul(a, b, out, beta=1), [S, S, S]),
    "matmul of large integers": (tw.matmul, [np.full((2, 2), 2**30 + 1), np.full(2, 2**30 + 1)]),
    "factor": (lambda a, b, out: tw.factor(a).solve(b, out=out), [S, B, B]),
    "cho_factor": (lambda a, b: tw.cho_solve(tw.cho_factor(a), b), [S, B]),
    "cho_solve": (lambda c, b: tw.cho_solve((c, True), b), [S, B]),
    "matrix_power": (lambda a: tw.matrix_power(a, -2), [S]),
    "matrix_power of integers": (lambda a: tw.matrix_power(a, 3), [np.full((2, 2), 2**20 + 1)]),
    "matrix_rank with tol": (tw.matrix_rank, [S, np.array([1.0, 2])]),
    "multi_dot": (lambda a, b, out: tw.multi_dot([a, a, b], out=out), [S, B, B]),
    "tensorsolve": (tw.tensorsolve, [S, B]),
    "tensorinv": (lambda a: tw.tensorinv(a, 1), [S]),
    "lu_factor": (lambda a, b: tw.lu_solve(tw.lu_factor(a), b), [S, B]),
    "lu_solve": (lambda lu, piv, b: tw.lu_solve((lu, piv), b), [S, PIVOTS, B]),
}


def assert_same(result: Any, expected: Any) -> None:
    pairs = zip(*(x if isinstance(x, tuple) else (x,) for x in (result, expected)), strict=True)
    for ours, theirs in pairs:
        np.testing.assert_array_equal(ours, theirs)
