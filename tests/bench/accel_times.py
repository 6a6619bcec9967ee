"""Times NumPy's and SciPy's calls under towline.accel, beside the originals and Towline's own."""

import argparse
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import scipy.linalg
from formula_times import row
from main import describe_machine

import towline as tw
from towline.accel import _choice

SUITES = ("script", "small", "short", "thresholds")
ACCEL = ("-m", "towline.accel")
# It prints the seconds of a first solve, and then those of each call in turn, with where it ran.
SCRIPT = """
import sys, time, numpy as np, scipy.linalg, towline as tw
n, rounds = map(int, sys.argv[1:])
random = np.random.default_rng(0).random
a, c, b = (random((n, 2 * n)).view(complex), random((n, 2 * n)).view(complex), random(n) + 0j)
size = np.linalg.norm(a)
solved = lambda x: np.linalg.norm(a @ x - b) / (size * np.linalg.norm(x))
multiplied = lambda x: np.linalg.norm(x @ b - a @ (c @ b)) / np.linalg.norm(x @ b)
calls = {
    "numpy.linalg.solve": (lambda: np.linalg.solve(a, b), solved),
    "scipy.linalg.solve": (lambda: scipy.linalg.solve(a, b), solved),
    "tw.solve": (lambda: tw.solve(a, b), solved),
    "a @ b": (lambda: a @ c, multiplied),
    "tw.matmul": (lambda: tw.matmul(a, c), multiplied),
}
# The calls of a kind take turns, and each round starts with another.
kinds = list(calls)[:3], list(calls)[3:]
turns = [k[(i + j) % len(k)] for k in kinds for i in range(rounds) for j in range(len(k))]
for name in ["numpy.linalg.solve", *turns]:
    x, before, began = None, tw.last_report().seconds, time.perf_counter()
    x = calls[name][0]()
    seconds, report = time.perf_counter() - began, tw.last_report()
    if not calls[name][1](x) < 1e-13:
        sys.exit(f"{name}: wrong answer")
    place = f"{report.device}, {report.method}" if report.seconds != before else "Not taken"
    print(name, seconds, place, sep="\\t")
"""
PEERS = {"numpy.linalg.solve": "tw.solve", "scipy.linalg.solve": "tw.solve", "a @ b": "tw.matmul"}
SHORT = """
import sys, numpy as np
n = int(sys.argv[1])
a = np.random.default_rng(0).random((n, n))
assert np.allclose(a @ np.linalg.solve(a, a[:, :2]), a[:, :2])
"""
# What each of the accelerator's costs stands for, on a positive definite matrix.
WORK: dict[str, tuple[_choice.Cost, Callable[[Any], Any]]] = {
    "solve": (_choice.LU, lambda a: np.linalg.solve(a, a[..., :16])),
    "lu_factor": (_choice.LU, lambda a: scipy.linalg.lu_factor(a.T)[0]),
    "inv": (_choice.INVERSE, lambda a: np.linalg.inv(a)),
    "cholesky": (_choice.CHOLESKY, lambda a: np.linalg.cholesky(a)),
    "solve_triangular": (_choice.SUBSTITUTION, lambda a: scipy.linalg.solve_triangular(a, a.T)),
    "qr": (_choice.QR, lambda a: np.linalg.qr(a).R.diagonal(0, -2, -1)),
    "eigh": (_choice.EIGH, lambda a: np.linalg.eigh(a).eigenvalues),
    "eigvalsh": (_choice.EIGVALSH, lambda a: np.linalg.eigvalsh(a)),
    "svd": (_choice.SVD, lambda a: np.linalg.svd(a).S),
    "svdvals": (_choice.SVDVALS, lambda a: np.linalg.svd(a, compute_uv=False)),
    "eig": (_choice.EIG, lambda a: np.sort(np.linalg.eig(a).eigenvalues)),
    "eigvals": (_choice.EIGVALS, lambda a: np.sort(np.linalg.eigvals(a))),
}


def script_table(n: int, rounds: int) -> Iterator[str]:
    """Yield the median times of an unchanged script's calls, which take turns with Towline's."""
    command = [sys.executable, *ACCEL, "-c", SCRIPT, str(n), str(rounds)]
    lines = subprocess.check_output(command, text=True).splitlines()
    first, *others = (line.split("\t") for line in lines)
    times = {
        name: statistics.median(float(each[1]) for each in others if each[0] == name)
        for name, *_ in others
    }
    places = {name: place for name, _, place in others}
    yield row(f"complex128, n = {n}", "ms", "Towline's own, ms", "Ratio", "Ran on")
    yield row(*["---"] * 5)
    for name, peer in PEERS.items():
        ratio = f"{times[name] / times[peer]:.2f}"
        yield row(f"`{name}`", times[name], times[peer], ratio, places[name])
    yield row("The first solve", float(first[1]), "", "", first[2])


