"""Finds the radar cross section of a conducting sphere or a mesh, and compares it with Mie's."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Literal, NamedTuple, get_args

import efie
import mesh_files
import mie
import numpy as np
import surface
from surface import Real, Surface

import towline as tw

DEGREES = np.linspace(0, 180, 361)
INCIDENCES = np.arange(360.0)
WITHIN_DB = 0.25

Method = Literal["auto", "dense", "compressed"]


class Sections(NamedTuple):
    """Radar cross sections, in square wavelengths."""

    e_plane: Real  # of the wave from -z, at DEGREES
    h_plane: Real
    monostatic: Real  # at INCIDENCES


@contextmanager
def step(name: str) -> Iterator[None]:
    start = perf_counter()
    yield
    print(f"  {name:<16}{perf_counter() - start:8.3f} s")


def scatter(body: Surface, k: float, tolerance: float, method: Method) -> Sections:
    """Factor once, and solve for one wave and then for all those of the sweep at once."""
    with step("tables"):
        names = efie.tables(body, k)
        z = efie.impedance(body, names)
    with step("fill and factor"):
        # With a tolerance, and the points that z holds, Towline may compress it.
        factors = tw.factor(z, tolerance=tolerance, method=method)
        report = tw.last_report()
    with factors:
        with step("one wave"):
            current = np.asarray(factors.solve(efie.excitation(names)))
            first = tw.last_report().residual
        with step("far field"):
            bistatic = efie.cross_sections(names, current, np.radians(DEGREES))
        with step("360 more waves"):
            voltages = efie.plane_waves(names, np.radians(INCIDENCES))
            currents = np.asarray(factors.solve(voltages))
            worst = tw.last_report().residual
            monostatic = efie.backscatter(names, voltages, currents)
        size = factors.nbytes / 1e6
    print(f"  {body.unknowns} unknowns: {report.device}, {report.method}; {report.reason}")
    print(f"  factors of {size:.0f} MB; residual {first:.1e}, and in the sweep {worst:.1e}")
    return Sections(bistatic[0], bistatic[1], monostatic)


def errors_of(found: Sections, exact: Sections) -> tuple[float, float]:
    """Return the largest in dB, for the one wave and for the sweep."""
    return (
        mie.largest_error(np.array(found[:2]), np.array(exact[:2])),
        mie.largest_error(found.monostatic[None], exact.monostatic[None]),
    )


def plot(
    path: Path, title: str, exact: Sections, sections: dict[str, Sections], is_sphere: bool
) -> None:
    """Save the cross sections over Mie's, and for a sphere their errors below."""
    from matplotlib.figure import Figure  # Slow to import, and only needed here.

    figure = Figure(figsize=(13, 6), layout="constrained")
    heights = (2, 1) if is_sphere else (1,)
    axes = figure.subplots(
        len(heights), 3, sharex="col", sharey="row", squeeze=False, height_ratios=heights
    )
    label = "Mie's series" if is_sphere else "Mie's series for the sphere round it"
    panels = [
        ("E plane", DEGREES, 180, "degrees from the forward direction"),
        ("H plane", DEGREES, 180, "degrees from the forward direction"),
        ("Monostatic", INCIDENCES, 360, "degrees of the source, from z towards x"),
    ]
    for part, (heading, angles, end, across) in enumerate(panels):
        column, wanted = axes[:, part], 10 * np.log10(exact[part])
        column[0].plot(angles, wanted, color="0.8", linewidth=5, label=label)
        for (name, section), style in zip(sections.items(), ("-", "--"), strict=False):
            decibels = 10 * np.log10(np.maximum(section[part], 1e-8 * exact.e_plane.max()))
            column[0].plot(angles, decibels, style, label=name)
            if is_sphere:
                column[1].plot(angles, decibels - wanted, style)
        column[0].set(title=heading, xlim=(0, end))
        column[-1].set(xlabel=across)
    axes[-1, 0].set(ylabel="error, dB")
    axes[0, 0].set(ylabel="radar cross section / wavelength², dB")
    axes[0, 1].legend()
    figure.suptitle(title)
    figure.savefig(path, dpi=120)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    body, wave = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    body.add_argument("--n", type=int, default=1920, help="unknowns, rounded up to 30 d^2")
    body.add_argument("--mesh", type=Path, help="an OBJ or STL file, in the place of the sphere")
    wave.add_argument("--ka", type=float, default=2, help="the circumference in wavelengths")
    wave.add_argument("--wavelength", type=float, help="in the mesh's own units")
    parser.add_argument("--tolerance", type=float, default=1e-6, help="of the residual")
    parser.add_argument("--method", choices=get_args(Method), default="auto")
    parser.add_argument(
        "--fortran", type=Path, nargs=2, metavar=("TABLE", "SWEEP"), help="its files, to compare"
    )
    parser.add_argument("--table", type=Path, help="where to save the angles and cross sections")
    parser.add_argument("--sweep", type=Path, help="where to save those of the monostatic sweep")
    parser.add_argument("--plot", type=Path, help="where to save the plot")
    arguments = parser.parse_args()
    if not 1 <= arguments.n <= 9999999:
        parser.error("n must be from 1 to 9999999")
    if arguments.wavelength is not None and not arguments.wavelength > 0:
        parser.error("the wavelength must be positive")
    if not 0 < arguments.tolerance < 1:
        parser.error("the tolerance must be above 0 and below 1")
    return arguments


