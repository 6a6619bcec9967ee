"""Reads an OBJ or STL file through meshio, and makes it fit for RWG functions or says why not."""

import io
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from surface import Integers, Real, Surface, edges_of, from_triangles

SAME = 1e-6  # points are one if they are this close, as a part of the whole mesh's size
FLAT = 1e-5  # a point is on an edge if it is this close, as a part of the edge's length

Note = Callable[[str], object]


class MeshError(Exception):
    """The file cannot be used, for the reason given."""


def read(path: Path, note: Note = print) -> Surface:
    """Return the surface in a file. `note` is told of each repair, and of rims and junctions."""
    points, faces = _load(path)
    numbers = _welded(points)
    faces = [numbers[block] for block in faces]
    repeated = sum(len(block) - len(_distinct(block)) for block in faces)
    pieces = []
    for block in faces:
        points, triangles = _split(points, _distinct(block))
        pieces.append(triangles)
    triangles = np.concatenate(pieces)

    flat = _is_flat(points[triangles])
    kept = _distinct(triangles[~flat])
    repeated += len(triangles[~flat]) - len(kept)
    if len(kept) == 0:
        raise MeshError("none of its faces has any area")
    ends, which, sharing = np.unique(
        edges_of(kept), axis=0, return_inverse=True, return_counts=True
    )
    _refuse_hanging_points(points, ends[sharing == 1])
    alone = (sharing[which].reshape(-1, 3) == 1).all(axis=1)
    if alone.any():
        raise MeshError(
            f"the triangle at {_place(points[kept[alone][0]])} shares no edge with another, so no"
            f" current can flow on it ({alone.sum()} are like that); join it or cut it up"
        )
    for what, count in {
        "triangles with no area, left out": flat.sum(),
        "repeated faces, left out": repeated,
        "edges on an open rim, which no current crosses": np.sum(sharing == 1),
        "edges of three or more triangles, taken as junctions": np.sum(sharing > 2),
    }.items():
        if count:
            note(f"{what}: {count}")
    return from_triangles(points, kept)


def _load(path: Path) -> tuple[Real, list[Integers]]:
    """Return the points that are used, and an array of faces for each number of corners."""
    try:
        import meshio
    except ImportError:
        raise MeshError("reading a mesh takes meshio: pip install meshio") from None
    try:
        if path.suffix.lower() == ".obj":
            mesh = meshio.obj.read(io.StringIO("\n".join(_plain_obj(_text(path.read_bytes())))))
        elif path.suffix.lower() == ".stl":
            mesh = _read_stl(path, meshio.stl.read)
        else:
            raise MeshError("its name must end in .obj or .stl")
    except OSError as error:
        raise MeshError(error.strerror) from None
    except (ValueError, IndexError, meshio.ReadError) as error:
        reason = str(error) or "it ends within a facet"
        raise MeshError(f"it is not valid {path.suffix[1:].upper()}: {reason}") from None

    blocks = [np.asarray(block.data, np.int64) for block in mesh.cells]
    if not blocks:
        raise MeshError("it has no faces")
    used = np.unique(np.concatenate([block.ravel() for block in blocks]))
    if used[0] < 0 or used[-1] >= len(mesh.points):
        wrong = used[0] if used[0] < 0 else used[-1]
        raise MeshError(f"a face names vertex {wrong + 1}, but they are 1 to {len(mesh.points)}")
    points = np.asarray(mesh.points, np.float64)[used]
    if not np.isfinite(points).all():
        raise MeshError("a vertex has a NaN or an infinity")
    return points, [
        np.searchsorted(used, np.concatenate([each for each in blocks if each.shape[1] == corners]))
        for corners in sorted({block.shape[1] for block in blocks})
    ]


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def _plain_obj(text: str) -> Iterator[str]:
    """Leave only positions and faces.

    meshio refuses normals unless each vertex has one, and misreads faces that count backwards.
    """
    vertices = 0
    for line in re.sub(r"\\\s*\n", " ", text).splitlines():
        kind, *words = line.partition("#")[0].split() or [""]
        if kind in ("v", "f") and len(words) < 3:
            raise ValueError(f"the line {line.strip()!r} needs three numbers")
        if kind == "v":
            vertices += 1
            yield f"v {' '.join(words[:3])}"
        elif kind == "f":
            numbers = [int(word.partition("/")[0]) for word in words]
            yield f"f {' '.join(str(n + vertices + 1 if n < 0 else n) for n in numbers)}"


