"""Solves the cylinder's scattering problem, and compares its cross section with the exact one."""

import argparse
import sys
from pathlib import Path
from time import perf_counter

import cylinder
import numpy as np
from cylinder import Complex, Real

import towline as tw

DEGREES = np.linspace(0, 180, 721)
TOLERANCE = 1e-3


def plot(path: Path, title: str, exact: Real, sections: dict[str, Real]) -> None:
    """Save the cross sections over the exact one, and their errors below."""
    from matplotlib.figure import Figure  # Slow to import, and only needed here.

    figure = Figure(figsize=(8, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    top.plot(DEGREES, 10 * np.log10(exact), color="0.8", linewidth=5, label="exact series")
    for (name, section), style in zip(sections.items(), ("-", "--"), strict=False):
        top.plot(DEGREES, 10 * np.log10(section), style, label=name)
        bottom.semilogy(DEGREES, np.abs(section / exact - 1), style)
    top.set(title=title, ylabel="radar cross section / wavelength, dB")
    top.legend()
    bottom.set(xlabel="degrees from the forward direction", ylabel="relative error", xlim=(0, 180))
    figure.savefig(path, dpi=120)


def fill_and_solve(n: int, ka: float) -> tuple[Complex, tw.Report]:
    """Return the current, from a matrix that is made where it is solved."""
    z = (
        tw.empty((n, n), complex, "F", memory="device")
        if tw.devices()
        else np.empty((n, n), complex)
    )
    tw.evaluate(cylinder.IMPEDANCE_FORMULA, z=z, n=n, ka=ka)
    current = tw.solve(z, cylinder.excitation(n, ka))
    report = tw.last_report()
    return np.asarray(current), report


def main() -> None:
    """Solve, report, and fail if a cross section is off by more than the tolerance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=4096, help="the number of unknowns")
    parser.add_argument("--ka", type=float, default=100, help="the circumference in wavelengths")
    parser.add_argument("--formula", action="store_true", help="fill the matrix on the GPU")
    parser.add_argument("--fortran", type=Path, help="the Fortran program's table, to compare")
    parser.add_argument("--plot", type=Path, help="where to save the plot")
    arguments = parser.parse_args()
    n, ka = arguments.n, arguments.ka
    if not 1e-6 <= ka <= n / 2:
        parser.error("ka must be from 1e-6 to n / 2")

    if arguments.formula:
        for which in ("first", "second"):
            start = perf_counter()
            current, report = fill_and_solve(n, ka)
            print(f"Python:  the {which} fill and solve took {perf_counter() - start:.3f} s")
    else:
        z = cylinder.impedance_matrix(n, ka).copy()
        current = tw.solve(z, cylinder.excitation(n, ka))
        report = tw.last_report()

    exact = cylinder.exact_cross_section(ka, np.radians(DEGREES))
    sections = {"Python": cylinder.cross_section(current, ka, np.radians(DEGREES))}
    if arguments.fortran:
        sections["Fortran"] = np.loadtxt(arguments.fortran)[:, 1]
    errors = [np.abs(section / exact - 1).max() for section in sections.values()]
    print(
        f"Python:  n = {n}, ka = {ka:#.4g}: {report.device}, {report.method},"
        f" {1000 * report.seconds:.0f} ms; largest relative error {errors[0]:.1E}\n"
        f"         {report.reason}"
    )

    if arguments.plot:
        plot(arguments.plot, f"Conducting cylinder, ka = {ka:g}, n = {n}", exact, sections)
        print(f"Saved {arguments.plot}")
    if not np.max(errors) <= TOLERANCE:
        sys.exit("The error is above 0.1%: choose a larger n.")


if __name__ == "__main__":
    main()
