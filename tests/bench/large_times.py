"""Times a solve and a product that do not fit on the GPU, beside cuSOLVER and cuBLAS with room.

The GPU's rows need CuPy (build/venv/bin/pip install cupy-cuda13x), a GPU that holds the matrix
twice, and as much host memory. Without a GPU, the slabs go through the CPU.
"""

import argparse
import multiprocessing
import os
import statistics
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import cusolver
import numpy as np
from formula_times import peer, row
from main import describe_machine

import towline as tw

GIB = 2**30
BAND = 256
CASES = ("limit", "crowded", "overwrite", "columns", "matmul")


class System:
    """A random system, made by all cores, whose matrix can be made again after it is spent."""

    def __init__(self, n: int, dtype: str) -> None:
        self.a: Any = np.empty((n, n), dtype)
        self.b: Any = np.random.default_rng(n).standard_normal(n).astype(dtype)
        sums = self._in_bands(lambda top: np.abs(self._fill(top)).sum(axis=0))
        self._norm = float(np.sum(sums, axis=0).max())

    def _in_bands(self, work: Callable[[int], Any]) -> list[Any]:
        with ThreadPoolExecutor(tw.Context().threads) as pool:
            return list(pool.map(work, range(0, len(self.a), BAND)))

    def _fill(self, top: int) -> Any:
        parts = self.a[top : top + BAND].view(self.a.real.dtype)
        np.random.default_rng(top).random(out=parts, dtype=parts.dtype)
        parts -= 0.5
        return self.a[top : top + BAND]

    def restore(self) -> None:
        """Fill the matrix again."""
        self._in_bands(self._fill)

    def verify(self, x: Any, *, transposed: bool = False) -> float:
        """Return |b - a x| / (|a| |x| sqrt(n) eps), which Towline promises to keep below 30."""
        a, norm = self.a, self._norm
        if transposed:
            sums = self._in_bands(lambda top: np.abs(self.a[top : top + BAND]).sum(axis=1).max())
            a, norm = a.T, max(sums)
        scale = norm * np.abs(x).sum() * len(a) ** 0.5 * np.finfo(a.dtype).eps
        error = float(np.abs(self.b - a @ x).sum() / scale)
        if not error < 30:
            raise ArithmeticError("wrong answer")
        return error


@dataclass
class Growth:
    """The most that memory grew, in bytes: the GPU's as its driver counts it, and the host's."""

    gpu: int = 0
    host: int = 0


