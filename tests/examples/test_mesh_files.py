"""A mesh, as programs save it, gives the right cross section or a message that names the cause."""

import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import efie
import mesh_files
import numpy as np
import pytest
import surface
from surface import Integers, Real, Surface

import towline as tw

# Reading does not depend on the device, and a node need not have meshio.
pytestmark = pytest.mark.source

POINTS, TRIANGLES = surface.sphere_mesh(2)
POINTS = POINTS * [1, 0.8, 0.6] + [0.1, 0.2, 0.3]
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
X, Y, Z = np.eye(3)


def sections(body: Surface, k: float = 2) -> Real:
    names = efie.tables(body, k)
    current = tw.solve(efie.impedance(body, names), efie.excitation(names))
    return efie.cross_sections(names, np.asarray(current), np.radians([0, 50, 130, 180]))


def obj(points: Real = POINTS, faces: Integers = TRIANGLES, corner: str = "{}") -> str:
    lines = ["v {} {} {}".format(*point) for point in points]
    lines += ["f " + " ".join(corner.format(n + 1) for n in face) for face in faces]
    return "\n".join(lines) + "\n"


def loose_obj(faces: Real) -> str:
    """Each face has vertices of its own, and counts backwards from the last."""
    return "".join(obj(face, np.arange(-len(face), 0)[None] - 1) for face in faces)


def ascii_stl(corners: Real = POINTS[TRIANGLES]) -> str:
    facet = "facet normal 0 0 0\n outer loop\n" + 3 * "  vertex {:e} {:e} {:e}\n"
    facets = (facet.format(*each.ravel()) + " endloop\nendfacet\n" for each in corners)
    return f"solid body\n{''.join(facets)}endsolid body\n"


def binary_stl(header: bytes = b"") -> bytes:
    facets = (struct.pack("<12fH", 0, 0, 0, *each.ravel(), 0) for each in POINTS[TRIANGLES])
    return header.ljust(80) + struct.pack("<I", len(TRIANGLES)) + b"".join(facets)


def grid(first: Real, second: Real, cells: int) -> Real:
    """The corners of the quadrilaterals of a parallelogram with these sides."""
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    steps = np.array(list(np.ndindex(cells, cells)))[:, None] + square
    return steps @ np.array([first, second]) / cells


Read = Callable[[str, str | bytes], tuple[Surface, str]]


@pytest.fixture
def read(tmp_path: Path) -> Read:
    def from_content(name: str, content: str | bytes) -> tuple[Surface, str]:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        notes: list[str] = []
        return mesh_files.read(tmp_path / name, notes.append), "\n".join(notes)

    return from_content


@pytest.fixture(scope="module")
def wanted() -> Real:
    return sections(surface.from_triangles(POINTS, TRIANGLES))


FLIPPED = np.where(np.arange(len(TRIANGLES))[:, None] % 3, TRIANGLES, TRIANGLES[:, ::-1])
SHAKEN = POINTS[TRIANGLES] + np.random.default_rng(0).uniform(-1e-7, 1e-7, (len(TRIANGLES), 3, 3))
A, B, C = TRIANGLES[0]
M, HALFWAY = len(POINTS), np.r_[POINTS, [(POINTS[A] + POINTS[B]) / 2]]
SAME_BODY = {
    "plain.obj": (obj(), ""),
    "WINDOWS.OBJ": ("\ufeff" + obj().replace("\n", "\r\n"), ""),
    "comments.obj": (b"# W\xfcrfel\nmtllib a.mtl\n" + obj().replace("\n", " #\n").encode(), ""),
    "normals.obj": ("vn 0 0 1\nvt 0 0\ng a\n" + obj(corner="{}/1/1") + "l 1 2\n", ""),
    "colours.obj": (obj().replace("\nv", " 1 0 0\nv"), ""),
    "continued.obj": (obj().replace("f ", "f \\\n "), ""),
    "backwards.obj": (loose_obj(POINTS[TRIANGLES]), ""),
    "unused.obj": (obj(np.r_[POINTS, [[1e9, 0, np.nan]]]), ""),
    "flipped.obj": (obj(faces=FLIPPED), ""),
    "collapsed.obj": (obj(faces=TRIANGLES[:, [0, 1, 2, 2]]), "no area, left out: 80"),
    "twice.obj": (obj(faces=np.r_[TRIANGLES, FLIPPED[:5]]), "repeated faces, left out: 5"),
    "flat.obj": (obj(HALFWAY, np.r_[TRIANGLES, [[A, A, B], [A, M, B]]]), "no area, left out: 2"),
    "plain.stl": (ascii_stl(), ""),
    "shaken.stl": (ascii_stl(SHAKEN), ""),
    "LOUD.STL": ("\ufeff" + ascii_stl().upper().replace(" ", "\t ").replace("\n", "\r\n\r\n"), ""),
    "parts.stl": (ascii_stl(SHAKEN[:30]) + ascii_stl(SHAKEN[30:]), ""),
    "binary.stl": (binary_stl(), ""),
    "solid.stl": (binary_stl(b"solid, but binary"), ""),
}


