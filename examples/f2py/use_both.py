"""Calls a Fortran routine that uses Towline, and Towline itself, in one process.

Run `build` first, and then this from the same folder.
"""

import importlib
import os
import sys

import numpy as np

import towline as tw

sys.path.insert(0, os.getcwd())
mine = importlib.import_module("mine")

rng = np.random.default_rng(1)
a, b, weight = rng.standard_normal((900, 600)), rng.standard_normal(900), 0.5

# There is one copy of the library, so Python's context and report apply to the Fortran call too.
with tw.Context(threads=2):
    x, stat = mine.ridge.fit(a, b, weight)
report = tw.last_report()
print(f"Fortran: stat {stat}; {report}")

y = tw.solve(a.T @ a + weight * np.eye(600), a.T @ b)
difference = np.abs(x - y).max() / np.abs(y).max()
print(f"Python: {tw.last_report()}; the answers differ by {difference:.1e}")
sys.exit(0 if stat == 0 and report.device and difference < 1e-10 else 1)