def small_table(rounds: int) -> Iterator[str]:
    """Yield what the accelerator adds to calls of order 3, by medians of many turns."""
    a = np.eye(3) + 1
    names = {"numpy": np, "scipy": scipy, "a": a, "b": a[0]}
    yield row("Call", "Without, ns", "Added, ns")
    yield row(*["---"] * 3)
    solves = ["numpy.linalg.solve(a, b)", "scipy.linalg.solve(a, b)"]
    solves += ["scipy.linalg.solve(a, b, check_finite=False)"]
    for call in (*solves, "numpy.linalg.det(a)", "scipy.linalg.det(a)", "a @ a"):
        timer, times = timeit.Timer(call, globals=names), []
        for _ in range(rounds):
            for switch in (tw.accel.install, tw.accel.uninstall):
                switch()
                times.append(min(timer.repeat(5, 20)) / 20 * 1e9)
        without, added = np.median(times[1::2]), np.median(np.subtract(times[::2], times[1::2]))
        yield row(f"`{call}`", round(without), round(added))


def short_table(orders: list[int], rounds: int) -> Iterator[str]:
    """Yield the median times of whole scripts with one real solve."""
    yield row("n", "python, ms", "With the command, ms", "Added, ms")
    yield row(*["---"] * 4)
    for n in orders:
        times = []
        for words in [(), ACCEL] * rounds:
            began = perf_counter()
            subprocess.run([sys.executable, *words, "-c", SHORT, str(n)], check=True)
            times.append(perf_counter() - began)
        without, within = statistics.median(times[::2]), statistics.median(times[1::2])
        yield row(n, without, within, within - without)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return the quickest of up to three runs within a third of a second, and the result."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.33:
        began = perf_counter()
        result = call()
        times.append(perf_counter() - began)
    return min(times), result


def least_large(cost: _choice.Cost) -> Iterator[tuple[type, tuple[int, ...]]]:
    """Yield the types and shapes from which such work is taken."""
    yield float, (cost.real_order, cost.real_order)
    yield complex, (cost.complex_order, cost.complex_order)
    if cost.member_seconds:
        yield from ((float, (2**19 // n**2 + 1, n, n)) for n in (3, 32))


def thresholds_table(names: list[str], device: str) -> Iterator[str]:
    """Yield the gain on the least calls that are large. The estimate must not pass the original."""
    yield row("Function", "Operand", "Original, ms", "Its estimate, ms", "Taken, ms", "Speed-up")
    yield row(*["---"] * 6)
    for name in names:
        cost, work = WORK[name]
        for dtype, shape in least_large(cost):
            if name == "lu_factor" and len(shape) > 2:
                continue
            parts = np.random.default_rng(0).uniform(-1, 1, (2, *shape))
            a = parts[0] + 1j * parts[1] if dtype is complex else parts[0]
            a = a + a.conj().swapaxes(-1, -2) + 3 * shape[-1] * np.eye(shape[-1])
            theirs, expected = timed(partial(work, a))
            tw.accel.install()
            with tw.Context(device=device) as context:
                work(a)
                ours, result = timed(partial(work, a))
            tw.accel.uninstall()
            if (
                not np.abs(np.abs(result) - np.abs(expected)).max()
                <= 1e-11 * np.abs(expected).max()
            ):
                raise ArithmeticError(f"{name}: wrong answer")
            estimate = _choice.seconds_if_large(cost, shape, a.dtype, 0, context.threads)
            operand = f"{'x'.join(map(str, shape))} {a.dtype}"
            yield row(f"`{name}`", operand, theirs, estimate, ours, f"{theirs / ours:.1f}x")


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(prog="tests/bench/run accel", description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=SUITES)
    add("--n", type=int, default=8192, help="the order of the script's matrices")
    add("--rounds", type=int, default=12, help="how often each call or script runs")
    add("--orders", nargs="+", type=int, default=[100, 2000, 4000], help="of the short scripts")
    add("--functions", nargs="+", choices=list(WORK), default=list(WORK), help="at thresholds")
    options = parser.parse_args()
    versions = {"Towline": tw.__version__, "NumPy": np.__version__, "SciPy": scipy.__version__}
    facts = describe_machine() | versions
    print("; ".join(f"{key}: {value}" for key, value in facts.items()))
    tables = {
        "script": script_table(options.n, options.rounds),
        "small": small_table(10 * options.rounds),
        "short": short_table(options.orders, options.rounds),
        "thresholds": thresholds_table(
            options.functions, "cpu" if facts["GPU"] == "none" else "cuda"
        ),
    }
    for suite in SUITES:
        if suite in options.suites:
            print(f"\n{suite}\n")
            for line in tables[suite]:
                print(line, flush=True)


if __name__ == "__main__":
    main()
