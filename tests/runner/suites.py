"""Turns a build's test programs and pytest files into jobs."""

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from jobs import ROOT, Job, Tally

SUITES = (
    *("core", "capi", "cpp", "process", "python", "fortran", "csharp", "examples", "bench"),
    "lapack",
)
# Starting a GPU costs a process about a second, but a crash takes its other cases with it.
CASES_IN_A_JOB = 6
PYTEST_FOUND_NO_TESTS = 5


def count_catch(cases: int, status: int, output: str) -> Tally:
    if status == 0 and re.search(rf"^All tests passed .* in {cases} test case", output, re.M):
        return Tally(passed=cases)
    summary = re.search(r"^test cases: .* (\d+) passed", output, re.M)
    passed = min(int(summary[1]), cases - 1) if summary else 0
    return Tally(passed=passed, failed=cases - passed)


def abridge_catch(cases: Sequence[str], output: str) -> str:
    """Keeps the first failure of each case: generated values tend to repeat it many times."""
    duration, finding = r"(?m)^\d+\.\d+ s: (.*)\n", r"(?m)^={9}(?: .*)?\n"
    timed = re.findall(duration, output)
    findings = re.findall(finding, output)[1:13]  # compute-sanitizer's, less its banner
    output = re.sub(f"{duration}|{finding.removeprefix('(?m)')}", "", output)
    report, ended, closing = output.rpartition("=" * 79)
    start, *parts = re.split(r"-{70,}\n", report or output)
    first: dict[str, str] = {}
    for name, body in zip(parts[::2], parts[1::2], strict=False):
        first.setdefault(name.partition("\n")[0], name + body.rpartition("." * 70)[2][:1500])
    text = "".join([*findings, *(first.values() or [start])])
    if ended:
        text += closing
    else:
        waiting = [case for case in cases if case not in timed]
        text += f"\n{output[-200:] if first else ''}\nThe last to finish a run: {timed[-1:]}"
        text += f"\nThe next in line: {waiting[:1]}"
    return re.sub(r"\n\s*\n", "\n", text)


def count_pytest(has_gpu: bool, status: int, output: str) -> Tally:
    summary = output.strip().rpartition("\n")[2]
    found = Tally({word: int(number) for number, word in re.findall(r"(\d+) (\w+)", summary)})
    failed = found["failed"] + found["error"] + found["errors"]
    if status not in (0, PYTEST_FOUND_NO_TESTS):
        failed = max(failed, 1)
    if not has_gpu:
        # The GPU's tests were deselected, and nothing else may be left out.
        failed += found["skipped"]
    skipped = found["skipped" if has_gpu else "deselected"]
    return Tally(passed=found["passed"], failed=failed, skipped=skipped)


def count_profile(status: int, output: str) -> Tally:
    """The profile must show kernels inside the operation's named range."""
    return Tally(["passed" if status == 0 and "tow_solve" in output else "failed"])


