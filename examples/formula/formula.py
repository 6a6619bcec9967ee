"""Squares an array in place, and fills a matrix from a Green's function."""

import numpy as np

import towline as tw

z = np.array([1 + 1j, 2, 3j])
tw.evaluate("z = z**2", z=z)
print(z)

x, y = np.random.default_rng(0).random((2, 1000))
g = tw.evaluate(
    "r = hypot(x - xt, y - yt); where(r > 0, exp(-1j*k*r)/r, 0)",
    x=x[:, None],
    xt=x,
    y=y[:, None],
    yt=y,
    k=2.0,
)
print(g.shape, g.dtype, tw.last_report())
