"""Times Towline with the driver alone, and counts its arithmetic in double precision.

libraries  each operation with NVIDIA's libraries hidden, beside the same with them
first      a process's first solve, beside a bare cuInit and context
doubles    the share of the arithmetic that is in native double precision; needs Nsight Compute
"""

import argparse
import csv
import ctypes
import json
import os
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from formula_times import row
from large_times import System, timed
from main import describe_machine
from scipy.linalg import get_blas_funcs

import towline as tw

HIDDEN = {"TOWLINE_TEST_HIDE_LIBRARIES": "1"}
TYPES = ("float32", "float64", "complex64", "complex128")
OPERATIONS = ("solve", "factor", "inv", "cholesky", "matmul", "stack")
MULTIPLICATIONS = {"solve": 1 / 3, "factor": 1 / 3, "inv": 1, "cholesky": 1 / 6, "matmul": 1}
STACKED_ORDER = 128
# Instructions of whole warps, and operations, of which a multiplication and its addition are two.
COUNTERS = {"sm__inst_executed_pipe_fp64.sum": 32, "sm__ops_path_tensor_src_fp64.sum": 0.5}


def require_close(got: Any, expected: Any, scale: float) -> None:
    """Fail unless two vectors agree to rounding, in sums whose terms come to `scale`."""
    if not np.abs(got - expected).max() < 30 * np.finfo(got.dtype).eps * scale:
        raise ArithmeticError("wrong answer")