def _read_stl(path: Path, reader: Callable[[Path], Any]) -> Any:
    content = path.read_bytes()
    if len(content) == 84 + 50 * int.from_bytes(content[80:84], "little"):
        return reader(path)
    if b"\0" in content:
        raise ValueError("it is not UTF-8 text, and its length does not fit its count of triangles")
    # meshio takes only lower case and single spaces, and no empty line at the end.
    lines = (" ".join(line.split()) for line in _text(content).lower().splitlines())
    facets = [line for line in lines if line.startswith(("facet", "vertex"))]
    if not re.search(r"(?i)endsolid[^\n\r]*\s*\Z", _text(content[-1000:])):
        raise ValueError("it does not end in endsolid, so it may have been cut short")
    with tempfile.TemporaryDirectory() as folder, np.errstate(over="ignore"):
        plain = Path(folder, "plain.stl")
        plain.write_text("\n".join(["solid".ljust(100), *facets, "endsolid"]), encoding="utf-8")
        return reader(plain)


def _welded(points: Real) -> Integers:
    """Return, for each point, the first that is at the same place."""
    places, first, which = np.unique(points, axis=0, return_index=True, return_inverse=True)
    close = KDTree(places).query_pairs(
        SAME * np.linalg.norm(np.ptp(places, axis=0)), output_type="ndarray"
    )
    links = coo_array((np.ones(len(close)), tuple(close.T)), shape=(len(places),) * 2)
    groups = csgraph.connected_components(links, directed=False)[1]
    leaders = np.unique(groups, return_index=True)[1]
    return np.asarray(first[leaders[groups[which]]])


def _distinct(faces: Integers) -> Integers:
    return faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]


def _normals(corners: Real) -> Real:
    """As long as twice each triangle's area."""
    a, b, c = np.moveaxis(corners, -2, 0)
    return np.cross(b - a, c - a)


def _split(points: Real, faces: Integers) -> tuple[Real, Integers]:
    """Cut quadrilaterals along their better diagonal, and larger faces round a new middle point."""
    if faces.shape[1] == 3:
        return points, faces
    if faces.shape[1] == 4:
        ways = faces[:, [[[0, 1, 2], [0, 2, 3]], [[1, 2, 3], [1, 3, 0]]]]
        normals = _normals(points[ways])
        agreement = (normals[:, :, 0] * normals[:, :, 1]).sum(axis=-1)
        diagonals = np.linalg.norm(points[faces[:, 2:]] - points[faces[:, :2]], axis=2)
        merit = agreement * diagonals[:, ::-1] ** 2
        pieces = ways[np.arange(len(faces)), merit.argmax(axis=1)]
    else:
        middles = np.broadcast_to(len(points) + np.arange(len(faces))[:, None], faces.shape)
        points = np.concatenate([points, points[faces].mean(axis=1)])
        pieces = np.stack([faces, np.roll(faces, -1, axis=1), middles], axis=2)
    normals = _normals(points[pieces])
    facing = (normals * normals.sum(axis=1, keepdims=True)).sum(axis=-1)
    folded = ((facing <= 0) & ~_is_flat(points[pieces])).any(axis=1)
    if folded.any():
        raise MeshError(
            f"the face at {_place(points[faces[folded][0]])} crosses itself or is far from convex;"
            " export the mesh as triangles"
        )
    return points, pieces.reshape(-1, 3)


def _is_flat(corners: Real) -> Any:
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=-2), axis=-1).max(axis=-1)
    return np.linalg.norm(_normals(corners), axis=-1) <= FLAT * longest**2


def _refuse_hanging_points(points: Real, rim: Integers) -> None:
    """Where a corner lies within another triangle's edge, a surface that looks whole has a slit."""
    if len(rim) == 0:
        return
    corners, (first, second) = points[np.unique(rim)], points[rim.T]
    within = (1 - FLAT) * np.linalg.norm(second - first, axis=1) / 2
    found = KDTree(corners).query_ball_point((first + second) / 2, within)
    edge = np.repeat(np.arange(len(rim)), [len(each) for each in found])
    near = corners[np.concatenate(found).astype(np.int64)]
    hanging = _is_flat(np.stack([first[edge], near, second[edge]], axis=1))
    if hanging.any():
        raise MeshError(
            f"the vertex at {_place(near[hanging][:1])} lies within an edge of another face, so no"
            " current could cross there; remesh so that faces meet edge to edge"
        )


def _place(corners: Real) -> str:
    return "({:.6g}, {:.6g}, {:.6g})".format(*corners.mean(axis=0))
