"""Sets up, builds, and runs every test and linter, or only the stages that are named."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bundle import check_destination, make_bundle
from jobs import ROOT, Job, Runner, add_options
from lint import lint_jobs, tidy_jobs
from ranks import mpi_jobs
from suites import SUITES, Build, environment_for

SANITIZERS = {"address": "address,undefined", "thread": "thread"}
STAGES = (*SUITES, "netlib", "mpi", "packages", "layout", "lint", "tidy", "address")
SLOW_STAGES = ("thread", "windows", "release")
SANITIZER_SETTINGS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:detect_stack_use_after_return=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "allocator_may_return_null=1:die_after_fork=0:atexit_sleep_ms=0",
    # GCC's sanitizers leave their own allocator locked in a child if another thread was in it.
    "PYTEST_ADDOPTS": "-k 'not fork_during_calls'",
}


def set_up(folder: Path, *options: str) -> dict[str, str]:
    """Builds, and gives the environment in which to use the build."""
    command = [str(ROOT / "packaging/setup"), "--tests", "--build", str(folder), *options]
    if subprocess.run(command).returncode != 0:
        raise SystemExit("The build failed.\n0 passed, 1 failed")
    script = 'source "$1" && env -0'
    listing = subprocess.check_output(["bash", "-c", script, "-", folder / "env"], text=True)
    return environment_for(folder, dict(v.split("=", 1) for v in listing.split("\0") if v))


def sanitizer_jobs(name: str, folder: Path) -> Iterator[Job]:
    environment = set_up(
        folder,
        *("--cuda", "off"),
        *(word for tests in ("core", "capi", "process") for word in ("--target", f"{tests}_tests")),
        "--",
        *(f"-DTOWLINE_{part}=OFF" for part in ("PYTHON", "FORTRAN", "CSHARP", "EXAMPLES")),
        "-DTOWLINE_MPI=OFF",
        f"-DTOWLINE_SANITIZE={SANITIZERS[name]}",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -g1",
    )
    environment |= SANITIZER_SETTINGS | {"TOWLINE_TEST_REQUIRE_GPU": "0"}
    # Older sanitizers cannot place their shadow memory under newer kernels' address randomisation.
    fixed = ["setarch", "--addr-no-randomize"]
    allowed = subprocess.run([*fixed, "true"], capture_output=True).returncode == 0
    build = Build(folder, environment, fixed if allowed else [], label=f"{name}: ")
    yield from build.catch_suite("core")
    yield from build.catch_suite("capi")
    for part in ("lifetime", "guest"):
        file = ROOT / f"tests/process/test_{part}.py"
        yield build.pytest_job(f"process/{file.stem}", [], file)


def windows_jobs() -> Iterator[Job]:
    folder = ROOT / "build/windows"
    build = Build(folder, set_up(folder, "--windows"))
    build.has_gpu = False
    yield from build.pytest_suite("windows")


def release_jobs(build: Build) -> Iterator[Job]:
    if subprocess.run([ROOT / "packaging/release"]).returncode != 0:
        raise SystemExit("The release build failed.\n0 passed, 1 failed")
    yield from build.pytest_suite("packages/slow")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/run", description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES + SLOW_STAGES))
    add("--slow", action="store_true", help=f"add the stages {', '.join(SLOW_STAGES)}")
    add("--bundle", type=Path, metavar="DIR", help="run nothing; make a bundle for a GPU node")
    add("--release", action="store_true", help="build for every supported GPU")
    add("--cuda", choices=("auto", "wheels", "off"), default="auto", help="as packaging/setup")
    add("--build", type=Path, metavar="DIR", help="default: build/dev, or build/release")
    add_options(parser, timeout=900, deadline=7200)
    options = parser.parse_args()
    known = STAGES + SLOW_STAGES
    stages = [*(options.stages or STAGES), *SLOW_STAGES * options.slow]
    if unknown := set(stages) - set(known):
        parser.error(f"no such stage: {', '.join(unknown)}; choose from {', '.join(known)}")
    folder = (options.build or ROOT / "build" / ("release" if options.release else "dev")).resolve()
    flags = ["--cuda", options.cuda, *["--release"] * options.release]

    if options.bundle:
        check_destination(options.bundle)
        set_up(folder, *flags)
        size = make_bundle(folder, options.bundle)
        print(f"{options.bundle}: {size / 2**20:.1f} MiB; see {options.bundle / 'run'} --help")
        return 0

    runner = Runner(options)
    if plain := [stage for stage in stages if stage not in (*SANITIZERS, *SLOW_STAGES)]:
        flags += ["--no-build"] * (set(plain) <= {"lint", "tidy"})
        build = Build(folder, set_up(folder, *flags))
        special = {"lint": lint_jobs, "tidy": tidy_jobs, "mpi": mpi_jobs}
        runner.run({s: special[s](build) if s in special else build.jobs(s) for s in plain})
    for name in SANITIZERS:
        if name in stages:
            runner.run({name: sanitizer_jobs(name, folder.with_name(f"{folder.name}-{name}"))})
    if "windows" in stages:
        runner.run({"windows": windows_jobs()})
    if "release" in stages:
        build = Build(folder, set_up(folder, *flags, "--no-build"))
        build.has_gpu = False
        runner.run({"release": release_jobs(build)})
    return runner.finish()


if __name__ == "__main__":
    sys.exit(main())