def case(name: str, system: System, place: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Return a call on arrays that `place` has put somewhere, and a check of what it gives."""
    a, b, n = system.a, system.b, len(system.b)
    if name == "stack":
        members = a.reshape(-1, STACKED_ORDER, STACKED_ORDER) + 8 * np.eye(
            STACKED_ORDER, dtype=a.dtype
        )
        placed = place(members), place(b[:STACKED_ORDER])
        return lambda: tw.solve(*placed), lambda x: require_close(
            (members @ fetched(x)[..., None])[..., 0], b[:STACKED_ORDER], STACKED_ORDER
        )
    if name == "cholesky":
        definite = a.copy()
        np.fill_diagonal(definite, n)
        times = get_blas_funcs("hemv" if a.dtype.kind == "c" else "symv", [a])
        expected = times(1, definite.T, b.conj()).conj()
        placed_definite = place(definite)

        def check_factor(factor: Any) -> None:
            lower = fetched(factor)
            require_close(lower @ (b.conj() @ lower).conj(), expected, 8 * n)

        return lambda: tw.cholesky(placed_definite), check_factor
    left, right = place(a), place(b)
    return {
        "solve": (lambda: tw.solve(left, right), lambda x: system.verify(fetched(x))),
        "factor": (lambda: tw.factor(left), lambda kept: system.verify(kept.solve(b))),
        "inv": (lambda: tw.inv(left), lambda inverse: system.verify(fetched(inverse) @ b)),
        "matmul": (
            lambda: tw.matmul(left, left),
            lambda square: require_close(fetched(square) @ b, a @ (a @ b), n**1.5),
        ),
    }[name]


def fetched(array: Any) -> Any:
    """Return it as NumPy's."""
    return array if isinstance(array, np.ndarray) else array.numpy()


def time_operations(names: list[str], dtype: str, n: int) -> dict[str, float]:
    """Return the least of three times for each, on the GPU if there is one."""
    system, seconds = System(n, dtype), {}
    for name in names:
        run, check = case(name, system, tw.to_device if tw.devices() else np.asarray)
        check(run())
        seconds[name] = min(timed(run)[0] for _ in range(3))
    if HIDDEN.items() <= os.environ.items() and "libcublas" in Path("/proc/self/maps").read_text():
        raise RuntimeError("cuBLAS was loaded")
    return seconds


def time_first_solve(dtype: str, n: int) -> float:
    """Return the seconds of this process's first call."""
    system = System(n, dtype)
    seconds, x = timed(lambda: tw.solve(system.a, system.b, device="cuda"))
    system.verify(x)
    return seconds


def time_bare_start() -> float:
    """Return the seconds that loading the driver, cuInit and the primary context take."""
    start, context = perf_counter(), ctypes.c_void_p()
    driver = ctypes.CDLL("libcuda.so.1")
    if driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        raise RuntimeError("the driver did not start")
    return perf_counter() - start


def run_in_ranges(names: list[str], dtype: str, n: int) -> None:
    """Make each call within a range of the profiler's. Under a limit, arrays are the host's."""
    system, driver, context = System(n, dtype), ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    for name in names:
        run, check = case(name, system, np.asarray if tw.Context().memory_limit else tw.to_device)
        run()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxSetCurrent(context)
        driver.cuProfilerStart()
        result = run()
        driver.cuProfilerStop()
        check(result)
        del run, check, result  # A desktop card has no room for two cases.


def output_of(
    function: Callable[..., Any], *arguments: Any, tool: Sequence[str] = (), hidden: bool = False
) -> str:
    """Run a function of this file in a process of its own."""
    command = [
        *tool,
        sys.executable,
        __file__,
        "--call",
        json.dumps([function.__name__, *arguments]),
    ]
    return subprocess.check_output(command, env=os.environ | (HIDDEN if hidden else {}), text=True)


def libraries(names: list[str], types: list[str], n: int) -> Iterator[str]:
    """Yield a table."""
    yield row(f"n = {n}", "Operation", "Driver alone, ms", "With the libraries, ms", "Speed")
    yield row(*["---"] * 5)
    for dtype in types:
        alone = json.loads(output_of(time_operations, names, dtype, n, hidden=True))
        usual = json.loads(output_of(time_operations, names, dtype, n))
        for name in names:
            yield row(dtype, name, alone[name], usual[name], f"{usual[name] / alone[name]:.2f}x")


def first(types: list[str], n: int, rounds: int) -> Iterator[str]:
    """Yield a table of medians, from processes that take turns."""
    bare: list[float] = []
    solves: dict[tuple[str, bool], list[float]] = {
        (dtype, hidden): [] for dtype in types for hidden in (True, False)
    }
    for _ in range(rounds):
        bare.append(float(output_of(time_bare_start)))
        for (dtype, hidden), seconds in solves.items():
            seconds.append(float(output_of(time_first_solve, dtype, n, hidden=hidden)))
    least = statistics.median(bare)
    yield row(f"n = {n}", "Libraries", "First solve, ms", "Bare start, ms", "Ratio")
    yield row(*["---"] * 5)
    for (dtype, hidden), seconds in solves.items():
        ours = statistics.median(seconds)
        yield row(dtype, "hidden" if hidden else "present", ours, least, f"{ours / least:.2f}")


def doubles(names: list[str], types: list[str], n: int) -> Iterator[str]:
    """Yield a table of double-precision operations over the textbook's count of multiplications."""
    names = [name for name in names if name in MULTIPLICATIONS]
    tool = ["ncu", "--replay-mode=app-range", "--clock-control=none", "--csv", "--page=raw"]
    tool += ("--print-units=base", f"--metrics={','.join(COUNTERS)}")
    yield row(f"n = {n}", *names)
    yield row(*["---"] * (len(names) + 1))
    for dtype in (each for each in types if np.finfo(each).bits == 64):
        lines = output_of(run_in_ranges, names, dtype, n, tool=tool).splitlines()
        _units, *ranges = csv.DictReader(line for line in lines if line.startswith('"'))
        shares = [
            sum(float(counts[key].replace(",", "")) * each for key, each in COUNTERS.items())
            / (MULTIPLICATIONS[name] * n**3 * (4 if dtype == "complex128" else 1))
            for name, counts in zip(names, ranges, strict=True)
        ]
        yield row(dtype, *(f"{share:.1%}" for share in shares))


def main() -> None:
    """Print the chosen table."""
    if sys.argv[1:2] == ["--call"]:
        # A large random matrix is ill-conditioned for single precision. Its residual is the check.
        warnings.simplefilter("ignore", tw.AccuracyWarning)
        name, *arguments = json.loads(sys.argv[2])
        calls = (time_operations, time_first_solve, time_bare_start, run_in_ranges)
        functions: dict[str, Callable[..., Any]] = {each.__name__: each for each in calls}
        print(json.dumps(functions[name](*arguments)))
        return
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=("libraries", "first", "doubles"))
    parser.add_argument("--n", type=int, help="a multiple of 128: 16384, or 4096 for first")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument("--rounds", type=int, default=5, help="of processes, for first")
    options = parser.parse_args()
    print(describe_machine(), "posing as", os.getenv("TOWLINE_TEST_POSE", "itself"), end="\n\n")
    if options.table == "first":
        rows = first(options.types, options.n or 4096, options.rounds)
    else:
        table = libraries if options.table == "libraries" else doubles
        rows = table(options.operations, options.types, options.n or 16384)
    for line in rows:
        print(line, flush=True)


if __name__ == "__main__":
    main()
