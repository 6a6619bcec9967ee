"""Matrices that compress: each as a formula, and as NumPy works out its entries."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import towline as tw

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/sphere"))
efie, mie, surface = map(importlib.import_module, ("efie", "mie", "surface"))

DISTANCE = "i = index(0); j = index(1); c = range(3); d = x[i,c] - x[j,c]; r = sqrt(sum(d**2, c))\n"


@dataclass
class Equation:
    text: str
    names: dict[str, Any]
    points: Any
    b: Any
    entries: Callable[[Any, Any], Any]

    @property
    def n(self):
        return len(self.points)

    def formula(self, dtype=None):
        return tw.Operator(
            self.text, (self.n, self.n), names=self.names, points=self.points, dtype=dtype
        )

    def dense(self):
        return self.entries(np.arange(self.n), np.arange(self.n))


class Asked:
    """An operator of a stored matrix, which counts how often it gives each entry."""

    def __init__(self, a, points=None):
        self.counts = np.zeros(a.shape, np.int16)
        self.a = a
        self.operator = tw.Operator(self, a.shape, points=points, dtype=a.dtype)

    def __call__(self, rows, columns):
        assert (np.diff(rows) > 0).all()
        assert (np.diff(columns) > 0).all()
        self.counts[np.ix_(rows, columns)] += 1
        return self.a[np.ix_(rows, columns)]


def residual(a, x, b):
    """The worst column's, in double precision."""
    left = b - a @ x.astype(np.promote_types(x.dtype, np.float64))
    return float(np.max(np.linalg.norm(left, axis=0) / np.linalg.norm(b, axis=0)))


def spiral(n):
    """Points spread evenly over the unit sphere."""
    z, turn = 1 - (2 * np.arange(n) + 1) / n, np.arange(n) * np.pi * (3 - 5**0.5)
    return np.c_[np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]


def separation(x, rows, columns):
    d = x[rows, None] - x[columns]
    return d, np.linalg.norm(d, axis=2)


def acoustic_sphere(n, first_kind=False):
    """Sound-soft scattering, with ten points a wavelength. The points are their own normals."""
    x, area = spiral(n), 4 * np.pi / n
    k, disc = 2 * np.pi / (10 * area**0.5), (area / np.pi) ** 0.5
    own = -(np.exp(1j * k * disc) - 1) / 2 + (0 if first_kind else 0.5 - disc / 4)
    layers = "-1j*k" if first_kind else "(1 - 1j*k*r)*sum(d*x[j,c], c)/r**2 - 1j*k"

    def entries(rows, columns):
        d, r = separation(x, rows, columns)
        apart = np.where(r > 0, r, 1)
        double = 0 if first_kind else (1 - 1j * k * r) * (d * x[columns]).sum(2) / apart**2
        return np.where(
            r > 0, area / (4 * np.pi) * np.exp(1j * k * r) / apart * (double - 1j * k), own
        )

    text = DISTANCE + f"where(r > 0, weight*exp(1j*k*r)/r*({layers}), own)"
    names = {"x": x, "k": k, "weight": area / (4 * np.pi), "own": complex(own)}
    return Equation(text, names, x, -np.exp(1j * k * x[:, 2]), entries)


def single_layer(x, sizes, k):
    """Collocation on patches of these widths, for a wavenumber that is zero in a real matrix."""
    wave = "exp(1j*k*r)" if k else "1"

    def entries(rows, columns):
        _, r = separation(x, rows, columns)
        phase = np.exp(1j * k * r) if k else 1
        return sizes[columns] ** 2 * phase / np.where(r > 0, r, sizes[columns] / 3.5)

    text = DISTANCE + f"h[j]**2*{wave}/where(r > 0, r, h[j]/3.5)"
    b = np.exp(1j * k * x[:, 0]) if k else 1 + x[:, 0]
    return Equation(text, {"x": x, "h": sizes, "k": float(k)}, x, b, entries)


def covariance(n, nugget, length=0.2):
    """A Gaussian process at random places in a square."""
    rng = np.random.default_rng(1)
    x = np.c_[rng.random((n, 2)), np.zeros(n)]

    def entries(rows, columns):
        _, r = separation(x, rows, columns)
        return np.exp(-((r / length) ** 2) / 2) + nugget * (rows[:, None] == columns)

    text = DISTANCE + "exp(-(r/length)**2/2) + where(i == j, nugget, 0)"
    b = np.sin(5 * x[:, 0]) + nugget**0.5 * rng.standard_normal(n)
    return Equation(text, {"x": x, "length": length, "nugget": nugget}, x[:, :2], b, entries)


def conductor(body, k):
    """The electric-field equation. Its entries come from a dense fill, which other tests check."""
    names = efie.tables(body, k)
    whole = tw.Operator(efie.IMPEDANCE, (body.unknowns,) * 2, names=names)
    return Equation(
        efie.IMPEDANCE,
        names,
        body.midpoint,
        efie.excitation(names),
        lambda rows, columns: whole.numpy()[np.ix_(rows, columns)],
    )


def plate(xs, ys):
    """An open rectangle in the plane z = 0, with corners at these coordinates."""
    points = np.array([(x, y, 0.0) for x in xs for y in ys])
    corner = np.arange(len(points)).reshape(len(xs), len(ys))[:-1, :-1].reshape(-1, 1)
    triangles = np.r_[
        corner + np.array([0, len(ys), 1]), corner + np.array([1, len(ys), len(ys) + 1])
    ]
    return surface.from_triangles(points, triangles)


def two_spheres(divisions, distance):
    points, triangles = surface.sphere_mesh(divisions)
    both = np.r_[points, points + np.array([distance, 0, 0])]
    return surface.from_triangles(both, np.r_[triangles, triangles + len(points)])


def ten_edges_a_wavelength(body):
    return 2 * np.pi / (10 * body.length.mean())
