"""Test systems, and the measures by which their solutions are judged."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from poses import HAS_SLOW_DOUBLES

M = np.array([[2.0, 1.0], [0.0, 4.0]])
B = np.array([4.0, 8.0])
X = np.array([1.0, 2.0])
N = np.arange(1.0, 10.0).reshape(3, 3)
for constant in (M, B, X, N):
    constant.flags.writeable = False

GPU_ORDER = 1100 if HAS_SLOW_DOUBLES else 700  # large enough for auto to want the GPU


def random(shape, dtype="float64", seed=0):
    """Uniform in [-1, 1), in both parts."""
    dtype = np.dtype(dtype)
    parts = 2 if dtype.kind == "c" else 1
    values = np.random.default_rng(seed).random((*shape, parts), np.finfo(dtype).dtype)
    values *= 2
    values -= 1
    return values.view(dtype).reshape(shape)


def system(n, columns=None, dtype="float64", seed=0):
    """A well-conditioned matrix that needs pivoting in every column, and a right-hand side."""
    a = random((n, n), dtype, seed)
    a[np.random.default_rng(seed).permutation(n), np.arange(n)] += 3 * np.sqrt(n)
    return a, random((n,) if columns is None else (n, columns), dtype, seed + 1)


def hankel(n, dtype):
    """A random matrix of any order that takes no memory."""
    return sliding_window_view(random((2 * n - 1,), dtype), n)


def with_spectrum(n, dtype, moduli):
    """A dense matrix whose singular values are moduli(count), made in n^2 steps.

    It is a circulant with random phases, whose rows and columns are then shuffled.
    """
    rng = np.random.default_rng(n)
    is_complex = np.dtype(dtype).kind == "c"
    count = n if is_complex else n // 2 + 1
    spectrum = rng.permutation(moduli(count)).astype(complex)
    # A real matrix has real eigenvalues at the two ends of its spectrum.
    spectrum[1:-1] *= np.exp(2j * np.pi * rng.random(count))[1:-1]
    first = np.fft.ifft(spectrum) if is_complex else np.fft.irfft(spectrum, n)
    circulant = sliding_window_view(np.tile(first.astype(dtype), 2), n)
    return circulant[rng.permutation(n)].take(rng.permutation(n), axis=1)


def wide(array):
    array = np.asarray(array)
    return array.astype(np.promote_types(array.dtype, np.float64), copy=False)


def column_norms(array):
    return np.abs(array).sum(axis=0)


def backward_errors(a, b, *solutions):
    """For each solution, the largest |b - a x| / (|a| |x|) of its columns, in the 1-norm."""
    a, b = wide(a), wide(b)
    norm = column_norms(a).max(initial=0)
    tiny = np.finfo(float).tiny
    return [
        np.max(column_norms(b - a @ x) / max(norm, tiny) / (column_norms(x) + tiny), initial=0)
        for x in map(wide, solutions)
    ]


def assert_solves(a, b, x):
    """The residual that every solve promises."""
    x = np.asarray(x)
    assert x.shape == np.shape(b)
    assert backward_errors(a, b, x)[0] <= 30 * np.sqrt(len(x)) * np.finfo(x.dtype).eps


def assert_near(x, expected):
    """For small systems whose answer is known."""
    x = np.asarray(x)
    assert x.shape == np.shape(expected)
    np.testing.assert_allclose(x, expected, rtol=200 * np.finfo(x.dtype).eps, atol=0)
