"""Times formulas beside CuPy and numexpr, checks each answer against NumPy, and prints tables.

Peers that are not installed are left out: build/venv/bin/pip install cupy-cuda13x numexpr
"""

import argparse
import importlib
import importlib.util
import math
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from main import describe_machine

import towline as tw

FORMULAS = {"exp": "exp(x)", "green": "r = hypot(x - xt, y - yt); where(r > 0, exp(-1j*k*r)/r, 0)"}
SUITES = ("gpu", "cpu", "scattering")
Names = dict[str, Any]


def peer(name: str) -> Any:
    """Return the module, or None."""
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def inputs(formula: str, count: int) -> Names:
    """Return arrays for about this many elements."""
    rng = np.random.default_rng(0)
    if formula == "exp":
        return {"x": rng.random(count)}
    x, y = rng.random((2, math.isqrt(count)))
    return {"x": x[:, None], "xt": x, "y": y[:, None], "yt": y, "k": 2.0}


def unfused(xp: Any, names: Names) -> Any:
    """Work out a formula as a user of NumPy or CuPy would."""
    if "k" not in names:
        return xp.exp(names["x"])
    r = xp.hypot(names["x"] - names["xt"], names["y"] - names["yt"])
    with np.errstate(all="ignore"):
        return xp.where(r > 0, xp.exp(-1j * names["k"] * r) / r, 0)


def by_numexpr(numexpr: Any, names: Names) -> Any:
    """It has no statements, and two passes are quicker than working out r three times."""
    if "k" not in names:
        return numexpr.evaluate("exp(x)", names)
    r = numexpr.evaluate("sqrt((x - xt)**2 + (y - yt)**2)", names)
    return numexpr.evaluate("where(r > 0, exp(-1j*k*r)/r, 0)", {"r": r, "k": names["k"]})


def median_seconds(run: Callable[[], Any], enough: float = 0.1) -> float:
    """Return the median of 3 to 200 runs. Freeing a result is not timed."""
    times: list[float] = []
    while len(times) < 3 or (sum(times) < enough and len(times) < 200):
        start = perf_counter()
        result = run()
        times.append(perf_counter() - start)
        del result
    return statistics.median(times)


