"""examples/sphere gives Mie's answer, and the same one from both languages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import efie
import mie
import numpy as np
import pytest
import surface

import towline as tw

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev"))
THETA = np.radians(np.linspace(0, 180, 37))
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def both_programs(
    n: str, ka: str, folder: Path, device: str = "cpu", method: str = "auto"
) -> list[tuple[int, str]]:
    python = [sys.executable, ROOT / "examples/sphere/sphere.py", "--n", n, "--ka", ka]
    commands = [
        [BUILD / "bin/example_sphere", n, ka, folder / "fortran", folder / "fortran-sweep", method],
        [*python, "--table", folder / "py", "--sweep", folder / "py-sweep", "--method", method],
    ]
    environment = os.environ | {"TOWLINE_DEVICE": device}
    runs = [
        subprocess.run(each, env=environment, capture_output=True, text=True, timeout=120)
        for each in commands
    ]
    return [(each.returncode, each.stdout + each.stderr) for each in runs]


def test_mies_series_has_rayleighs_limit_and_that_of_optics() -> None:
    for ka, over_the_shadow in [(0.01, 9e-8), (300, 1)]:
        backscatter = mie.cross_sections(ka, THETA)[:, -1]
        np.testing.assert_allclose(backscatter / (ka**2 / (4 * np.pi)), over_the_shadow, rtol=1e-3)


@pytest.mark.parametrize("divisions", [1, 2, 7, 58])
def test_a_sphere_is_closed_and_has_an_unknown_on_each_edge(divisions: int) -> None:
    points, triangles = surface.sphere_mesh(divisions)
    body = surface.from_triangles(points, triangles)
    assert (len(points), len(triangles)) == (10 * divisions**2 + 2, 20 * divisions**2)
    assert body.unknowns == 30 * divisions**2
    assert (np.bincount(body.pair.ravel()) == 3).all()
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1)


@on_each_device
def test_the_error_falls_as_the_square_of_the_edges(device: str) -> None:
    errors = []
    for body in map(surface.sphere, (480, 1920)):
        names = efie.tables(body, 2)
        with tw.Context(device=device):
            current = tw.solve(efie.impedance(body, names), efie.excitation(names))
            assert tw.last_report().device.startswith(device)
            sections = efie.cross_sections(names, np.asarray(current), THETA)
        errors.append(mie.largest_error(sections, mie.cross_sections(2, THETA)))
    assert errors[1] < 0.14
    assert 3.8 < errors[0] / errors[1] < 4.3


@on_each_device
def test_both_languages_agree(device: str, tmp_path: Path) -> None:
    runs = both_programs("1000", "1.1", tmp_path, device, "dense")
    for status, said in runs:
        assert status == 0, said
        assert f"1080 unknowns: {device}" in said
    fortran, python = (re.findall(r"series (\S+) dB", said) for _, said in runs)
    assert fortran == python != []
    for kind in ("", "-sweep"):
        tables = (np.loadtxt(tmp_path / f"{name}{kind}") for name in ("fortran", "py"))
        np.testing.assert_allclose(*tables, 1e-9)


@on_each_device
def test_a_compressed_sweep_gives_mies_backscatter(device: str, tmp_path: Path) -> None:
    for status, said in both_programs("1000", "1.1", tmp_path, device, "compressed"):
        assert status == 0, said
        assert re.search(rf"1080 unknowns: {device}\S*, compressed lu", said)
        [residuals] = re.findall(r"residual (\S+), and in the sweep (\S+)", said)
        assert all(0 < float(each) <= 1e-6 for each in residuals)
    exact = mie.cross_sections(1.1, THETA)[0, -1]
    for name in ("fortran-sweep", "py-sweep"):
        angles, sections = np.loadtxt(tmp_path / name).T
        np.testing.assert_array_equal(angles, range(360))
        assert np.abs(10 * np.log10(sections / exact)).max() < 0.1


def test_a_sweep_sees_what_one_wave_does_when_the_body_is_turned() -> None:
    points, triangles = surface.sphere_mesh(2)
    # Its only symmetry is in y, which keeps the echo in the polarisation of the wave.
    points = points * [1, 0.7, 0.4] + [0.3, 0, 0.3] * points[:, ::-1] ** 2
    theta = np.radians([0, 40, 180, 250, 320])
    body = surface.from_triangles(points, triangles)
    names = efie.tables(body, 2)
    voltages = efie.plane_waves(names, theta)
    swept = efie.backscatter(names, voltages, tw.solve(efie.impedance(body, names), voltages))
    assert swept.max() > 2 * swept.min()
    for s, c, found in zip(np.sin(theta), np.cos(theta), swept, strict=True):
        turned = surface.from_triangles(points @ [[-c, 0, -s], [0, 1, 0], [s, 0, -c]], triangles)
        names = efie.tables(turned, 2)
        current = tw.solve(efie.impedance(turned, names), efie.excitation(names))
        wanted = efie.cross_sections(names, np.asarray(current), THETA)[0, -1]
        np.testing.assert_allclose(found, wanted, 1e-9)


@pytest.mark.parametrize(
    ("n", "ka", "words"),
    [
        ("120", "2", "above 0.25 dB"),
        ("120", "9", "wavelengths"),
        ("120", "0", "below"),
        ("0", "2", "n must be"),
    ],
)
def test_a_poor_answer_is_a_failure(n: str, ka: str, words: str, tmp_path: Path) -> None:
    for status, said in both_programs(n, ka, tmp_path):
        assert status != 0 and words in said