def main() -> None:
    """Solve, report, and fail if a sphere's cross section is too far from Mie's."""
    arguments = parse()
    is_sphere = arguments.mesh is None
    name = "Conducting sphere" if is_sphere else arguments.mesh.name
    print(f"{name}, from Python")
    with step("mesh"):
        try:
            if is_sphere:
                body = surface.sphere(arguments.n)
            else:
                body = mesh_files.read(arguments.mesh, lambda note: print(f"  {note}"))
        except mesh_files.MeshError as error:
            sys.exit(f"{arguments.mesh}: {error}")

    radius = body.radius
    ka = 2 * np.pi * radius / arguments.wavelength if arguments.wavelength else arguments.ka
    if not ka >= 0.01:
        sys.exit(f"ka is {ka:g}, but this equation loses its accuracy below 0.01.")
    longest = body.length.max() * ka / (2 * np.pi * radius)
    if longest > 0.25:
        sys.exit(
            f"An edge is {longest:.2g} wavelengths long, and 0.25 is the most: use more edges."
        )

    found = scatter(body, ka / radius, arguments.tolerance, arguments.method)
    sections = {"Python": found}
    planes = mie.cross_sections(ka, np.radians(DEGREES))
    exact = Sections(planes[0], planes[1], np.full(len(INCIDENCES), planes[0, -1]))
    edges = 2 * np.pi * radius / (ka * body.length.mean())
    print(
        f"  ka = {ka:#.4g}, {edges:.1f} edges a wavelength:"
        f" backscatter {10 * np.log10(found.e_plane[-1]):.3f} dB over a square wavelength"
    )
    if arguments.fortran:
        table, sweep = (np.loadtxt(path) for path in arguments.fortran)
        sections["Fortran"] = Sections(table[:, 1], table[:, 2], sweep[:, 1])
    errors = [errors_of(each, exact) for each in sections.values()] if is_sphere else []
    if errors:
        one, swept = errors[0]
        print(f"  largest error against Mie's series {one:.3f} dB, and in the sweep {swept:.3f} dB")
    if arguments.table:
        np.savetxt(arguments.table, np.c_[DEGREES, found.e_plane, found.h_plane])
    if arguments.sweep:
        np.savetxt(arguments.sweep, np.c_[INCIDENCES, found.monostatic])
    if arguments.plot:
        title = f"{name}, ka = {ka:.4g}, {body.unknowns} unknowns"
        plot(arguments.plot, title, exact, sections, is_sphere)
        print(f"Saved {arguments.plot}")
    if not all(error <= WITHIN_DB for pair in errors for error in pair):
        sys.exit(f"The error is above {WITHIN_DB} dB: choose a larger n.")


if __name__ == "__main__":
    main()
