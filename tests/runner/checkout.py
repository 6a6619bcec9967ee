"""Sets up, builds, and runs every test and linter, or only the stages that are named."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import ctest
from bundle import check_destination, make_bundle
from lint import linters, tidiers
from report import ROOT, SUITES, Report, add_options

LINTERS = {"lint": linters, "tidy": tidiers}
STAGES = (*SUITES, "netlib", "mpi", "packages", "layout", "docs", *LINTERS, "address")
SLOW_STAGES = ("thread", "windows", "release")
SANITIZERS = ("address", "thread")


def build(*command: str | Path) -> None:
    if subprocess.run(command).returncode != 0:
        raise SystemExit("The build failed.\n0 passed, 1 failed")


def set_up(folder: Path, *options: str) -> None:
    build(ROOT / "packaging/setup", "--tests", "--build", folder, *options)


def run(folder: Path, stages: Sequence[str], report: Report) -> None:
    script = 'source "$1" && env -0'
    listing = subprocess.check_output(["bash", "-c", script, "-", folder / "env"], text=True)
    environment = dict(variable.split("=", 1) for variable in listing.split("\0") if variable)
    # The linters read the checkout through git, so they are not among the build's own tests.
    lines = ""
    for stage in filter(LINTERS.__contains__, stages):
        lines += ctest.call("set", "stage", stage)
        lines += "".join(ctest.call("add_program", *each) for each in LINTERS[stage](folder))
    built = [stage for stage in stages if stage not in LINTERS]
    with ctest.selection(folder, built, "", lines) as selection:
        ctest.run(selection, environment, report)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/run", description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES + SLOW_STAGES))
    add("--slow", action="store_true", help=f"add the stages {', '.join(SLOW_STAGES)}")
    add("--bundle", type=Path, metavar="DIR", help="run nothing; make a bundle for a GPU node")
    add("--release", action="store_true", help="build for every supported GPU")
    add("--cuda", choices=("auto", "wheels", "12", "off"), default="auto", help="as in setup")
    add("--build", type=Path, metavar="DIR", help="default: build/dev, or build/release")
    add_options(parser, timeout=900, deadline=7200)
    options = parser.parse_args()
    known = STAGES + SLOW_STAGES
    stages = list(dict.fromkeys([*(options.stages or STAGES), *SLOW_STAGES * options.slow]))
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

    report = Report(options)
    if plain := [stage for stage in stages if stage not in (*SANITIZERS, *SLOW_STAGES)]:
        set_up(folder, *flags, *["--no-build"] * (set(plain) <= set(LINTERS)))
        run(folder, plain, report)
    for name in filter(stages.__contains__, SANITIZERS):
        sanitized = folder.with_name(f"{folder.name}-{name}")
        set_up(sanitized, "--preset", name)
        run(sanitized, [name], report)
    if "windows" in stages:
        set_up(ROOT / "build/windows", "--windows", "--cuda", "12")  # as in a release
        run(ROOT / "build/windows", ["windows"], report)
    if "release" in stages:
        set_up(folder, *flags, "--no-build")
        build(ROOT / "packaging/release")
        run(folder, ["release"], report)
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
