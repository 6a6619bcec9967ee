"""Two boundary-element matrices on a sphere, as formulas and as NumPy's reading of their texts."""

import importlib
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/sphere"))

Names = dict[str, Any]

# Sound-soft scattering by collocation, and the electric-field equation on RWG functions. Near a
# triangle, the singular part is taken out of the rule and integrated along the edges.
SOFT = """
i = index(0); j = index(1); c = range(3); e = range(3); q = range(7)
h = sum((x[i,c] - x[j,c])*n[j,c], c)
near = sum((x[i,c] - x[j,c])**2, c) < reach**2
r = max(sqrt(sum((x[i,c] - y[j,q,c])**2, c)), 1e-30)
g = where(near, expm1(1j*k*r), exp(1j*k*r))
smooth = area[j]*sum(w[q]*(h*(g - 1j*k*r*exp(1j*k*r))/r**2 - 1j*k*g)/r, q)
d = v[j,e,c] - x[i,c]; p = sum(d*u[j,e,c], c); la = sum(d*t[j,e,c], c); lb = la + side[j,e]
r0 = max(hypot(p, h), 1e-30); f = asinh(lb/r0) - asinh(la/r0)
b = atan2(p*lb, r0**2 + abs(h)*hypot(lb, r0)) - atan2(p*la, r0**2 + abs(h)*hypot(la, r0))
static = sum(sign(h)*b - 1j*k*(p*f - abs(h)*b), e)
where(i == j, 0.5, 0) + (smooth + where(near, static, 0))/(4*pi)
"""
EFIE: str = importlib.import_module("efie").IMPEDANCE
EFIE_7 = EFIE.replace("p = range(3); q = range(3)", "p = range(7); q = range(7)")

# Barycentric coordinates, each standing for its permutations, and their weights.
_ROOT = 15**0.5
_RULES = {
    3: [(1 / 6, 1 / 3)],
    7: [(1 / 3, 9 / 40), *(((6 + s) / 21, (155 + s) / 1200) for s in (-_ROOT, _ROOT))],
}


def _triangles(unknowns: int) -> tuple[Any, Any]:
    """Points on a golden spiral, and the outward triangles between them, with so many edges."""
    count = unknowns // 3 + 2
    z, turn = np.linspace(1, -1, 2 * count + 1)[1::2], np.arange(count) * np.pi * (3 - 5**0.5)
    points = np.c_[np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    faces = ConvexHull(points).simplices
    return points, np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1])


def _shared_names(corners: Any, points: int) -> Names:
    along = np.roll(corners, -1, axis=1) - corners
    side = np.linalg.norm(along, axis=2)
    across = np.cross(along[:, 0], along[:, 1])
    area = np.linalg.norm(across, axis=1) / 2
    normal, t = across / (2 * area[:, None]), along / side[..., None]
    nodes, w = [], []
    for a, weight in _RULES[points]:
        orbit = [(a, a, a)] if a == 1 / 3 else set(itertools.permutations((a, a, 1 - 2 * a)))
        nodes += sorted(orbit)
        w += [weight] * len(orbit)
    return {
        "v": corners,
        "t": t,
        "u": np.cross(t, normal[:, None]),
        "side": side,
        "area": area,
        "y": np.array(nodes) @ corners,
        "w": np.array(w),
        "mid": corners.mean(axis=1),
        "normal": normal,
        "reach": float(2.1 * side.mean()),
        "k": 2.0,
    }


def soft_names(unknowns: int) -> Names:
    """For an even number of triangles."""
    points, faces = _triangles(unknowns // 2 * 3)
    names = _shared_names(points[faces], 7)
    return {"x": names.pop("mid"), "n": names.pop("normal"), **names}


def efie_names(unknowns: int, rule: int = 3) -> Names:
    """For a number of edges that 3 divides."""
    points, faces = _triangles(unknowns)
    facing: dict[tuple[int, ...], list[tuple[int, int]]] = {}
    for number, face in enumerate(faces.tolist()):
        for corner in face:
            facing.setdefault(tuple(sorted({*face} - {corner})), []).append((number, corner))
    ends = np.array(sorted(facing))
    pairs = np.array([facing[edge] for edge in sorted(facing)])
    length = np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1)
    own = {"tri": pairs[..., 0].copy(), "free": points[pairs[..., 1]], "l": length}
    return {**_shared_names(points[faces], rule), **own, "way": np.array([1.0, -1.0])}


def by_numpy(text: str, rows: Any, columns: Any, names: Names) -> Any:
    """Return these entries. Python runs the text, with an axis of NumPy's for each range."""
    rank = 2 + text.count("range(")
    places = itertools.count(2)

    def along(axis: int, values: Any) -> Any:
        return np.expand_dims(values, [other for other in range(rank) if other != axis])

    def total(value: Any, *axes: Any) -> Any:
        for axis in axes:
            value = np.broadcast_arrays(value, axis)[0].sum(np.argmax(axis.shape), keepdims=True)
        return value

    scope = {**vars(np), "max": np.maximum, "sum": total, **names}
    scope["range"] = lambda length: along(next(places), np.arange(length))
    scope["index"] = lambda axis: along(axis, np.asarray((rows, columns)[axis]))
    *statements, last = text.strip().splitlines()
    exec("\n".join([*statements, f"entries = {last}"]), scope)
    return scope["entries"].reshape(len(rows), len(columns))
