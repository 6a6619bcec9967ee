"""The RWG matrix of tests/python/surfaces.py as a parallel Numba loop, a peer for its formula."""

# mypy: allow-untyped-decorators

import math
from typing import Any

import numba

Point = tuple[float, float, float]
compiled: Any = numba.njit(fastmath=True, error_model="numpy", inline="always")


@compiled
def _less(a: Any, b: Any) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _at(table: Any, i: int, k: int) -> Point:
    return table[i, k, 0], table[i, k, 1], table[i, k, 2]


@numba.njit(error_model="numpy")
def _along_edges(edges: Any, j: int, x: Point, fm: Point, free: Point, k: float) -> Any:
    mid, normal, v, t, u, side, area = edges
    h = _dot(_less(x, mid[j]), normal[j])
    foot = (_dot(fm, _less(x, free)) - h * _dot(fm, normal[j])) / 4 - 1 / k**2
    total = 0.0
    for e in range(3):
        d = _less(_at(v, j, e), x)
        s, la = _dot(d, _at(u, j, e)), _dot(d, _at(t, j, e))
        lb, r0 = la + side[j, e], max(math.hypot(s, h), 1e-30)
        ra, rb = math.hypot(la, r0), math.hypot(lb, r0)
        f = math.asinh(lb / r0) - math.asinh(la / r0)
        angle = math.atan2(s * lb, r0**2 + abs(h) * rb) - math.atan2(s * la, r0**2 + abs(h) * ra)
        total += _dot(fm, _at(u, j, e)) * (r0**2 * f + lb * rb - la * ra) / 8
        total += foot * (s * f - abs(h) * angle)
    return total / area[j]


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def _fill(z: Any, rows: Any, columns: Any, k: float, reach: float, tables: Any, edges: Any) -> None:
    tri, free, y, mid, length, w = tables
    for place in numba.prange(z.size):
        row, column = divmod(numba.int64(place), z.shape[1])
        m, n = rows[row], columns[column]
        total = 0j
        for a in range(2):
            for b in range(2):
                i, j, other = tri[m, a], tri[n, b], _at(free, n, b)
                gap = (mid[i, 0] - mid[j, 0], mid[i, 1] - mid[j, 1], mid[i, 2] - mid[j, 2])
                near = _dot(gap, gap) < reach**2
                for p in range(3):
                    x = _at(y, i, p)
                    fm = _less(x, _at(free, m, a))
                    re = _along_edges(edges, j, x, fm, other, k) if near else 0.0
                    im = 0.0
                    for q in range(3):
                        d = _less(x, _at(y, j, q))
                        r = max(math.sqrt(_dot(d, d)), 1e-30)
                        size = w[q] * (_dot(fm, _less(_at(y, j, q), other)) / 4 - 1 / k**2) / r
                        cosine, sine = math.cos(k * r), math.sin(k * r)
                        re += size * (-2 * math.sin(k * r / 2) ** 2 if near else cosine)
                        im -= size * sine
                    total += (w[p] if a == b else -w[p]) * complex(re, im)
        z[row, column] = 1j * k / (4 * math.pi) * length[m] * length[n] * total


def fill(z: Any, names: dict[str, Any], rows: Any, columns: Any) -> None:
    """Write these rows and columns of the matrix."""
    tables = tuple(names[name] for name in ("tri", "free", "y", "mid", "l", "w"))
    edges = tuple(names[name] for name in ("mid", "normal", "v", "t", "u", "side", "area"))
    _fill(z, rows, columns, names["k"], names["reach"], tables, edges)
