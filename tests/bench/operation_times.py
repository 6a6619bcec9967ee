"""Times each operation from NumPy arrays beside CuPy, PyTorch and JAX, and checks each answer.

Without a GPU the peer is NumPy. With --crossover, Towline's CPU is timed beside its GPU.
"""

import argparse
import math
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from formula_times import row
from libraries import MODULES, load
from main import describe_machine
from operations import OPERATIONS, make, prepare

import towline as tw

GPU_PEERS = ("CuPy", "PyTorch", "JAX")
SLOW = ("lstsq", "lstsq-x", "eig", "eigvals", "svd", "svd-values", "pinv", "cond")
Case = tuple[str, str, int]


def is_slow(case: Case) -> bool:
    """Whether a call may take seconds. It may then be timed once, and a peer's be cut short."""
    return case[0] in SLOW and case[2] > 2048


def time_calls(
    call: Callable[[], Any], tell: Callable[[Any], None], slow: bool
) -> tuple[float, Any]:
    """Return the median time and a result. A first call is left out, unless `slow` and it is."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 10 and sum(times[1:]) < 0.15):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            tell(None)
        if slow and times[0] > 1.5:
            return times[0], result
    return statistics.median(times[1:]), result


def judge(case: Case, inputs: list[Any], results: list[Any]) -> Any:
    """Raise on a wrong answer, or return what is to be compared between the libraries."""
    error = OPERATIONS[case[0]].error
    if error is None:
        return np.sort(np.abs(results[-1]), axis=None)
    if not error(*inputs, *results) <= 100 * case[2] * np.finfo(case[1]).eps:
        raise ArithmeticError("wrong answer")
    return None


def serve(library: str, pipe: Connection) -> None:
    """Prepare each case that comes, then time it and judge it, each when told to."""
    seen = set()
    while case := pipe.recv():
        try:
            operation = OPERATIONS[case[0]]
            if is_slow(case) and case[:2] not in seen:  # its first call may be the only one
                small = [make(kind, case[1], 96) for kind in operation.inputs]
                prepare(library, operation, small)()
            seen.add(case[:2])
            inputs = [make(kind, *case[1:]) for kind in operation.inputs]
            call = prepare(library, operation, inputs)
            pipe.send(None)
            pipe.recv()
            seconds, results = time_calls(call, pipe.send, is_slow(case))
            pipe.send(seconds)
            pipe.recv()
            pipe.send(judge(case, inputs, results))
        except Exception as error:  # each library has its own
            pipe.send(RuntimeError(f"{library}: {type(error).__name__}: {error}"[:200]))


class Worker:
    """A library in a process of its own, so that a very slow call can be cut short."""

    def __init__(self, library: str) -> None:
        self.library = library
        context = multiprocessing.get_context("forkserver")
        self.pipe, other = context.Pipe()
        self.process = context.Process(target=serve, args=(library, other), daemon=True)
        self.process.start()

    def receive(self) -> Any:
        """Return the next message, or raise it."""
        try:
            message = self.pipe.recv()
        except EOFError:
            self.process.join()
            raise RuntimeError(f"{self.library} crashed") from None
        if isinstance(message, Exception):
            raise message
        return message

    def time(self, patience: float | None) -> float:
        """Return the seconds, which are infinite if the call was cut short."""
        self.pipe.send(None)
        if not self.pipe.poll(patience):
            self.process.kill()
            self.process.join()
            return math.inf
        self.receive()
        return float(self.receive())


def measure(workers: list[Worker], case: Case) -> str:
    """Return one row. The libraries are timed one at a time, and do all else side by side."""
    workers[:] = [each if each.process.is_alive() else Worker(each.library) for each in workers]
    for worker in workers:
        worker.pipe.send(case)
    times: dict[Worker, float] = {}
    cells: dict[Worker, Any] = {}

    def attempt(worker: Worker, step: Callable[[], Any]) -> Any:
        try:
            return None if worker in cells else step()
        except RuntimeError as error:
            if worker is workers[0]:
                raise
            times.pop(worker, None)
            cells[worker] = f"failed ({error})"
            return None

    for worker in workers:
        attempt(worker, worker.receive)
    ours = times[workers[0]] = workers[0].time(None)
    patience = 1.5 * ours + 0.5 if is_slow(case) else None
    for worker in workers[1:]:
        seconds = attempt(worker, partial(worker.time, patience))
        if patience and seconds == math.inf:
            cells[worker] = f"> {patience * 1e3:.0f}"
        elif seconds:
            times[worker] = seconds
    for worker in times:
        worker.pipe.send(None)
    expected = workers[0].receive()

    def compare(worker: Worker) -> None:
        summary, tolerance = worker.receive(), np.finfo(case[1]).eps ** 0.4
        if summary is not None and not np.allclose(summary, expected, rtol=tolerance, atol=0):
            raise RuntimeError("its answer is not Towline's")

    for worker in workers[1:]:
        attempt(worker, partial(compare, worker))

    theirs = list(times.values())[1:]
    cut = any(cell.startswith(">") for cell in cells.values())
    speedup = f"{min(theirs) / ours:.2f}x" if theirs else "> 1.5x" if cut else ""
    return row(*case, *((times | cells)[worker] for worker in workers), speedup)


def table(cases: list[Case], peers: list[str]) -> Iterator[str]:
    """Yield a row for each case."""
    libraries = ["Towline", *peers]
    multiprocessing.set_forkserver_preload(["__main__", *(MODULES[name] for name in libraries)])
    workers = [Worker(library) for library in libraries]
    yield row("Operation", "Type", "n", *libraries, "Speed-up")
    yield row(*["---"] * (len(libraries) + 4))
    for case in cases:
        yield measure(workers, case)
    for worker in workers:
        worker.process.kill()


def crossover_table(cases: list[Case]) -> Iterator[str]:
    """Yield a row with the time on each of Towline's devices."""
    yield row("Operation", "Type", "n", "CPU", "GPU")
    yield row(*["---"] * 5)
    for case in cases:
        inputs = [make(kind, *case[1:]) for kind in OPERATIONS[case[0]].inputs]
        call, times = prepare("Towline", OPERATIONS[case[0]], inputs), []
        for device in ("cpu", "cuda"):
            with tw.Context(device=device):
                seconds, results = time_calls(call, lambda _: None, is_slow(case))
            judge(case, inputs, results)
            times.append(seconds)
        yield row(*case, *times)


