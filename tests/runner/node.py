"""Runs this bundle's tests and examples on a GPU node. A missing GPU is a failure.

run [options] [STAGE...]   the tests; netlib, mpi, memcheck, racecheck and ncu run only when named
run benchmark ARGS         tests/bench/run
run scattering ARGS        examples/run
run exec COMMAND...        any command, with the bundle's programs and package within reach
"""

import argparse
import importlib.util
import os
import sys
from pathlib import Path

from jobs import ROOT, Runner, add_options
from ranks import mpi_jobs
from suites import SUITES, Build, environment_for

TOOLS = ("memcheck", "racecheck", "ncu")
STAGES = (*SUITES, "netlib", "mpi", *TOOLS)
COMMANDS = {
    "benchmark": [str(ROOT / "tests/bench/run")],
    "scattering": [str(ROOT / "examples/run")],
    "exec": ["env", "--"],
}


def node_environment() -> dict[str, str]:
    environment = environment_for(ROOT, os.environ)
    runtime = [environment.get("LD_LIBRARY_PATH"), str(ROOT / "lib/runtime")]
    environment["LD_LIBRARY_PATH"] = ":".join(filter(None, runtime))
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


def main() -> int:
    build = Build(ROOT, node_environment(), has_source=False)
    if len(sys.argv) > 1 and (command := COMMANDS.get(sys.argv[1])):
        if sys.argv[1] != "exec":
            build.count_gpus()
        os.execvpe(command[0], command + sys.argv[2:], build.environment)

    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    parser.add_argument("--gpu-only", action="store_true", help="leave out the CPU's cases")
    add_options(parser, timeout=90, deadline=240)
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"no such stage: {', '.join(unknown)}")
    build.gpu_only = options.gpu_only
    build.count_gpus()

    runner = Runner(options)
    sources = dict.fromkeys(TOOLS, build.tool_jobs) | {"mpi": lambda _: mpi_jobs(build)}
    runner.run({s: sources.get(s, build.jobs)(s) for s in options.stages or SUITES})
    return runner.finish()


if __name__ == "__main__":
    sys.exit(main())