@pytest.mark.parametrize("name", SAME_BODY)
def test_each_way_to_save_a_body_gives_its_answer(name: str, read: Read, wanted: Real) -> None:
    content, note = SAME_BODY[name]
    body, notes = read(name, content)
    assert body.unknowns == 120
    np.testing.assert_allclose(sections(body), wanted, rtol=1e-5)
    assert note in notes and len(notes.splitlines()) == bool(note)


def test_a_two_sided_plate_of_quadrilaterals_reflects_as_optics_says(read: Read) -> None:
    faces = grid(2 * X, 2 * Y, 16)
    body, notes = read("plate.obj", loose_obj(np.r_[faces, faces[:, ::-1]]))
    assert "open rim, which no current crosses: 64" in notes and "left out: 256" in notes
    # 4 pi area^2, in wavelengths. The rim's own field changes that a little.
    assert abs(10 * np.log10(sections(body, 2 * np.pi)[0, -1] / (4 * np.pi * 16))) < 0.6


def test_current_flows_through_a_junction(read: Read) -> None:
    """A fin across the electric field, in the plane of symmetry, changes nothing."""
    left, right, fin = (loose_obj(grid(way, Y, 6)) for way in (-X, X, Z))
    plate = sections(read("plate.obj", left + right)[0])
    for text in (left + right + fin, left + fin + right, fin + right + left):
        body, notes = read("fin.obj", text)
        assert "junctions: 6" in notes
        np.testing.assert_allclose(sections(body), plate, rtol=1e-9)


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(0, 0), (4, 0), (1, 1), (0, 4)], 4),  # a dart, which only one diagonal cuts
        ([(4, 0), (1, 1), (0, 4), (0, 0)], 4),
        ([(0, 0), (1, 0), (2, 0), (0, 2)], 2),  # a corner that is none
        ([(0, 0), (2, 0), (3, 1), (2, 2), (0, 2), (0, 1)], 5),
    ],
)
def test_a_face_is_cut_into_triangles_that_cover_it(outline, area: float, read: Read) -> None:
    points = np.c_[outline, np.zeros(len(outline))]
    body, notes = read("face.obj", obj(points, np.arange(len(points))[None]))
    assert efie.tables(body, 1)["area"].sum() == pytest.approx(area)
    assert notes.endswith(f"crosses: {len(points)}")


SPLIT = np.r_[TRIANGLES[1:], [[A, M, C], [M, B, C]]]
REFUSED = {
    "empty.obj": ("", "no faces"),
    "cloud.obj": (SQUARE, "no faces"),
    "beyond.obj": (SQUARE + "f 1 2 5\n", "names vertex 5, but they are 1 to 4"),
    "zero.obj": (SQUARE + "f 0 1 2\n", "names vertex 0"),
    "short.obj": (SQUARE + "f 1 2\n", "'f 1 2' needs three"),
    "comma.obj": (obj().replace(".", ","), "not valid OBJ: could not convert"),
    "nan.obj": (obj(np.r_[[[np.nan] * 3], POINTS[1:]]), "NaN"),
    "line.obj": ("v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "none of its faces has any area"),
    "bow.obj": (SQUARE + "f 1 2 4 3\n", r"face at \(0.5, 0.5, 0\) crosses itself"),
    "alone.obj": (SQUARE + "f 1 2 3\n", "shares no edge"),
    "hanging.obj": (obj(HALFWAY, SPLIT), "lies within an edge"),
    "capped.obj": (obj(HALFWAY, np.r_[SPLIT, [[A, B, M]]]), "lies within an edge"),
    "empty.stl": ("solid\nendsolid\n", "no faces"),
    "cut.stl": (ascii_stl().rpartition("facet normal")[0], "cut short"),
    "cut_binary.stl": (binary_stl()[:-7], "length does not fit"),
    "four.stl": (ascii_stl().replace(" endloop", "vertex 0 0 0\nendloop", 1), "not valid STL"),
    "body.step": ("", "must end in .obj or .stl"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(name: str, read: Read) -> None:
    content, words = REFUSED[name]
    with pytest.raises(mesh_files.MeshError, match=words):
        read(name, content)


def test_without_meshio_it_says_what_to_install(read: Read, monkeypatch) -> None:
    monkeypatch.setitem(sys.modules, "meshio", None)
    with pytest.raises(mesh_files.MeshError, match="pip install meshio"):
        read("plain.obj", obj())


def test_the_program_takes_a_mesh_in_any_units(tmp_path: Path, wanted: Real) -> None:
    (tmp_path / "mm.obj").write_text(obj(1000 * POINTS))
    program = [sys.executable, Path(efie.__file__).with_name("sphere.py"), "--mesh"]
    options = ["--wavelength", str(1000 * np.pi), "--table", "table", "--plot", "plot.png"]
    options += ["--sweep", "sweep"]
    subprocess.run([*program, "mm.obj", *options], cwd=tmp_path, check=True, timeout=120)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "table")[[0, 100, 260, 360], 1:].T, wanted)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "sweep")[180], [180, wanted[0, -1]])
    assert (tmp_path / "plot.png").stat().st_size > 10000
    done = subprocess.run([*program, "no.stl"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "no.stl: No such file or directory\n")
