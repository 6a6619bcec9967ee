"""A plane wave, polarised along the axis, meets an infinite conducting circular cylinder.

The method of moments finds the current at n points of the circle from the sum of the electric and
magnetic field equations. Each alone is singular at the interior resonances; their sum never is.
Time goes as exp(jwt), the wave travels along x, and cross sections are in wavelengths.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import hankel2, jv

Real = NDArray[np.float64]
Complex = NDArray[np.complex128]

# The matrix of impedance_matrix, with each entry worked out from its row and column.
IMPEDANCE_FORMULA = """
kh = 2*pi*ka/n
half_chord = abs(sin(pi/n * (index(0) - index(1))))
kr = 2*ka*half_chord
mutual = kh/4 * complex(j0(kr) + half_chord*y1(kr), half_chord*j1(kr) - y0(kr))
own = kh/4 * (1 - 2j/pi * (log(kh/(4*pi)) + 0.5772156649015329)) + 0.5 - 0.5/n
z = where(index(0) == index(1), own, mutual)
"""


def points(n: int) -> Real:
    """Return the angles of n evenly spaced points."""
    return np.linspace(0, 2 * np.pi, n, endpoint=False)


def impedance_matrix(n: int, ka: float) -> Complex:
    """Return the n x n matrix as a read-only view: each row is a rotation of the first."""
    kh = 2 * np.pi * ka / n
    half_chord = np.sin(points(n)[1:] / 2)
    kr = 2 * ka * half_chord
    mutual = kh / 4 * (hankel2(0, kr) + 1j * half_chord * hankel2(1, kr))
    # With 4 pi where the usual self term has 4 e, the error falls as kh**3 instead of kh.
    electric = kh / 4 * (1 - 2j / np.pi * (np.log(kh / (4 * np.pi)) + np.euler_gamma))
    magnetic = 0.5 - 0.5 / n
    twice = np.concatenate([mutual, [electric + magnetic], mutual])
    return np.lib.stride_tricks.sliding_window_view(twice, n)[::-1]


def excitation(n: int, ka: float) -> Complex:
    """Return the sum of the incident electric and magnetic fields at the points."""
    cosine = np.cos(points(n))
    return np.asarray((1 - cosine) * np.exp(-1j * ka * cosine))


def cross_section(current: Complex, ka: float, angles: Real) -> Real:
    """Return the radar cross section that the current radiates."""
    kh, phi = 2 * np.pi * ka / len(current), points(len(current))
    field = [np.sum(current * np.exp(1j * ka * np.cos(phi - angle))) for angle in angles]
    return np.asarray(np.abs(kh * np.array(field)) ** 2 / (8 * np.pi))


def exact_cross_section(ka: float, angles: Real) -> Real:
    """Return the radar cross section from the series, summed until its terms vanish."""
    orders = np.arange(int(ka + 8 * ka ** (1 / 3)) + 4)
    terms = np.where(orders == 0, 1, 2) * jv(orders, ka) / hankel2(orders, ka)
    return np.asarray(2 / np.pi * np.abs(np.cos(np.outer(angles, orders)) @ terms) ** 2)
