"""Times the fill of an RWG matrix, an operator's products and a long sum, and checks each answer.

The fill's peers are rwg.cu, and a Numba loop if that is installed: build/venv/bin/pip install numba
"""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from formula_times import Names, median_seconds, peer, row
from main import describe_machine

import towline as tw

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "python"))
surfaces = importlib.import_module("surfaces")

# Sound-soft scattering between points on the unit sphere, which are their own normals.
COMBINED = """
i = index(0); j = index(1); c = range(3)
d = x[i,c] - x[j,c]; r = sqrt(sum(d**2, c))
g = area/(4*pi)*exp(1j*k*r)/r
where(r > 0, g*((1 - 1j*k*r)*sum(d*x[j,c], c)/r**2 - 1j*k), 0.5)
"""


def verify(z: Any, names: Names) -> None:
    """Compare some whole rows, which have near terms in them, with NumPy's."""
    rows = np.linspace(0, z.shape[0] - 1, 4).astype(int)
    if isinstance(z, np.ndarray):
        actual = z[rows]
    else:
        actual = tw.evaluate("z[i, index(1)]", z=z, i=rows[:, None], shape=(4, z.shape[1])).numpy()
    wanted = surfaces.by_numpy(surfaces.EFIE, rows, range(z.shape[1]), names)
    if not np.abs(actual - wanted).max() <= 1e-12 * np.abs(wanted).max():
        raise ArithmeticError("the matrix is wrong")


def entries_a_second(fill: Callable[[], Any], z: Any, names: Names) -> float:
    """Warm up, verify, and time."""
    tw.evaluate("z = nan", z=z)
    fill()
    verify(z, names)
    return float(z.shape[0] * z.shape[1] / median_seconds(fill))


def by_hand(z: Any, names: Names) -> Callable[..., Any]:
    """Return the launch of rwg.cu for a z by columns. It takes the first column to fill."""
    kernel, n = tw.Kernel((HERE / "rwg.cu").read_text(), "fill"), z.shape[0]
    tables = ("k", "reach", "tri", "free", "y", "mid", "normal", "v", "t", "u", "side", "area")
    arguments = [names[name] for name in (*tables, "l", "w")]
    grid = -(-n // 128), -(-z.shape[1] // 32)
    return lambda left=0: kernel.launch(grid, 128, z, n, left, *arguments)


def fill_table(names: Names, cpu_rows: int) -> Iterator[str]:
    """Yield each way to fill the matrix. The CPU fills only its first rows."""
    n = len(names["l"])
    speeds: dict[str, float] = {}
    yield ""
    part = np.empty((min(cpu_rows, n), n), complex)
    on_cpu = partial(tw.evaluate, surfaces.EFIE, out=part, device="cpu", **names)
    speeds["Formula, cpu"] = entries_a_second(on_cpu, part, names)
    if peer("numba"):
        loop = partial(
            importlib.import_module("rwg_loop").fill, part, names, *map(np.arange, part.shape)
        )
        speeds["Numba"] = entries_a_second(loop, part, names)
    if tw.devices():
        there = {k: tw.to_device(v) if np.ndim(v) else v for k, v in names.items()}
        for order in ("C", "F"):
            z = tw.empty((n, n), complex, order, memory="device")
            fill = partial(tw.evaluate, surfaces.EFIE, out=z, **there)
            start = perf_counter()
            fill()
            seconds = perf_counter() - start
            yield f"First call, order {order}: {seconds:.2f} s; {tw.last_report().reason}"
            speeds[f"Formula, cuda, order {order}"] = entries_a_second(fill, z, names)
        speeds["rwg.cu"] = entries_a_second(by_hand(z, there), z, names)
    yield f"\nRWG fill, n = {n}, {tw.Context().threads} threads\n"
    yield row("Way", "Entries a second", "The whole matrix, ms")
    yield row(*["---"] * 3)
    for way, speed in speeds.items():
        yield row(way, f"{speed:.3g}", n * n / speed)


def product_table(n: int, widths: list[int]) -> Iterator[str]:
    """Yield an operator's products, with the vectors on the device that makes them."""
    rng, area = np.random.default_rng(0), 4 * np.pi / n
    points = rng.standard_normal((n, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    names = {"x": points, "area": area, "k": 2 * np.pi / (10 * area**0.5)}
    a, rows = tw.Operator(COMBINED, (n, n), names=names), [0, n // 3, n - 1]
    with np.errstate(all="ignore"):
        entries = surfaces.by_numpy(COMBINED, rows, range(n), names)
    yield f"\nAn operator's products, n = {n}\n"
    yield row("Columns", "Device", "ms", "GPU memory with the vectors, GB")
    yield row(*["---"] * 4)
    for width in widths:
        x = rng.random((width, 2 * n)).view(complex).T
        with tw.Context() as context:
            product = partial(a.matmat, tw.to_device(x) if tw.devices() else x)
            y = product()
            held = context.memory_in_use + context.memory_kept
        device, wanted = tw.last_report().device, entries @ x
        error = np.abs((y if isinstance(y, np.ndarray) else y.numpy())[rows] - wanted).max()
        if not error <= 1e-12 * np.abs(wanted).max():
            raise ArithmeticError("the product is wrong")
        yield row(width, device, median_seconds(product), f"{held / 1e9:.2f}")


def sum_table(count: int) -> Iterator[str]:
    """Yield the bytes a second of a sum of products, beside those of a copy."""
    yield f"\nA sum of {count} products\n"
    yield row("Device", "Sum, ms", "GB/s", "A copy's GB/s, read and written")
    yield row(*["---"] * 4)
    whole, rest = divmod(count, 35)
    terms = np.arange(35) % 5 * (np.arange(35) % 7)
    for device in ("cpu", *["cuda"] * bool(tw.devices())):
        x, y = (
            np.empty(count) if device == "cpu" else tw.empty(count, memory="device")
            for _ in range(2)
        )
        tw.evaluate("x = index(0) % 5; y = index(0) % 7", x=x, y=y)
        out = np.zeros(()) if device == "cpu" else tw.empty((), memory="device")
        text = "q = range(n); sum(x[q]*y[q], q)"
        dot = partial(tw.evaluate, text, x=x, y=y, n=count, out=out, device=device)
        dot()
        if (out if isinstance(out, np.ndarray) else out.numpy()) != whole * terms.sum() + terms[
            :rest
        ].sum():
            raise ArithmeticError("the sum is wrong")
        seconds = median_seconds(dot)
        copy = median_seconds(partial(tw.evaluate, "y = x", x=x, y=y, device=device))
        yield row(device, seconds, *(f"{16e-9 * count / each:.0f}" for each in (seconds, copy)))


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(prog="tests/bench/run fills", description=__doc__)
    parser.add_argument("--n", type=int, default=17280, help="unknowns, a multiple of 3")
    parser.add_argument("--cpu-rows", type=int, default=512)
    parser.add_argument("--order", type=int, default=2**17 if tw.devices() else 2**12)
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 256])
    parser.add_argument("--terms", type=int, default=2**28)
    arguments = parser.parse_args()
    os.environ["TOWLINE_CACHE_MIB"] = "0"  # so that the first call compiles
    print("; ".join(f"{key}: {value}" for key, value in describe_machine().items()))
    fills = fill_table(surfaces.efie_names(arguments.n), arguments.cpu_rows)
    products = product_table(arguments.order, arguments.columns)
    for table in (sum_table(arguments.terms), fills, products):
        for line in table:
            print(line, flush=True)


if __name__ == "__main__":
    main()
