"""Measures one solver's cases in a process of its own: JSON lines in, JSON lines out.

Alone in its process, a solver meets no other's memory pool, spinning threads or faults.
"""

import json
import os
import statistics
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import cusolver
import libraries
import numpy as np
from cases import LARGEST_FOR_ALL_VARIANTS, NOT_INSTALLED, Case, Result

from problems import Array, Problems

MIB = 1 << 20
LEAST_SECONDS = 0.1
LEAST_SAMPLES = 3
LONG_SECONDS = 0.6  # Beyond this much, no more samples are taken.


class Worker:
    """Has one method for each suite, which fills in a result."""

    def __init__(self) -> None:
        self._problems = Problems()
        self._shape: tuple[str, int, str] | None = None
        self._warm = False
        self._on_gpu: dict[str, Any] = {}
        self._faster_interface: dict[Case, str] = {}

    def measure(self, result: Result) -> None:
        """Run the result's case."""
        case, solver = result.case, result.solver
        shape = (case.suite, case.n, case.dtype)
        self._warm = shape == self._shape
        if self._shape and not self._warm:
            self._on_gpu.clear()
            libraries.release(solver)
        self._shape = shape
        a, b = self._problems.system(case)
        getattr(self, case.suite)(result, a, b)
        library = libraries.load(solver)
        result.version = cusolver.version() if solver == "cuSOLVER" else library.__version__

    def _time(
        self, result: Result, call: Callable[[], Any], prepare: Callable[[], object] = tuple
    ) -> Any:
        """Record the median time of call, and return its last answer."""
        answer = None

        def sample() -> float:
            nonlocal answer
            answer = None
            prepare()
            start = perf_counter()
            answer = call()
            return perf_counter() - start

        # The first call only warms up, unless it is long and the last case has done that.
        spent = sample()
        if not (self._warm and spent > LONG_SECONDS):
            spent = sample()
        samples = [spent]
        while spent < (LEAST_SECONDS if len(samples) >= LEAST_SAMPLES else LONG_SECONDS):
            samples.append(sample())
            spent += samples[-1]
        result.seconds, result.samples = statistics.median(samples), len(samples)
        return answer

    def _verify(self, result: Result, x: Array) -> None:
        result.backward_error = self._problems.backward_error(x)

    def _finish(self, result: Result, x: Array) -> None:
        if result.solver.startswith("Towline"):
            report = libraries.load("Towline").last_report()
            steps = f", {report.refinement_steps} steps" if report.refinement_steps else ""
            result.method = f"{report.device}, {report.method}{steps}"
        self._verify(result, x)

    def host(self, result: Result, a: Array, b: Array) -> None:
        """Time a solve from NumPy arrays to a NumPy array."""
        self._finish(result, self._time(result, partial(libraries.host_solve(result.solver), a, b)))

    def cpu(self, result: Result, a: Array, b: Array) -> None:
        """Time the same with Towline held to the CPU."""
        options = {"device": "cpu"} if result.solver == "Towline" else {}
        call = partial(libraries.host_solve(result.solver), a, b, **options)
        self._finish(result, self._time(result, call))

    def _upload(self, result: Result, a: Array, b: Array) -> tuple[Any, Any]:
        """Return both on the GPU, in Fortran order."""
        cupy, towline = libraries.load("CuPy"), libraries.load("Towline")
        if result.case.matrix not in self._on_gpu:
            self._on_gpu.clear()
            self._on_gpu[result.case.matrix] = cupy.asarray(towline.to_device(a.T)).T
        return self._on_gpu[result.case.matrix], cupy.asarray(towline.to_device(b.T)).T

    def device(self, result: Result, a: Array, b: Array) -> None:
        """Time a solve whose arrays are on the GPU, or the part of it that the suite names."""
        cupy, towline = libraries.load("CuPy"), libraries.load("Towline")
        a_gpu, b_gpu = self._upload(result, a, b)
        if result.solver == "cuSOLVER":
            self._cusolver(result, a_gpu, b_gpu)
            return
        if result.case.suite == "factor":
            x = self._time(result, partial(towline.factor, a_gpu)).solve(b_gpu)
        elif result.case.suite == "kept":
            x = self._time(result, partial(towline.factor(a_gpu).solve, b_gpu))
        else:
            options = {
                "precision": "full" if result.solver == "Towline full" else "auto",
                "assume_a": "symmetric" if result.case.matrix == "symmetric" else "general",
            }
            x = self._time(result, partial(towline.solve, a_gpu, b_gpu, **options))
        self._finish(result, cupy.asarray(x).get(order="A"))

    factor = kept = steps = device

    def matmul(self, result: Result, a: Array, b: Array) -> None:
        """Time the square of a matrix on the GPU, and check it through its product with b."""
        cupy = libraries.load("CuPy")
        a_gpu, b_gpu = self._upload(result, a, b)
        square = cupy.empty(a.shape, a.dtype, order="F")

        def plain() -> None:
            import_module("cupy.cublas").gemm("N", "N", a_gpu, a_gpu, out=square)
            cupy.cuda.runtime.deviceSynchronize()

        ours = partial(libraries.load("Towline").matmul, a_gpu, a_gpu, out=square)
        self._time(result, plain if result.solver == "cuBLAS" else ours)
        result.backward_error = self._problems.error_of_square((b_gpu @ square.T).get())

    def _cusolver(self, result: Result, a: Any, b: Any) -> None:
        cupy = libraries.load("CuPy")
        wait = cupy.cuda.runtime.deviceSynchronize
        factors, x = (cupy.empty(array.shape, array.dtype, order="F") for array in (a, b))
        timed = {"factor": slice(0, 1), "kept": slice(1, 2)}.get(result.case.suite, slice(0, 2))

        def run(*steps: Callable[[], object]) -> None:
            for step in steps:
                step()
            wait()

        restore = [
            partial(factors.data.copy_from_device, a.data, a.nbytes),
            partial(x.data.copy_from_device, b.data, b.nbytes),
        ]
        interfaces = {"legacy interface": cusolver.legacy, "X interface": cusolver.generic}
        # At large sizes the factorization takes most of the time, so one race serves every case.
        race = replace(result.case.plain(), columns=1)
        shared = race.n >= LARGEST_FOR_ALL_VARIANTS and race.suite != "kept"
        known = self._faster_interface.get(race) if shared else None
        trials, failure = [], ""
        for name in [known] if known else interfaces:
            trial = replace(result, method=name)
            try:
                steps = list(interfaces[name](factors, x))
                run(*restore, *steps[: timed.start])
                self._time(
                    trial, partial(run, *steps[timed]), partial(run, *restore[timed.start :])
                )
                run(*steps[timed.stop :])
                self._verify(trial, x.get(order="A"))
            except (ArithmeticError, MemoryError, RuntimeError, ValueError) as error:
                failure = f"{name}: {error}"  # The legacy one has 32-bit sizes.
                continue
            trials.append(trial)
            self._warm = True
        if not trials:
            raise RuntimeError(failure)
        vars(result).update(vars(min(trials, key=lambda trial: trial.seconds)))
        self._faster_interface[race] = result.method

    def upload(self, result: Result, a: Array, _: Array) -> None:
        """Time the copy of a pinned matrix to the GPU."""
        library = libraries.load(result.solver)
        if result.solver == "Towline":
            pinned = library.empty(a.shape, a.dtype, memory="pinned")
            pinned[...] = a
            copy = self._time(result, partial(library.to_device, pinned))
            result.method = library.last_report().method
            back = copy.numpy()
        else:
            runtime, copy = library.cuda.runtime, library.empty(a.shape, a.dtype)
            memory = library.cuda.alloc_pinned_memory(a.nbytes)
            np.frombuffer(memory, a.dtype, a.size)[:] = a.ravel()
            arguments = (copy.data.ptr, memory.ptr, a.nbytes, runtime.memcpyHostToDevice)
            self._time(result, partial(runtime.memcpy, *arguments))
            back = copy.get()
        if not np.array_equal(back, a):
            message = "wrong answer: the copy differs"
            raise ArithmeticError(message)
        result.extra = {"GB/s": a.nbytes / result.seconds / 1e9}

    def memory(self, result: Result, a: Array, b: Array) -> None:
        """Sample the host and GPU memory that a solve adds to those of a started GPU."""
        runtime, towline = libraries.load("CuPy").cuda.runtime, libraries.load("Towline")

        def used() -> tuple[int, int]:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            free, total = runtime.memGetInfo()
            return pages * os.sysconf("SC_PAGE_SIZE"), total - free

        def watch() -> None:
            while not done.wait(0.002):
                samples.append(used())

        towline.solve(a[:256, :256], b[:256], device="cuda")
        samples, done, watcher = [used()], threading.Event(), threading.Thread(target=watch)
        watcher.start()
        try:
            x = towline.solve(a, b)
        finally:
            done.set()
            watcher.join()
        host, gpu = (np.max([*samples, used()], axis=0) - samples[0]) / MIB
        result.extra = {"matrix MiB": a.nbytes / MIB, "host MiB": host, "GPU MiB": gpu}
        self._finish(result, x)

    def first(self, result: Result, a: Array, b: Array) -> None:
        """Time the import and the first solve in a process that has only imported NumPy."""
        start = perf_counter()
        solve = libraries.host_solve(result.solver)
        imported = perf_counter()
        x = solve(a, b)
        result.seconds, result.samples = perf_counter() - start, 1
        result.extra = {"import": (imported - start) * 1e3}
        self._finish(result, x)


def main() -> None:
    """Answer each request, and stop after a failure, which may have spoilt the process."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        result = Result(Case(**request["case"]), request["solver"])
        try:
            worker.measure(result)
        except ModuleNotFoundError as error:
            result.error = f"{NOT_INSTALLED}{error.name}"
        except Exception as error:
            traceback.print_exc()
            result.error = f"{type(error).__name__}: {error}"[:300]
        print(json.dumps(asdict(result)), file=replies, flush=True)
        if result.error:
            break


if __name__ == "__main__":
    main()
