"""A frequency sweep over MPI ranks. Each rank solves whole systems, on its own GPU if it has one.

    mpirun -n 4 python3 sweep.py

This needs mpi4py, but not libtowline_mpi. Prefer it whenever one rank can hold the matrix.
"""

import argparse
import sys

import cylinder
import numpy as np
from mpi4py import MPI

import towline as tw

BACKWARDS = np.array([np.pi])


def backscatter(n: int, ka: float) -> tuple[float, float, float, str]:
    """Return ka, the cross section, its relative error, and where it was solved."""
    current = tw.solve(cylinder.impedance_matrix(n, ka), cylinder.excitation(n, ka))
    where = f"rank {MPI.COMM_WORLD.rank}, {tw.last_report().device}"
    section = cylinder.cross_section(current, ka, BACKWARDS)[0]
    return ka, section, abs(section / cylinder.exact_cross_section(ka, BACKWARDS)[0] - 1), where


def main() -> None:
    """Deal the frequencies out, and print the results in order."""
    parser = argparse.ArgumentParser(description="A frequency sweep over MPI ranks.")
    parser.add_argument("--n", type=int, default=2048, help="the number of unknowns")
    parser.add_argument("--ka", type=float, default=50, help="the highest frequency's ka")
    parser.add_argument("--steps", type=int, default=12, help="the number of frequencies")
    arguments = parser.parse_args()
    n, highest, steps = arguments.n, arguments.ka, arguments.steps
    if not 1e-3 <= highest <= n / 2 or steps < 1:
        parser.error("ka must be from 1e-3 to n / 2, and steps at least 1")

    world = MPI.COMM_WORLD
    own = np.linspace(highest / steps, highest, steps)[world.rank :: world.size]
    shares = world.allgather([backscatter(n, ka) for ka in own])
    rows = sorted(row for share in shares for row in share)
    if world.rank == 0:
        print("      ka  backscatter    error")
        for ka, section, error, where in rows:
            print(f"{ka:8.3f} {section:12.5f} {error:8.1e}  {where}")
        if not all(error <= 1e-3 for _, _, error, _ in rows):
            sys.exit("The error is above 0.1%: choose a larger n.")


if __name__ == "__main__":
    main()
