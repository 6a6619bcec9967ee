"""Scattering from a perfect conductor: the electric-field equation, by Galerkin's method.

    Z[m,n] = jk  integral integral  (f_m . f_n - div f_m div f_n / k^2) exp(-jkR) / (4 pi R)

The f are RWG functions. Time goes as exp(jwt), the wave is x exp(-jkz), and its impedance is 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from surface import Real, Surface

import towline as tw

Complex = NDArray[np.complex128]
Tables = dict[str, Any]

# a and b run over an unknown's two triangles, p and q over their quadrature points, c over x, y and
# z, and e over a triangle's sides. Between near triangles, 1/R is taken out of the inner rule, and
# `static` is its integral in closed form (Wilton and others, 1984).
IMPEDANCE = """
m = index(0); n = index(1); a = range(2); b = range(2)
p = range(3); q = range(3); c = range(3); e = range(3)
i = tri[m,a]; j = tri[n,b]; x = y[i,p,c]
near = sum((mid[i,c] - mid[j,c])**2, c) < reach**2
r = max(sqrt(sum((x - y[j,q,c])**2, c)), 1e-30)
g = w[q]*where(near, expm1(-1j*k*r), exp(-1j*k*r))/r
fm = x - free[m,a,c]
smooth = sum(g*(sum(fm*(y[j,q,c] - free[n,b,c]), c)/4 - 1/k**2), q)
h = sum((x - mid[j,c])*normal[j,c], c)
d = v[j,e,c] - x; s = sum(d*u[j,e,c], c); la = sum(d*t[j,e,c], c); lb = la + side[j,e]
r0 = max(hypot(s, h), 1e-30); ra = hypot(la, r0); rb = hypot(lb, r0)
f = asinh(lb/r0) - asinh(la/r0)
s0 = s*f - abs(h)*(atan2(s*lb, r0**2 + abs(h)*rb) - atan2(s*la, r0**2 + abs(h)*ra))
s1 = u[j,e,c]*(r0**2*f + lb*rb - la*ra)/2 + (x - h*normal[j,c] - free[n,b,c])*s0
static = sum(sum(fm*s1, c)/4 - s0/k**2, e)/area[j]
1j*k/(4*pi)*l[m]*l[n]*sum(way[a]*way[b]*w[p]*(smooth + where(near, static, 0)), a, b, p)
"""

# What f_n radiates towards a direction, along a polarisation. By reciprocity it is also what a
# plane wave that comes from there excites in f_n.
RADIATION = """
m = index(0); n = index(1); b = range(2); q = range(3); c = range(3)
x = y[tri[n,b],q,c]
phase = exp(1j*k*sum(towards[m,c]*x, c))
l[n]/2*sum(way[b]*w[q]*phase*sum(along[m,c]*(x - free[n,b,c]), c), b, q)
"""

NODES = 1 / 6 + np.eye(3) / 2  # of a rule of degree 2, as weights of a triangle's corners


def tables(surface: Surface, k: float) -> Tables:
    """Return the names of IMPEDANCE, for the wavenumber k."""
    sides = np.roll(surface.corners, -1, axis=1) - surface.corners
    side = np.linalg.norm(sides, axis=2)
    across = np.cross(sides[:, 0], sides[:, 1])
    area = np.linalg.norm(across, axis=1) / 2
    normal, tangent = across / (2 * area[:, None]), sides / side[..., None]
    return {
        "k": float(k),
        # Triangles are near if their middles are this close. That takes in all that touch.
        "reach": float(max(2.1 * side.mean(), 1.5 * side.max())),
        "w": np.full(3, 1 / 3),  # the rule's weights
        "way": np.array([1.0, -1.0]),  # out of the first triangle, and into the second
        # For each unknown
        "tri": surface.pair,
        "free": surface.free,
        "l": surface.length,
        # For each triangle
        "mid": surface.corners.mean(axis=1),
        "normal": normal,
        "area": area,
        "y": NODES @ surface.corners,
        # For each of its sides: the start, the direction, the outward normal and the length
        "v": surface.corners,
        "t": tangent,
        "u": np.cross(tangent, normal[:, None]),
        "side": side,
    }


def impedance(surface: Surface, names: Tables) -> tw.Operator:
    """Return Z. None of it is worked out yet."""
    n = surface.unknowns
    return tw.Operator(IMPEDANCE, (n, n), names=names, points=surface.midpoint)


def radiation(names: Tables, towards: Real, along: Real) -> tw.Operator:
    """Return the matrix with a row for each of these directions and polarisations."""
    used = {name: names[name] for name in ("k", "w", "way", "tri", "free", "l", "y")}
    shape = len(towards), len(names["l"])
    return tw.Operator(RADIATION, shape, names=used | {"towards": towards, "along": along})


def excitation(names: Tables) -> Complex:
    """Return the right-hand side, for the wave that comes from -z with its field along x."""
    row = radiation(names, np.array([[0.0, 0, -1]]), np.array([[1.0, 0, 0]])).numpy()
    return np.asarray(row[0])


def plane_waves(names: Tables, theta: Real) -> Complex:
    """Return a right-hand side for each wave that comes from theta, all in the xz plane."""
    s, c, zero = np.sin(theta), np.cos(theta), np.zeros_like(theta)
    return np.asarray(radiation(names, np.c_[s, zero, c], np.c_[c, zero, -s]).numpy()).T


def backscatter(names: Tables, voltages: Complex, currents: Complex) -> Real:
    """Return the cross section that each wave's source sees, in its own polarisation."""
    return _square_wavelengths(names, np.einsum("ij,ij->j", voltages, currents))


def cross_sections(names: Tables, current: Complex, theta: Real) -> Real:
    """Return the radar cross sections in square wavelengths, in the xz and then the yz plane."""
    s, c, zero = np.sin(theta), np.cos(theta), np.zeros_like(theta)
    towards = np.concatenate([np.c_[s, zero, c], np.c_[zero, s, c]])
    in_plane = np.concatenate([np.c_[c, zero, -s], np.c_[zero, c, -s]])
    along = np.concatenate([in_plane, np.cross(towards, in_plane)])
    field = np.asarray(radiation(names, np.tile(towards, (2, 1)), along) @ current)
    return np.asarray(_square_wavelengths(names, field).reshape(2, 2, -1).sum(axis=0))


def _square_wavelengths(names: Tables, field: Complex) -> Real:
    return np.asarray(names["k"] ** 4 / (16 * np.pi**3) * np.abs(field) ** 2)
