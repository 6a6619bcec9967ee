"""Seeded systems in host memory, and the check of their solutions.

Both run on all cores and without BLAS, whose threads spin after a call and would slow the next.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from cases import Case
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_ELEMENTS = 1 << 19
# Far below single precision, and no scaling undoes it, so refinement cannot converge.
NEAR_DEPENDENCE = 1e-8


def _randomize(array: Array, seed: int) -> None:
    parts = array.view(array.real.dtype)
    np.random.default_rng(seed).random(out=parts, dtype=parts.dtype)
    parts -= 0.5


class Problems:
    """Holds one system at a time, reusing its memory: fresh pages cost more than the numbers."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        self._memory: Array = np.empty(0, np.uint8)
        self._filled: tuple[int, str, str] | None = None

    def system(self, case: Case) -> tuple[Array, Array]:
        """Return a and b. In Fortran order, a is the transpose of the same memory."""
        if self._filled != (case.n, case.dtype, case.matrix):
            self._fill(case)
        self._order = case.order
        b = np.empty((case.columns, case.n), case.dtype)
        _randomize(b, case.n)
        self._b: Array = b[0] if case.columns == 1 else b.T
        return self._rows if case.order == "C" else self._rows.T, self._b

    def _fill(self, case: Case) -> None:
        n = case.n
        size = n * n * np.dtype(case.dtype).itemsize
        if self._memory.size < size:
            self._memory = np.empty(size, np.uint8)
        rows = self._rows = self._memory[:size].view(case.dtype).reshape(n, n)
        step = max(1, BLOCK_ELEMENTS // n)
        self._blocks = [slice(start, start + step) for start in range(0, n, step)]
        if case.matrix == "scattering":
            from cylinder import impedance_matrix

            moments = impedance_matrix(n, 100.0)

        def fill(block: slice) -> None:
            part = rows[block]
            if case.matrix == "scattering":
                part[...] = moments[block]
            else:
                _randomize(part, block.start)
            if case.matrix == "ill-conditioned":
                part[:, -1] = part[:, 0] + NEAR_DEPENDENCE * part[:, -1]

        def mirror(block: slice) -> None:
            square = rows[block, block]
            square[...] = np.triu(square) + np.triu(square, 1).T
            rows[block, : block.start] = rows[: block.start, block].T

        def measure(block: slice) -> tuple[float, Array]:
            sizes = np.abs(rows[block])
            return float(sizes.sum(axis=1).max()), sizes.sum(axis=0)

        list(self._pool.map(fill, self._blocks))
        if case.matrix == "symmetric":
            list(self._pool.map(mirror, self._blocks))
        largest_row, column_sums = 0.0, np.zeros(n)
        for row, columns in self._pool.map(measure, self._blocks):
            largest_row = max(largest_row, row)
            column_sums += columns
        self._norms = {"C": float(column_sums.max()), "F": largest_row}
        self._filled = (n, case.dtype, case.matrix)

    def backward_error(self, x: Array) -> float:
        """Return |b - a x| / (|a| |x|) in the 1-norm, and raise unless Towline would accept it.

        Many columns are checked through one random combination of them all.
        """
        b = self._b
        if x.shape != b.shape or x.dtype != b.dtype:
            message = f"wrong answer: {x.dtype} {x.shape} instead of {b.dtype} {b.shape}"
            raise ArithmeticError(message)
        n = len(b)
        weights = np.random.default_rng(0).uniform(1, 2, b.size // n)
        x, b = (np.einsum("ij,j", array.reshape(n, -1), weights) for array in (x, b))
        return self._error(x, b)

    def error_of_square(self, product: Array) -> float:
        """Return the same for a (a b) = product."""
        return self._error(self._times(self._b), product)

    def _times(self, x: Array) -> Any:
        rows = self._rows
        if self._order == "C":
            parts = self._pool.map(lambda s: np.einsum("ij,j", rows[s], x), self._blocks)
            return np.concatenate(list(parts))
        return sum(self._pool.map(lambda s: np.einsum("ij,i", rows[s], x[s]), self._blocks))

    def _error(self, x: Array, b: Array) -> float:
        error = float(
            np.abs(b - self._times(x)).sum() / (self._norms[self._order] * np.abs(x).sum())
        )
        if not error < 30 * np.sqrt(len(b)) * np.finfo(self._rows.dtype).eps:
            message = f"wrong answer: the backward error is {error:.1e}"
            raise ArithmeticError(message)
        return error
