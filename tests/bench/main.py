"""Times Towline beside its peers, checks each answer, and writes JSON, tables and a chart.

Peers that are not installed are left out. For those on the GPU:
build/venv/bin/pip install cupy-cuda13x torch "jax[cuda13]"
"""

import argparse
import json
import os
import platform
import select
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic

import render
from cases import (
    DOUBLES,
    LARGEST_FOR_ALL_VARIANTS,
    MATRICES,
    NOT_INSTALLED,
    SINGLES,
    SOLVERS,
    SUITES,
    Case,
    Result,
    plan,
)

HERE = Path(__file__).resolve().parent
FRESH_PROCESS_SUITES = ("memory", "first")
MOST_FAILURES = 3  # of one solver in a row, before the rest of a suite is given up


def parse() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, help="default: all, or cpu where there is no GPU")
    add("--sizes", nargs="+", type=int, default=[], metavar="N", help="default: each suite's own")
    add("--types", nargs="+", choices=DOUBLES + SINGLES, default=DOUBLES + SINGLES)
    add("--solvers", nargs="+", choices=SOLVERS, default=SOLVERS)
    add("--matrices", nargs="+", choices=MATRICES)
    add("--columns", nargs="+", type=int, metavar="N", help="right-hand sides")
    add(
        "--thorough",
        action="store_true",
        help=f"time the peers on every matrix and order above n = {LARGEST_FOR_ALL_VARIANTS} too",
    )
    add("--timeout", type=float, default=90, help="seconds for one case (default: 90)")
    add("--output", type=Path, default=HERE.parents[1] / "build/bench", metavar="FOLDER")
    add("--render", type=Path, metavar="JSON", help="only write the tables and chart of this run")
    arguments = parser.parse_args()
    if min(arguments.sizes, default=2) < 2:
        parser.error("sizes start at 2")
    return arguments


def describe_machine() -> dict[str, str]:
    """Name the hardware. This process never starts the GPU."""
    gpu = ""
    if tool := shutil.which("nvidia-smi"):
        query = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
        reply = subprocess.run(query, capture_output=True, text=True, check=False)
        gpu = reply.stdout.strip().replace(", ", ", driver ") if reply.returncode == 0 else ""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return {
        "GPU": gpu or "none",
        "CPU": f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores",
        "Python": platform.python_version(),
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
    }


def processes(arguments: argparse.Namespace, suites: list[str]) -> list[list[Result]]:
    """Group the chosen work by the process that will do it."""
    groups: dict[tuple[bool, int, Case | None], list[Result]] = {}
    chosen = {
        case: [solver for solver in solvers if solver in arguments.solvers]
        for suite in suites
        for case, solvers in plan(suite, sorted(arguments.sizes, reverse=True))
        if case.dtype in arguments.types
        and case.matrix in (arguments.matrices or [case.matrix])
        and case.columns in (arguments.columns or [case.columns])
    }
    for case, solvers in chosen.items():
        plain = case.plain()
        repeats = case.n > LARGEST_FOR_ALL_VARIANTS and case != plain and plain in chosen
        # Fresh processes come last, when every library's files are in the page cache.
        fresh = case.suite in FRESH_PROCESS_SUITES
        for solver in solvers:
            if solver.startswith("Towline") or arguments.thorough or not repeats:
                key = (fresh, SOLVERS.index(solver.removesuffix(" full")), case if fresh else None)
                groups.setdefault(key, []).append(Result(case, solver))
    return [groups[key] for key in sorted(groups, key=lambda key: key[:2])]


def ask_worker(requests: list[Result], timeout: float) -> Iterator[Result]:
    """Yield one process's results, up to and including its first failure."""
    paths = [str(HERE.parents[1] / "examples/scattering"), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    command, pipe = [sys.executable, str(HERE / "worker.py")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, bufsize=0) as worker:
        assert worker.stdin
        assert worker.stdout
        try:
            for result in requests:
                with suppress(BrokenPipeError):
                    worker.stdin.write(json.dumps(asdict(result)).encode() + b"\n")
                if not select.select([worker.stdout], [], [], timeout)[0]:
                    result.error = f"no answer in {timeout:g} s"
                elif line := worker.stdout.readline():
                    vars(result).update(json.loads(line), case=result.case)
                else:
                    result.error = f"the process ended with status {worker.wait()}"
                yield result
                if result.error:
                    break
        finally:
            worker.kill()


def measure(requests: list[Result], timeout: float) -> Iterator[Result]:
    """Yield the results, going on in a new process after a failure."""
    failures = 0
    while requests:
        for result in ask_worker(list(requests), timeout):
            requests = requests[1:]
            yield result
            failures = failures + 1 if result.error else 0
        failed = result.case
        if result.error.startswith(NOT_INSTALLED):
            # Towline needs CuPy in some suites alone.
            requests = [each for each in requests if each.case.suite != failed.suite]
            continue
        # A size that fails for one matrix would cost as much time again for each of the others.
        for each in requests:
            alike = (each.case.n, each.case.dtype) == (failed.n, failed.dtype)
            if each.case.suite == failed.suite and (alike or failures >= MOST_FAILURES):
                each.error = "not tried after an earlier failure"
                yield each
        requests = [each for each in requests if not each.error]


def is_our_failure(result: Result) -> bool:
    """Tell a case that Towline failed from a peer's, and from one that needs an absent CuPy."""
    return result.solver.startswith("Towline") and result.error not in ("", NOT_INSTALLED + "cupy")


def main() -> int:
    """Return 1 if Towline failed a case. A peer's failure is only reported."""
    arguments = parse()
    output = arguments.output
    output.mkdir(parents=True, exist_ok=True)
    if arguments.render:
        saved = json.loads(arguments.render.read_text())
        machine = saved["machine"]
        results = [Result(**row | {"case": Case(**row["case"])}) for row in saved["results"]]
    else:
        machine, results, start = describe_machine(), [], monotonic()
        suites = arguments.suites or (["cpu"] if machine["GPU"] == "none" else list(SUITES))
        for requests in processes(arguments, suites):
            for result in measure(requests, arguments.timeout):
                print(f"{monotonic() - start:3.0f} s  {render.line(result)}", flush=True)
                results.append(result)
                saved = {"machine": machine, "results": [asdict(each) for each in results]}
                (output / "results.part").write_text(json.dumps(saved))
                (output / "results.part").replace(output / "results.json")
    if not results:
        sys.exit("No case matches these options.")
    tables = render.tables(machine, results)
    (output / "results.md").write_text(tables)
    print(f"\n{tables}", flush=True)
    render.chart(machine, results, output / "results.svg")
    render.chart_steps(machine, results, output / "steps.svg")
    print(f"Saved in {output}")
    return int(any(map(is_our_failure, results)))


if __name__ == "__main__":
    sys.exit(main())
