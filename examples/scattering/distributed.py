"""The cylinder's scattering problem as one system, spread over MPI ranks.

mpirun -n 4 python3 distributed.py --n 8192
"""

import argparse
import sys

import cylinder
import numpy as np
from mpi4py import MPI

import towline as tw


def main() -> None:
    """Solve, and compare the cross section with the exact one."""
    parser = argparse.ArgumentParser(description="One scattering problem over MPI ranks.")
    parser.add_argument("--n", type=int, default=4096, help="the number of unknowns")
    parser.add_argument("--ka", type=float, default=100, help="the circumference in wavelengths")
    arguments = parser.parse_args()
    n, ka = arguments.n, arguments.ka
    if not 1e-6 <= ka <= n / 2:
        parser.error("ka must be from 1e-6 to n / 2")

    world = MPI.COMM_WORLD
    z = cylinder.impedance_matrix(n, ka)  # a view of 2 n numbers
    current = tw.mpi.solve(
        world, n, lambda rows, columns: z[np.ix_(rows, columns)], cylinder.excitation(n, ka)
    )

    if world.rank == 0:
        report = tw.last_report()
        angles = np.linspace(0, np.pi, 181)
        section = cylinder.cross_section(current, ka, angles)
        error = np.abs(section / cylinder.exact_cross_section(ka, angles) - 1).max()
        print(f"n = {n}, ka = {ka:g}: {report}; largest relative error {error:.1e}")
        print(report.reason)
        if not error <= 1e-3:
            sys.exit("The error is above 0.1%: choose a larger n.")


if __name__ == "__main__":
    main()
