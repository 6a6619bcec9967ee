"""Calls of LAPACK's interface, and problems whose arrays have other data between their columns."""

import ctypes
import os
from pathlib import Path

import numpy as np
import scipy.linalg

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
DROP_IN = BUILD / "lib/libtowline_lapack.so.0"
DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
ROUTINES = ("gesv", "getrf", "getrs", "getri", "posv", "potrf", "potrs", "gemm", "trsm")
PADDING = -777


def call(library, name, *arguments):
    """Gives info, or None from the BLAS. Like most C callers, it passes no lengths of strings."""

    def converted(value):
        if isinstance(value, str):
            return value.encode()
        if isinstance(value, int):
            return ctypes.byref(ctypes.c_int(value))
        return ctypes.c_void_p(value.ctypes.data)

    info = [] if name[1:] in ("gemm", "trsm") else [np.full(2, PADDING, np.int32)]
    getattr(library, f"{name}_")(*map(converted, [*arguments, *info]))
    assert all(each[1] == PADDING for each in info)
    return int(info[0][0]) if info else None


def padded(matrix, extra=3):
    """A column-major copy, and its leading dimension."""
    rows, columns = matrix.shape
    whole = np.full((rows + extra, columns + 1), PADDING, matrix.dtype, order="F")
    whole[:rows, :columns] = matrix
    return whole[:rows, :columns], rows + extra


def padding_is_intact(view):
    rows, columns = view.shape
    return (view.base[rows:] == PADDING).all() and (view.base[:, columns:] == PADDING).all()


def random(letter, rows, columns, seed=0):
    parts = np.random.default_rng([seed, rows, columns]).uniform(-1, 1, (2, rows, columns))
    return (parts[0] + 1j * parts[1] if letter in "cz" else parts[0]).astype(DTYPES[letter])


def positive_definite(letter, n):
    a = random(letter, n, n)
    a = a @ a.conj().T + np.eye(n, dtype=a.dtype)
    return (a + a.conj().T) / 2


def triangle(a, uplo):
    return np.triu(a) if uplo in "Uu" else np.tril(a)


def with_other_triangle(a, uplo, value):
    return np.where(triangle(np.ones(a.shape, bool), uplo), a, a.dtype.type(value))


def op(a, trans):
    return {"N": a, "T": a.T, "C": a.conj().T}[trans.upper()]


def is_product(result, *factors):
    """By backward error, worked out in double precision."""
    product, size = factors[0].astype(complex), np.linalg.norm(factors[0].astype(complex), 1)
    for factor in factors[1:]:
        product, size = product @ factor, size * np.linalg.norm(factor, 1)
    bound = 10 * np.finfo(result.dtype).eps * len(factors[-1]) ** 0.5 * size
    return np.linalg.norm(result - product, 1) <= bound


def is_lu_of(a, lu, pivots):
    k = min(a.shape)
    a = a.copy()
    for row, pivot in enumerate(pivots[:k]):
        assert row < pivot <= len(a)
        a[[row, pivot - 1]] = a[[pivot - 1, row]]
    lower = np.tril(lu[:, :k], -1) + np.eye(len(a), k, dtype=a.dtype)
    return np.abs(lower).max() <= 1.415 and is_product(a, lower, np.triu(lu[:k]))


def is_cholesky_of(a, factor, uplo):
    part = triangle(factor, uplo)
    lower = part.conj().T if uplo in "Uu" else part
    return is_product(a, lower, lower.conj().T)


def lu_factors(a):
    lu, pivots = scipy.linalg.lu_factor(a)
    return lu, pivots.astype(np.int32) + 1


def cholesky_factor(a, uplo):
    return with_other_triangle(scipy.linalg.cholesky(a, lower=uplo in "Ll"), uplo, np.nan)


def example(name, n=12):
    """Valid arguments for a routine."""
    letter, routine = name[0], name[1:]
    a = positive_definite(letter, n) if routine.startswith("po") else random(letter, n, n)
    pivots = np.zeros(n, np.int32)
    if routine in ("getrs", "getri"):
        a, pivots = lu_factors(a)
    a = padded(cholesky_factor(a, "L") if routine == "potrs" else a)
    b, c = (padded(random(letter, n, n, seed)) for seed in (1, 2))
    alpha, beta, work = (np.full(n, value, DTYPES[letter]) for value in (0.5, -2, 0))
    return {
        "gesv": [n, n, *a, pivots, *b],
        "getrf": [n, n, *a, pivots],
        "getrs": ["C", n, n, *a, pivots, *b],
        "getri": [n, *a, pivots, work, n],
        "posv": ["U", n, n, *a, *b],
        "potrf": ["L", n, *a],
        "potrs": ["L", n, n, *a, *b],
        "gemm": ["N", "T", n, n, n, alpha, *a, *b, beta, *c],
        "trsm": ["R", "U", "N", "U", n, n, alpha, *a, *b],
    }[routine]