def checked_seconds(run: Callable[[], Any], names: Names) -> float:
    """Warm up, compare about a hundred rows with NumPy's, and time."""
    result = run()
    rows = slice(None, None, -max(len(names["x"]) // 101, 1))
    sample = {k: v[rows] if k in ("x", "y") else v for k, v in names.items()}
    if not isinstance(result, np.ndarray):
        result = peer("cupy").asarray(result)[rows].get()
        rows = slice(None)
    np.testing.assert_allclose(result[rows], unfused(np, sample), rtol=1e-13)
    del result
    return median_seconds(run)


def row(*cells: object) -> str:
    """Return a row of a table, with times in milliseconds."""
    words = (f"{1e3 * cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return f"| {' | '.join(words)} |"


def gpu_table(count: int) -> Iterator[str]:
    """Yield each kind of memory beside CuPy, or beside the bus itself."""
    cupy = peer("cupy")

    def finished(run: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: (run(), cupy.cuda.runtime.deviceSynchronize())[0]

    def compare(label: str, ours: float, other: str, theirs: float) -> str:
        return row(label, ours, other, theirs, f"{theirs / ours:.2f}")

    def uploaded(names: Names) -> Names:
        return {k: v if k == "k" else cupy.asarray(v) for k, v in names.items()}

    def through_cupy(names: Names) -> Any:
        return unfused(cupy, uploaded(names)).get()

    yield f"\n{count} elements, CuPy {cupy.__version__}\n"
    yield row("Case", "Towline, ms", "Peer", "Peer, ms", "Peer / Towline")
    yield row(*["---"] * 5)
    for formula, text in FORMULAS.items():
        names = inputs(formula, count)
        ours = checked_seconds(partial(tw.evaluate, text, device="cuda", **names), names)
        theirs = checked_seconds(partial(through_cupy, names), names)
        yield compare(f"{formula}, NumPy arrays", ours, "CuPy", theirs)
        there = uploaded(names)
        ours = checked_seconds(partial(tw.evaluate, text, device="cuda", **there), names)
        theirs = checked_seconds(finished(partial(unfused, cupy, there)), names)
        yield compare(f"{formula}, device arrays", ours, "CuPy", theirs)

    x, y = (tw.empty(count, memory="pinned") for _ in range(2))
    x[...] = inputs("exp", count)["x"]
    ours = checked_seconds(partial(tw.evaluate, "exp(x)", device="cuda", x=x, out=y), {"x": x})
    up, down = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    landing, leaving = cupy.empty(count), cupy.random.random(count)

    def both_ways() -> None:
        landing.data.copy_from_host_async(x.ctypes.data, x.nbytes, up)
        leaving.data.copy_to_host_async(y.ctypes.data, y.nbytes, down)

    theirs = median_seconds(finished(both_ways))
    yield compare("exp, pinned arrays", ours, "upload and download at once", theirs)


def cpu_table(sizes: list[int]) -> Iterator[str]:
    """Yield the CPU beside numexpr, and auto beside the better device."""
    numexpr, threads = peer("numexpr"), tw.Context().threads
    if numexpr:
        numexpr.set_num_threads(threads)
    yield f"\nNumPy arrays, {threads} threads, numexpr {numexpr and numexpr.__version__}; ms\n"
    yield row(
        "Formula", "Elements", "numexpr", "cpu", "cuda", "auto", "numexpr / cpu", "auto / best"
    )
    yield row(*["---"] * 8)
    for formula, text in FORMULAS.items():
        for count in sizes:
            names = inputs(formula, count)
            times = {
                device: checked_seconds(partial(tw.evaluate, text, device=device, **names), names)
                for device in ("cpu", *["cuda"] * bool(tw.devices()), "auto")
            }
            chosen, auto = tw.last_report().device, times.pop("auto")
            theirs = checked_seconds(partial(by_numexpr, numexpr, names), names) if numexpr else ""
            yield row(
                *(formula, f"{count:.0e}", theirs, times["cpu"], times.get("cuda", "")),
                f"{1e3 * auto:.3g} on {chosen}",
                f"{theirs / times['cpu']:.2f}" if isinstance(theirs, float) else "",
                f"{auto / min(times.values()):.2f}",
            )


def scattering_table(n: int) -> Iterator[str]:
    """Yield the time to fill the example's matrix and solve it, checked against the series."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples/scattering"))
    example, cylinder = map(importlib.import_module, ("scattering", "cylinder"))
    ka, angles = min(n / 32, 100), np.linspace(0, np.pi, 19)
    current, _ = example.fill_and_solve(n, ka)
    section = cylinder.cross_section(current, ka, angles)
    np.testing.assert_allclose(section, cylinder.exact_cross_section(ka, angles), rtol=1e-3)
    seconds = median_seconds(partial(example.fill_and_solve, n, ka))
    _, report = example.fill_and_solve(n, ka)
    yield f"\nScattering, n = {n}: fill and solve {seconds:.3f} s; the solve alone: {report}"


def main() -> None:
    """Print the tables, each row as it is measured."""
    parser = argparse.ArgumentParser(prog="tests/bench/run formulas", description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, help="default: all, or cpu where there is no GPU")
    add("--elements", type=int, default=2**27, help="for the gpu suite")
    add("--sizes", nargs="+", type=float, default=np.logspace(3, 8, 6), help="for the cpu suite")
    add("--n", type=int, default=16384, help="for the scattering suite")
    arguments = parser.parse_args()
    suites = arguments.suites or (SUITES if tw.devices() and peer("cupy") else ["cpu"])
    if "gpu" in suites and not (tw.devices() and peer("cupy")):
        parser.error("the gpu suite needs a GPU and CuPy")
    print("; ".join(f"{key}: {value}" for key, value in describe_machine().items()))
    tables = {
        "gpu": gpu_table(arguments.elements),
        "cpu": cpu_table([round(size) for size in arguments.sizes]),
        "scattering": scattering_table(arguments.n),
    }
    for suite in suites:
        for line in tables[suite]:
            print(line, flush=True)


if __name__ == "__main__":
    main()