@dataclass
class Build:
    folder: Path
    environment: Mapping[str, str]
    prefix: Sequence[str] = ()  # goes before each test program
    label: str = ""
    has_source: bool = True
    gpu_only: bool = False

    def ask(self, program: str, *arguments: str) -> str:
        command = [*self.prefix, str(self.folder / "bin" / program), *arguments]
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=60
        )
        # Catch2 exits with the length of its list, so the status tells little.
        if result.returncode < 0 or result.stderr:
            raise SystemExit(f"{program} failed with status {result.returncode}\n{result.stderr}")
        return result.stdout

    def count_gpus(self) -> int:
        """Ends the run if there is none, and one is required."""
        count = int(self.ask("scenario", "gpus", "all"))
        if count == 0 and self.environment.get("TOWLINE_TEST_REQUIRE_GPU") == "1":
            info = self.ask("scenario", "system_info", "all")
            raise SystemExit(f"A GPU is required.\n{info}\n0 passed, 1 failed")
        return count

    @cached_property
    def has_gpu(self) -> bool:
        return self.count_gpus() > 0

    @cached_property
    def has_cuda(self) -> bool:
        """A bundle has no cache, and is for a GPU."""
        cache = self.folder / "CMakeCache.txt"
        return not cache.exists() or "TOWLINE_CUDA:BOOL=ON" in cache.read_text()

    def job(self, name: str, *command: str | Path) -> Job:
        return Job(self.label + name, [*self.prefix, *command], self.environment)

    def cases(self, suite: str, tags: str) -> list[str]:
        listing = self.ask(f"{suite}_tests", "--list-test-names-only", f"{tags}~[.]")
        return listing.splitlines()

    def catch_jobs(
        self,
        suite: str,
        name: str,
        tags: str,
        *,
        size: int = CASES_IN_A_JOB,
        alone: bool = False,
        under: Sequence[str] = (),
    ) -> Iterator[Job]:
        cases = self.cases(suite, tags)
        program = self.folder / f"bin/{suite}_tests"
        count = -(-len(cases) // size)
        for index in range(count):
            share = cases[index::count]
            escaped = (re.sub(r'([\\,\[\]"~*])', r"\\\1", case) for case in share)
            yield Job(
                f"{self.label}{name} {index + 1}/{count}",
                [*self.prefix, *under, program, "--durations=yes", ",".join(escaped)],
                self.environment,
                partial(count_catch, len(share)),
                partial(abridge_catch, share),
                alone=alone,
                long=size == 1,
            )

    def catch_suite(self, suite: str) -> Iterator[Job]:
        jobs = partial(self.catch_jobs, suite)
        if not self.gpu_only:
            yield from jobs(f"{suite} cpu", "~[gpu]")
        if self.has_gpu:
            yield from jobs(f"{suite} gpu", "[gpu]~[large]~[alone]")
            yield from jobs(f"{suite} gpu large", "[gpu][large]~[alone]", size=1)
            yield from jobs(f"{suite} gpu alone", "[gpu][alone]", size=1, alone=True)
        elif not self.label:
            skipped = Tally(skipped=len(self.cases(suite, "[gpu]")))
            yield Job(f"{suite} gpu", ["true"], self.environment, lambda *_: skipped)

    def pytest_job(self, name: str, markers: list[str], *files: Path) -> Job:
        terms = [
            *markers,
            *([] if self.has_source else ["not source"]),
            *([] if self.has_cuda else ["not cuda_build"]),
            *(["gpu"] if self.gpu_only else []),
            *([] if self.has_gpu else ["not gpu"]),
        ]
        pytest = ["python3", "-m", "pytest", "-q", "--tb=short", "--durations=3"]
        # A test that hangs says where before its job is ended.
        pytest += ["-p", "no:cacheprovider", "-o", "faulthandler_timeout=60"]
        command = [*self.prefix, *pytest, "-m", " and ".join(terms), *map(str, files)]
        alone = "large" in markers
        # NumPy's idle threads spin, and would take every core from the jobs beside it.
        threads = {} if alone or not self.has_gpu else {"OPENBLAS_NUM_THREADS": "2"}
        count = partial(count_pytest, self.has_gpu)
        environment = {**self.environment, **threads}
        return Job(self.label + name, command, environment, count, alone=alone, long=True)

    def pytest_suite(self, suite: str) -> Iterator[Job]:
        files = sorted((ROOT / "tests" / suite).glob("test_*.py"))
        for file in files:
            yield self.pytest_job(f"{suite}/{file.stem}", ["not large"] * self.has_gpu, file)
        if self.has_gpu and (large := [f for f in files if "mark.large" in f.read_text()]):
            yield self.pytest_job(f"{suite} alone", ["large"], *large)

    def programs(self, pattern: str) -> Iterator[Job]:
        for program in sorted((self.folder / "bin").glob(pattern)):
            yield self.job(program.name, program)

    def jobs(self, suite: str) -> Iterator[Job]:
        if suite in ("core", "capi", "cpp"):
            yield from self.catch_suite(suite)
        elif suite == "fortran":
            yield from self.programs("fortran_*")
        elif suite == "examples":
            yield from self.programs("example_*")
            yield self.job("examples/run", ROOT / "examples/run", "--n", "256")
            yield self.job(
                "examples/run --formula",
                ROOT / "examples/run",
                "--n=256",
                "--formula",
                f"--output={self.folder / 'formula'}",
            )
            for name in ("formula", "kernel"):
                yield self.job(f"{name}.py", "python3", ROOT / f"examples/{name}/{name}.py")
            # A node need not have Capytaine.
            if self.has_source:
                yield self.job(
                    "added_mass.py", "python3", ROOT / "examples/added_mass/added_mass.py"
                )
        yield from self.pytest_suite(suite)

    def tool_jobs(self, tool: str) -> Iterator[Job]:
        if tool == "ncu":
            ncu = ["ncu", "--clock-control", "none", "--launch-count", "40"]
            ncu += ["--metrics", "gpu__time_duration.sum", "--nvtx"]
            job = self.job("ncu", *ncu, self.folder / "bin/example_every_gpu")
            yield replace(job, count=count_profile)
            return
        # The library provokes driver errors on purpose, as when it asks what kind a pointer is.
        under = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "99"]
        under += ["--report-api-errors", "no", "--print-limit", "5", "--show-backtrace", "device"]
        tags = "[gpu]~[alone]~[large]"
        if tool == "memcheck":
            yield from self.catch_jobs("core", "memcheck core", tags, size=3, under=under)
            yield from self.catch_jobs("capi", "memcheck capi", tags, size=10, under=under)
        else:
            # A race lies within one kernel, and these cases launch each of ours.
            under += ["--kernel-name", "kns=towline"]
            yield from self.catch_jobs("core", tool, f"[queue]{tags}", size=2, under=under)


def environment_for(folder: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    def first_on(variable: str, path: Path) -> str:
        return ":".join(filter(None, [str(path), inherited.get(variable)]))

    return {
        **inherited,
        "TOWLINE_BUILD": str(folder),
        "PATH": first_on("PATH", folder / "bin"),
        "PYTHONPATH": first_on("PYTHONPATH", folder / "python"),
        "PYTHONUNBUFFERED": "1",
        # JAX would take most of the GPU's memory from the jobs beside it.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
