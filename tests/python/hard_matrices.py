"""Stacks that strain a decomposition, and the comparison with LAPACK on them."""

import numpy as np

from matrices import adjoint, wide

ORDERS = [1, 2, 3, 5, 8, 13, 16, 23, 32, 45, 64]


def random(dtype, *shape):
    rng = np.random.default_rng(shape)
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def hard(dtype, m, n, hermitian=False):
    """With repeated, zero and graded values, graded entries, and near the ends of the range."""
    k, info = min(m, n), np.finfo(dtype)
    steps = np.arange(k)
    grades = float(info.eps) ** (steps / max(k - 1, 1))
    spectra = np.array([steps * 0 + 1, steps // 3, steps == 0, steps % 2, grades, 1 + grades])
    u = np.linalg.qr(wide(random(dtype, len(spectra), m, k))).Q
    v = u if hermitian else np.linalg.qr(wide(random(dtype, len(spectra), n, k + 1))).Q[..., :k]
    signs = (-1) ** steps if hermitian else 1
    plain = wide(random(dtype, 3, m, n))
    slope = np.outer(*(float(info.eps) ** np.linspace(0, 1, length) for length in (m, n)))
    a = np.array(
        [
            *(u * (spectra * signs)[:, None] @ adjoint(v)),
            *plain,
            *(plain[0] * scale for scale in (slope, slope[::-1, ::-1], 1e-9, 1e9)),
            *(plain[1] * float(scale) for scale in (info.tiny / info.eps, info.max / 1024)),
            *(plain[2] * float(scale) for scale in (info.tiny**0.6, info.max**0.6)),
            np.zeros((m, n)),
            np.ones((m, n)),
            np.eye(m, n),
            np.eye(m, n, 1) + np.eye(m, n, -1) + np.eye(m, n) * abs(np.arange(n) - n // 2),
        ]
    )
    return (a / 2 + adjoint(a) / 2 if hermitian else a).astype(dtype)


def residuals(product, a):
    size = abs(wide(a)).max((1, 2), keepdims=True)
    return abs((product - a) / np.where(size > 0, size, 1)).max((1, 2))


def skew(q):
    return abs(adjoint(wide(q)) @ q - np.eye(q.shape[-1])).max((1, 2))


def assert_like_lapack(errors_of, ours, lapacks, a, times=10):
    """No member's errors are over so many times LAPACK's on it, or on the stack's median member."""
    for mine, theirs in zip(errors_of(*ours), errors_of(*lapacks), strict=True):
        floor = max(np.median(theirs), np.finfo(a.dtype).eps)
        assert (mine <= times * np.maximum(theirs, floor)).all(), (a.shape, mine, theirs)


def each(function, *stacks, **keywords):
    """SciPy works in the array's own precision, as NumPy does not."""
    found = [function(*members, **keywords) for members in zip(*stacks, strict=True)]
    return (
        [*map(np.array, zip(*found, strict=True))] if type(found[0]) is tuple else np.array(found)
    )
