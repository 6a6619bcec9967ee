"""Times solves to a tolerance, from tables on the host to x there, and checks each residual.

On a GPU the check is by a hand-written kernel, and on the CPU by NumPy or the operator's product.
"""

import argparse
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from fill_times import by_hand
from formula_times import row
from main import describe_machine

import towline as tw

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "python"))
equations = importlib.import_module("equations")

KINDS = ("second", "first", "efie")
TARGETS = (
    "second:131072:1e-10",
    "second:524288:1e-10",
    "second:1048576:1e-8",
    "first:131072:1e-10",
    "efie:122880:1e-6",
)
THETA = np.radians(np.arange(0.0, 181, 2))


@dataclass
class Case:
    """A sphere with ten unknowns to a wavelength."""

    kind: str
    equation: Any
    tolerance: float

    @classmethod
    def of(cls, words: str) -> "Case":
        """Read `kind:n:tolerance`."""
        kind, n, tolerance = words.split(":")
        if kind not in KINDS:
            raise ValueError(f"the kinds are {KINDS}")
        if kind != "efie":
            return cls(kind, equations.acoustic_sphere(int(n), kind == "first"), float(tolerance))
        body = equations.surface.sphere(int(n))
        return cls(
            kind,
            equations.conductor(body, equations.ten_edges_a_wavelength(body)),
            float(tolerance),
        )

    def product(self, x: Any) -> Any:
        """Return the matrix times some columns, by other code than the solver's."""
        n, names = self.equation.n, self.equation.names
        if not tw.devices():
            if self.kind == "efie":
                return self.equation.formula() @ x
            strips = np.array_split(np.arange(n), -(-n // 128))
            return np.concatenate(
                [self.equation.entries(rows, np.arange(n)) @ x for rows in strips]
            )
        y = np.zeros_like(x)
        if self.kind == "efie":
            z = tw.empty((n, 2048), complex, "F", memory="device")
            tw.evaluate("z = 0", z=z)
            fill = by_hand(z, {k: tw.to_device(v) if np.ndim(v) else v for k, v in names.items()})
            for left in range(0, n, 2048):
                fill(left)
                part = np.zeros((2048, *x.shape[1:]), complex)
                part[: n - left] = x[left : left + 2048]
                y += (tw.matmul(z, part)).numpy()
            return y
        kernel = tw.Kernel((HERE / "acoustic.cu").read_text(), "product")
        numbers = (
            names["k"],
            names["weight"],
            float(self.kind == "second"),
            names["own"].real,
            names["own"].imag,
        )
        kernel.launch(-(-n // 128), 128, names["x"], n, *numbers, x, y)
        return y

    def residual(self, x: Any, b: Any, slack: float = 1) -> str:
        """Return the worst column's, which must be within the tolerance."""
        found = np.max(np.linalg.norm(b - self.product(x), axis=0) / np.linalg.norm(b, axis=0))
        if not found <= slack * self.tolerance:
            raise ArithmeticError(f"the residual is {found}")
        return f"{found:.1e}"

    def solve(self, method: Any = "auto") -> Any:
        """Make the operator, and solve."""
        return tw.solve(
            self.equation.formula(), self.equation.b, tolerance=self.tolerance, method=method
        )


def timed(run: Callable[[], Any]) -> tuple[Any, float, str]:
    """Return the result, the seconds, and the most GB of GPU memory that were in use or kept."""
    peak, done = [0], threading.Event()
    with tw.Context() as context:

        def watch() -> None:
            while not done.wait(0.005):
                # A block that is freed between the two readings would count in both.
                kept, in_use = context.memory_kept, context.memory_in_use
                peak[0] = max(peak[0], min(kept, context.memory_kept) + in_use)

        watcher = threading.Thread(target=watch)
        watcher.start()
        start = perf_counter()
        try:
            result = run()
        finally:
            seconds = perf_counter() - start
            done.set()
            watcher.join()
        peak[0] = max(peak[0], context.memory_in_use + context.memory_kept)
        tw.release_memory()
    return result, seconds, f"{peak[0] / 1e9:.3g}"


def warm_up(kind: str) -> None:
    """Start the device, and compile the kernels."""
    case = Case.of(f"{kind}:{9000 if tw.devices() else 120}:1e-6")
    case.solve("compressed")
    case.solve("dense")


def targets(cases: list[Case]) -> Iterator[str]:
    """Yield a row for each, with the method that Towline chooses."""
    yield row(
        "Equation",
        "n",
        "Tolerance",
        "Method",
        "Seconds",
        "GPU memory, GB",
        "Steps",
        "Residual",
        "Against Mie, dB",
    )
    yield row(*["---"] * 9)
    for case in cases:
        x, seconds, memory = timed(case.solve)
        report, names, error = tw.last_report(), case.equation.names, ""
        if case.kind == "efie":
            found = equations.efie.cross_sections(names, x, THETA)
            series = equations.mie.cross_sections(names["k"], THETA)
            error = f"{equations.mie.largest_error(found, series):.3f}"
        yield row(
            case.kind,
            case.equation.n,
            f"{case.tolerance:g}",
            report.method,
            f"{seconds:.3g}",
            memory,
            report.refinement_steps,
            case.residual(x, case.equation.b),
            error,
        )


def methods(cases: list[Case]) -> Iterator[str]:
    """Yield each method's time and memory, and what the choice between them costs."""
    yield row(
        "Equation",
        "n",
        "Dense, s",
        "Dense, GB",
        "Compressed, s",
        "Compressed, GB",
        "auto takes",
        "auto over the faster",
    )
    yield row(*["---"] * 8)
    for case in cases:
        cells, times = [], []
        for method in ("dense", "compressed", "auto"):
            x, seconds, memory = timed(lambda: case.solve(method))  # noqa: B023
            taken = tw.last_report().method
            case.residual(x, case.equation.b)
            # The first of several calls fills the pool of memory.
            for _ in range(3 if seconds < 0.3 else 0):
                start = perf_counter()
                case.solve(method)
                seconds = min(seconds, perf_counter() - start)
            tw.release_memory()
            times.append(seconds)
            cells += [f"{seconds:.3g}", memory]
        yield row(case.kind, case.equation.n, *cells[:4], taken, f"{times[2] / min(times[:2]):.2f}")


def sweep(cases: list[Case]) -> Iterator[str]:
    """Yield the time of the factors of a conductor, and of 360 incidences on them."""
    yield row("n", "Factor, s", "Factors, GB", "360 incidences, s", "Steps", "Residual")
    yield row(*["---"] * 6)
    angle = np.radians(np.arange(360.0))
    towards = np.c_[np.sin(angle), 0 * angle, np.cos(angle)]
    for case in cases:
        b = (
            equations.efie.radiation(case.equation.names, towards, np.tile([0.0, 1, 0], (360, 1)))
            .numpy()
            .T
        )
        start = perf_counter()
        with tw.factor(case.equation.formula(), tolerance=case.tolerance) as factors:
            middle = perf_counter()
            x = factors.solve(b)
            cells = (
                f"{middle - start:.3g}",
                f"{factors.nbytes / 1e9:.1f}",
                f"{perf_counter() - middle:.3g}",
            )
        yield row(case.equation.n, *cells, tw.last_report().refinement_steps, case.residual(x, b))


def sampled(cases: list[Case]) -> Iterator[str]:
    """Yield the share of a conductor's entries that a Numba loop is asked for."""
    loop = importlib.import_module("rwg_loop")
    yield row(
        "n",
        "Tolerance",
        "Entries asked for",
        "Seconds",
        "In the function, s",
        "Estimate",
        "Residual",
    )
    yield row(*["---"] * 7)
    for case in cases:
        n, spent = case.equation.n, np.zeros(2)

        def fill(rows: Any, columns: Any, case: Case = case, spent: Any = spent) -> Any:
            start, z = perf_counter(), np.empty((len(rows), len(columns)), complex)
            loop.fill(z, case.equation.names, rows, columns)
            spent += z.size, perf_counter() - start
            return z

        z = tw.Operator(fill, (n, n), points=case.equation.points, dtype=complex)
        start = perf_counter()
        x = tw.solve(z, case.equation.b, tolerance=case.tolerance, check="sampled")
        seconds, estimate = perf_counter() - start, tw.last_report().residual
        yield row(
            n,
            f"{case.tolerance:g}",
            f"{spent[0] / n**2:.1%}",
            f"{seconds:.3g}",
            f"{spent[1]:.3g}",
            f"{estimate:.1e}",
            case.residual(x, case.equation.b, 3),
        )


def main() -> None:
    """Print one of the tables."""
    tables = {table.__name__: table for table in (targets, methods, sweep, sampled)}
    parser = argparse.ArgumentParser(prog="tests/bench/run compressed", description=__doc__)
    parser.add_argument("table", choices=tables, nargs="?", default="targets")
    usual = TARGETS if tw.devices() else ["second:16384:1e-6"]
    parser.add_argument("--cases", nargs="+", default=usual, help=f"kind:n:tolerance, of {KINDS}")
    arguments = parser.parse_args()
    cases = [*map(Case.of, arguments.cases)]
    print("; ".join(f"{key}: {value}" for key, value in describe_machine().items()))
    for kind in {case.kind for case in cases}:
        warm_up(kind)
    for line in tables[arguments.table](cases):
        print(line, flush=True)


if __name__ == "__main__":
    main()
