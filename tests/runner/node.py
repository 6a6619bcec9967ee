"""Runs this bundle's tests and examples on a GPU node. A missing GPU is a failure.

run [options] [STAGE...]   the tests; netlib, mpi, memcheck, racecheck and ncu run only when named
run benchmark ARGS         tests/bench/run
run scattering ARGS        examples/run
run exec COMMAND...        any command, with the bundle's programs and package within reach
"""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from report import ROOT, SUITES, Report, Test, add_options

STAGES = (*SUITES, "netlib", "mpi", "memcheck", "racecheck", "ncu")
POSES = ("7.0", "7.5", "8.6", "12.0")
LISTING = "tests.json"
HERE = "<bundle>"  # stands for the bundle's folder in the listing
COMMANDS = {
    "benchmark": [str(ROOT / "tests/bench/run")],
    "scattering": [str(ROOT / "examples/run")],
    "exec": ["env", "--"],
}


def node_environment() -> dict[str, str]:
    environment = {**os.environ, "TOWLINE_BUILD": str(ROOT), "PYTHONUNBUFFERED": "1"}
    # JAX would take most of the GPU's memory from the programs beside it.
    environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    for name, folders in {
        "PATH": [ROOT / "bin", os.getenv("PATH")],
        "PYTHONPATH": [ROOT / "python", os.getenv("PYTHONPATH")],
        "LD_LIBRARY_PATH": [os.getenv("LD_LIBRARY_PATH"), ROOT / "lib/runtime"],
    }.items():
        environment[name] = ":".join(str(folder) for folder in folders if folder)
    environment["PATH"] += ":/usr/local/cuda/bin"
    environment.setdefault("TOWLINE_TEST_REQUIRE_GPU", "1")
    if (ROOT / "matrices").is_dir():
        environment.setdefault("TOWLINE_TEST_MATRICES", str(ROOT / "matrices"))
    # Without a toolkit, the C and Fortran programs borrow the libraries in NVIDIA's wheels.
    toolkit = Path(environment.get("CUDA_HOME", "/usr/local/cuda"))
    if not any(toolkit.glob("lib*/libcublas.so.13")) and (
        wheels := importlib.util.find_spec("nvidia")
    ):
        for folder in wheels.submodule_search_locations or []:
            if Path(folder, "cu13/lib/libcublas.so.13").exists():
                environment["CUDA_HOME"] = f"{folder}/cu13"
    return environment


def require_gpu(environment: Mapping[str, str]) -> None:
    def ask(question: str) -> str:
        command = [str(ROOT / "bin/scenario"), question, "all"]
        return subprocess.check_output(command, env=environment, text=True, timeout=60)

    if environment["TOWLINE_TEST_REQUIRE_GPU"] == "1" and int(ask("gpus")) == 0:
        raise SystemExit(f"A GPU is required.\n{ask('system_info')}\n0 passed, 1 failed")


def chosen_tests(options: argparse.Namespace) -> Iterator[Test]:
    for entry in json.loads((ROOT / LISTING).read_text()):
        test = Test(**entry)
        if test.stage in (options.stages or SUITES) and re.search(options.only, test.name):
            command = [word.replace(HERE, str(ROOT)) for word in test.command]
            command += ["--gpu-only"] * (options.gpu_only and "pytest" in test.labels)
            if not (options.gpu_only and "cpu" in test.labels):
                yield replace(test, command=command)


def end(process: subprocess.Popen[bytes]) -> None:
    # A process that is stuck in the GPU's driver may outlive even this.
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGKILL)
        process.wait(5)


def run(tests: list[Test], width: int, environment: Mapping[str, str], report: Report) -> None:
    """Stands in for CTest, which a node may lack and which would add 20 MB to the bundle."""
    running: set[subprocess.Popen[bytes]] = set()

    def execute(test: Test) -> tuple[int, str, float] | None:
        start, limit = time.monotonic(), min(report.options.timeout, report.seconds_left())
        if limit <= 0:
            return None
        # A file, because a pipe would wait for any descendant that is left behind.
        with tempfile.TemporaryFile("a+", errors="replace") as output:
            process = subprocess.Popen(
                test.command,
                cwd=ROOT,
                env={**environment, **dict(each.split("=", 1) for each in test.environment)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
            running.add(process)
            try:
                status = process.wait(limit)
            except subprocess.TimeoutExpired:
                end(process)
                status = -signal.SIGKILL
                output.write(f"\ntimed out after {limit:.0f} s\n")
            running.discard(process)
            output.seek(0)
            return status, output.read(), time.monotonic() - start

    with ThreadPoolExecutor(max(width, 1)) as pool:
        started = {pool.submit(execute, test): test for test in tests}
        try:
            for future in as_completed(started):
                test, result = started[future], future.result()
                if result is None:
                    report.unstarted.append(test)
                    continue
                tally, (status, _, seconds) = report.record(test, *result), result
                if tally["failed"]:
                    print(f"FAIL {test.name} ({seconds:.1f} s, exit status {status})", flush=True)
                elif tally["passed"]:
                    print(f"ok   {test.name} ({tally['passed']} in {seconds:.1f} s)", flush=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for process in list(running):
                end(process)


def main() -> int:
    environment = node_environment()
    if len(sys.argv) > 1 and (command := COMMANDS.get(sys.argv[1])):
        if sys.argv[1] != "exec":
            require_gpu(environment)
        os.execvpe(command[0], command + sys.argv[2:], environment)

    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    parser.add_argument("--gpu-only", action="store_true", help="leave out the CPU's cases")
    parser.add_argument("--pose", choices=POSES, help="make a Hopper GPU pass for another card")
    parser.add_argument("--memory-limit", metavar="MIB", type=int, help="for contexts without one")
    parser.add_argument("--driver-alone", action="store_true", help="hide NVIDIA's libraries")
    add_options(parser, timeout=300, deadline=540)
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"no such stage: {', '.join(unknown)}")
    settings = {
        "TOWLINE_TEST_POSE": options.pose,
        "TOWLINE_TEST_MEMORY_LIMIT": options.memory_limit,
        "TOWLINE_TEST_HIDE_LIBRARIES": int(options.driver_alone),
    }
    environment |= {name: str(value) for name, value in settings.items() if value}
    require_gpu(environment)

    report = Report(options)
    tests = sorted(chosen_tests(options), key=lambda test: -test.cost)
    run([test for test in tests if not test.alone], options.width, environment, report)
    run([test for test in tests if test.alone], 1, environment, report)
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