def main() -> None:
    """Print the table, each row as it is measured."""
    parser = argparse.ArgumentParser(prog="tests/bench/run operations", description=__doc__)
    add = parser.add_argument
    add("--operations", nargs="+", choices=OPERATIONS, default=list(OPERATIONS), metavar="NAME")
    add("--sizes", nargs="+", type=int, metavar="N", help="default: 1024, 4096, and some 8192")
    add("--types", nargs="+", default=["float64", "complex128"], metavar="TYPE")
    add("--peers", nargs="*", choices=[*GPU_PEERS, "NumPy"], help="default: those installed")
    add("--crossover", action="store_true")
    arguments = parser.parse_args()
    peers = [] if arguments.crossover else arguments.peers
    if peers is None:
        installed = [name for name in GPU_PEERS if find_spec(MODULES[name])]
        peers = installed if tw.devices() else ["NumPy"]
    cases = [
        (name, dtype, n)
        for n in arguments.sizes or [1024, 4096, 8192]
        for dtype in arguments.types
        for name in arguments.operations
        if arguments.sizes or n < 8192 or name in ("matmul", "inv", "cholesky")
    ]
    versions = {name: load(name).__version__ for name in ["Towline", *peers]}
    print("; ".join(f"{key}: {value}" for key, value in (describe_machine() | versions).items()))
    print("\nms\n")
    for line in crossover_table(sorted(cases)) if arguments.crossover else table(cases, peers):
        print(line, flush=True)


if __name__ == "__main__":
    main()
