"""Times one conjugate-gradient loop on Towline's arrays and on CuPy's, and checks both answers.

Without a GPU the loop runs on the NumPy arrays that memory="auto" then gives.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from formula_times import median_seconds, peer, row
from main import describe_machine

import towline as tw

TOLERANCE = 1e-10
# A ridge along the diagonal, which takes the loop some hundred steps.
ENTRIES = "d = index(0) - index(1); exp(-abs(d)/20 + turn*d) + (d == 0)*0.5"


def conjugate_gradients(a: Any, b: Any, x: Any) -> int:
    """Add the solution to x, and return the number of steps."""
    r, p = b.copy(), b.copy()
    squared = (r.conj() @ r).real
    enough = TOLERANCE**2 * float(squared)
    for steps in range(len(b)):
        if squared < enough:
            return steps
        q = a @ p
        step = squared / (p.conj() @ q).real
        x += step * p
        r -= step * q
        squared, before = (r.conj() @ r).real, squared
        p = r + squared / before * p
    raise ArithmeticError("the loop did not converge")


def step_seconds(a: Any, b: Any, zeros: Callable[[], Any], entries: tw.Operator) -> float:
    """Warm up, check the residual on entries that are worked out afresh, and time."""
    x = zeros()
    steps = conjugate_gradients(a, b, x)
    sides, solution = (np.asarray(tw.to_device(each, memory="auto")) for each in (b, x))
    if not np.linalg.norm(sides - entries @ solution) < 2 * TOLERANCE * np.linalg.norm(sides):
        raise ArithmeticError("the solution is wrong")
    return median_seconds(lambda: conjugate_gradients(a, b, zeros()), 0.5) / steps


def table(orders: list[int]) -> Iterator[str]:
    """Yield a row for each order and type."""
    cupy = peer("cupy") if tw.devices() else None
    yield row("n", "Type", "Arrays", "A step, ms", "CuPy, ms", "Times CuPy's")
    yield row(*["---"] * 6)
    for n in orders:
        for turn in (0.0, 0.1j):
            entries = tw.Operator(ENTRIES, (n, n), names={"turn": turn})
            dtype = entries.dtype
            a = tw.empty((n, n), dtype, memory="auto")
            tw.evaluate(ENTRIES, turn=turn, out=a)
            b = tw.to_device(np.random.default_rng(0).normal(size=n).astype(dtype), memory="auto")
            ours = step_seconds(a, b, partial(tw.zeros, n, dtype, memory="auto"), entries)
            others: tuple[object, ...] = ("", "")
            if cupy:
                # Copies of its own, because work on an exported array waits for the whole GPU.
                copies = [cupy.array(each.copy()) for each in (a, b)]
                theirs = step_seconds(copies[0], copies[1], partial(cupy.zeros, n, dtype), entries)
                others = theirs, f"{ours / theirs:.2f}"
            yield row(n, dtype, type(a).__name__, ours, *others)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(prog="tests/bench/run arrays", description=__doc__)
    usual = [16384, 4096, 32768] if tw.devices() else [4096]
    parser.add_argument("--n", type=int, nargs="+", default=usual, help="unknowns")
    arguments = parser.parse_args()
    print("; ".join(f"{key}: {value}" for key, value in describe_machine().items()))
    for line in table(arguments.n):
        print(line, flush=True)


if __name__ == "__main__":
    main()
