"""A boundary-element code that knows nothing of Towline."""

import numpy as np
import pytest
from programs import ACCEL, EVERY_SIZE, calls, profile, python

pytestmark = pytest.mark.source

# The profile names three places, so the fill must take much longer than cleaning the mesh.
PROGRAM = """
import capytaine as cpt
mesh = cpt.mesh_sphere(resolution=(24, 48)).immersed_part()
body = cpt.FloatingBody(mesh, cpt.rigid_body_dofs(rotation_center=(0, 0, -0.3)))
solver = cpt.BEMSolver(green_function=cpt.LiangWuNoblesseGF())
for omega in (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.25):
    for motion in body.dofs:
        problem = cpt.RadiationProblem(body=body, radiating_dof=motion, omega=omega)
        print(*solver.solve(problem).added_masses.values())
"""


def test_the_added_masses_are_the_same_and_only_the_lu_is_taken(device):
    done = python(*ACCEL, "--profile", "-c", PROGRAM, TOWLINE_DEVICE=device, **EVERY_SIZE)
    ours, theirs = (np.array(each.stdout.split(), float) for each in (done, python("-c", PROGRAM)))
    assert len(ours) == 288 and np.abs(ours - theirs).max() <= 1e-10 * np.abs(theirs).max()
    assert calls(profile(done), "scipy.linalg.lu_factor", f"Towline, {device}") == 8
    assert "capytaine/green_functions/" in done.stderr.partition("not taken:")[2]