@contextmanager
def watched(cupy: Any) -> Iterator[Growth]:
    """Sample both memories 100 times a second."""

    def used() -> tuple[int, int]:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return -cupy.cuda.runtime.memGetInfo()[0] if cupy else 0, pages * os.sysconf("SC_PAGE_SIZE")

    def sample() -> None:
        while not done.wait(0.01):
            gpu, host = used()
            growth.gpu = max(growth.gpu, gpu - before[0])
            growth.host = max(growth.host, host - before[1])

    tw.release_memory()
    growth, before, done = Growth(), used(), threading.Event()
    watcher = threading.Thread(target=sample)
    watcher.start()
    try:
        yield growth
    finally:
        done.set()
        watcher.join()


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that a call takes, and its result."""
    start = perf_counter()
    result = run()
    return perf_counter() - start, result


def on_gpu(cupy: Any, *steps: Callable[[], Any]) -> float:
    """Return the seconds that queued work takes."""
    cupy.cuda.runtime.deviceSynchronize()
    return timed(lambda: ([step() for step in steps], cupy.cuda.runtime.deviceSynchronize()))[0]


def by_cusolver(cupy: Any, system: System) -> tuple[float, float]:
    """Return the time of the faster interface with the matrix on the GPU, and its error."""
    results = []
    given = cupy.asarray(tw.to_device(system.a))
    for interface in (cusolver.legacy, cusolver.generic):
        for n in (min(len(given), 4096), len(given)):  # the first loads the kernels
            a, x = cupy.array(given[:n, :n], order="F"), cupy.array(system.b[:n])
            seconds = on_gpu(cupy, *interface(a, x))
        results.append((seconds, system.verify(x.get())))
        del a
    del given
    cupy.get_default_memory_pool().free_all_blocks()
    tw.release_memory()
    return min(results)


def solve_afresh(n: int, dtype: str) -> tuple[float, float, str]:
    """In a new process, with every default. The time includes starting the GPU."""
    system = System(n, dtype)
    seconds, x = timed(lambda: tw.solve(system.a, system.b))
    return seconds, system.verify(x), f"{tw.last_report().device}, {tw.last_report().method}"


class Table:
    """Measures the rows."""

    def __init__(self, n: int, dtype: str, repeats: int, cupy: Any) -> None:
        self.system, self.repeats, self.cupy = System(n, dtype), repeats, cupy
        self.device = "cuda" if cupy else "cpu"
        self.reference = np.nan

    def _row(self, case: str, seconds: float, error: float, ran: str, growth: Growth) -> str:
        ratio = f"{seconds / self.reference:.2f}x" if self.cupy else ""
        memories = (f"{each / GIB:.2f}" if each else "" for each in (growth.gpu, growth.host))
        return row(case, f"{seconds:.2f}", ratio, f"{error:.2g}", *memories, ran)

    def _under_limit(
        self, case: str, limit: int, run: Callable[[], Any], verify: Callable[[Any], float]
    ) -> str:
        times = []
        with watched(self.cupy) as growth, tw.Context(device=self.device, memory_limit=limit):
            for _ in range(self.repeats):
                seconds, result = timed(run)
                ran = f"{tw.last_report().device}, {tw.last_report().method}"
                times.append(seconds)
                error = verify(result)
                del result
            tw.release_memory()
        if growth.gpu > limit:
            raise MemoryError(f"the GPU's memory grew by {growth.gpu} bytes, above the limit")
        return self._row(case, statistics.median(times), error, ran, growth)

    def solve(self, *, by_columns: bool = False, overwrite: bool = False) -> str:
        """Solve under a limit of a quarter of the matrix."""
        system = self.system
        a = system.a.T if by_columns else system.a

        def verify(x: Any) -> float:
            if overwrite:
                system.restore()
            return system.verify(x, transposed=by_columns)

        case = f"Limit, {'column' if by_columns else 'row'}-major{', overwrite_a' * overwrite}"
        return self._under_limit(
            case, a.nbytes // 4, lambda: tw.solve(a, system.b, overwrite_a=overwrite), verify
        )

    def crowded(self, free: int) -> str:
        """Hold all of the GPU but `free` bytes, while another process solves."""
        runtime, a = self.cupy.cuda.runtime, self.system.a
        tw.release_memory()
        held = runtime.malloc(runtime.memGetInfo()[0] - free)
        fresh = multiprocessing.get_context("spawn")
        with watched(self.cupy) as growth, ProcessPoolExecutor(1, fresh) as pool:
            result = pool.submit(solve_afresh, len(a), a.dtype.name).result()
        runtime.free(held)
        return self._row(f"No limit, {free / GIB:g} GiB free", *result, Growth(growth.gpu))

    def matmul(self) -> Iterator[str]:
        """Multiply two quarters of the matrix, under a limit of a quarter of the three's size."""
        half = len(self.system.a) // 2
        a, b = self.system.a[:half, :half], self.system.a[-half:, -half:]
        probe = self.system.b[:half]

        def verify(c: Any) -> float:
            expected = a @ (b @ probe)
            scale = np.abs(expected).sum() * half**0.5 * np.finfo(a.dtype).eps
            error = float(np.abs(c @ probe - expected).sum() / scale)
            if not error < 30:
                raise ArithmeticError("wrong answer")
            return error

        if self.cupy:
            left, right = (self.cupy.asarray(tw.to_device(each)) for each in (a, b))
            c = left @ right
            self.reference = on_gpu(self.cupy, lambda: self.cupy.matmul(left, right, out=c))
            error = verify(tw.to_device(c).numpy())
            yield self._row(f"cuBLAS, n = {half}, on the GPU", self.reference, error, "", Growth())
        case = f"matmul, n = {half}, limit"
        yield self._under_limit(case, 3 * a.nbytes // 4, lambda: tw.matmul(a, b), verify)

    def rows(self, cases: list[str], free: int) -> Iterator[str]:
        """Yield the table."""
        yield row("Case", "Seconds", "Ratio", "Error", "GPU, GiB", "Host, GiB", "Ran on")
        yield row(*["---"] * 7)
        if self.cupy:
            self.reference, error = by_cusolver(self.cupy, self.system)
            yield self._row("cuSOLVER, on the GPU", self.reference, error, "", Growth())
            small = System(2048, self.system.a.dtype.name)
            with tw.Context(device="cuda", memory_limit=small.a.nbytes // 4):
                tw.solve(small.a, small.b, check="none")  # loads cuBLAS and the kernels
        if "limit" in cases:
            yield self.solve()
        if "crowded" in cases and self.cupy:
            yield self.crowded(free)
        if "overwrite" in cases:
            yield self.solve(overwrite=True)
        if "columns" in cases:
            yield self.solve(by_columns=True)
            yield self.solve(by_columns=True, overwrite=True)
        if "matmul" in cases:
            yield from self.matmul()


def main() -> None:
    """Print the table, each row as it is measured."""
    parser = argparse.ArgumentParser(prog="tests/bench/run large", description=__doc__)
    add = parser.add_argument
    add("--n", type=int, help="default: 32768, or 4096 where there is no GPU")
    add("--type", default="complex128", choices=("float64", "complex128"))
    add("--cases", nargs="+", default=list(CASES), choices=CASES)
    add("--repeats", type=int, default=3, help="a time is the median of so many")
    add("--free", type=float, default=4, metavar="GIB", help="what the crowded case leaves")
    arguments = parser.parse_args()
    cupy = peer("cupy") if tw.devices() else None
    n = arguments.n or (32768 if cupy else 4096)
    facts = describe_machine() | {"n": str(n), "type": arguments.type}
    if cupy:
        facts |= {"CuPy": cupy.__version__, "cuSOLVER": cusolver.version()}
    print("; ".join(f"{key}: {value}" for key, value in facts.items()), end="\n\n")
    table = Table(n, arguments.type, arguments.repeats, cupy)
    for line in table.rows(arguments.cases, int(arguments.free * GIB)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
