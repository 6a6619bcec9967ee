"""The added masses of a floating hemisphere, from Capytaine with Towline's LU factorization.

Capytaine is a boundary-element solver for water waves: pip install capytaine
"""

import argparse
import sys
from typing import Any

import capytaine as cpt
import numpy as np

import towline as tw

TOLERANCE = 1e-10


class TowlineSolver:
    """Factors each frequency's matrix once, and solves for each motion where the factors are."""

    def __init__(self) -> None:
        self.matrix: Any = None
        self.factors: Any = None

    def __call__(self, matrix: Any, b: Any) -> Any:
        if matrix is not self.matrix:
            self.matrix, self.factors = matrix, tw.lu_factor(matrix)
        return tw.lu_solve(self.factors, b)


def added_masses(body: Any, linear_solver: Any) -> Any:
    """Return a 6 x 6 matrix for each of two frequencies."""
    engine = cpt.DefaultMatrixEngine(
        green_function=cpt.LiangWuNoblesseGF(), linear_solver=linear_solver
    )
    solver = cpt.BEMSolver(engine=engine)
    results = [
        solver.solve(cpt.RadiationProblem(body=body, radiating_dof=motion, omega=omega))
        for omega in (1.0, 2.0)
        for motion in body.dofs
    ]
    return np.reshape([list(result.added_masses.values()) for result in results], (2, 6, 6))


def main() -> None:
    """Solve both ways, and fail unless they agree."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panels", type=int, default=600, help="about how many (default: 600)")
    panels = parser.parse_args().panels
    if panels < 50:
        parser.error("--panels is at least 50")
    rings = round((panels / 4) ** 0.5)
    mesh = cpt.mesh_sphere(resolution=(2 * rings, 4 * rings)).immersed_part()
    body = cpt.FloatingBody(mesh, cpt.rigid_body_dofs(rotation_center=(0, 0, -0.3)))

    theirs = added_masses(body, "lu_decomposition")
    ours = added_masses(body, TowlineSolver())
    print(f"{mesh.nb_faces} panels; the last solve: {tw.last_report()}")

    difference = np.abs(ours - theirs).max() / np.abs(theirs).max()
    print(f"The added mass in heave at 1 rad/s is {ours[0, 2, 2]:.1f} kg.")
    print(f"The added masses differ from SciPy's by {difference:.1e} of the largest.")
    if not difference <= TOLERANCE:
        sys.exit(f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
