"""Counts the cases that pass inside CTest's tests, and sums up a run."""

import argparse
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SUITES = (
    *("core", "capi", "cpp", "process", "python", "fortran", "csharp", "examples", "bench"),
    *("lapack", "accel"),
)
# The summary fits in the tail that a batch system keeps of a job's output.
SUMMARY_CHARACTERS = 8500
MOST_FAILURES_SHOWN = 12
PYTEST_FOUND_NO_TESTS = 5

Tally = Counter[str]  # of "passed", "failed" and "skipped"


@dataclass(frozen=True)
class Test:
    """One of CTest's tests, as tests/stages.cmake describes it."""

    name: str
    stage: str
    labels: list[str]
    command: list[str]
    environment: list[str]
    alone: bool
    cost: float

    @property
    def cases(self) -> list[str]:
        """Those of a Catch2 program."""
        escaped = re.findall(r"(?:\\.|[^,])+", self.command[-1])
        return [re.sub(r"\\(.)", r"\1", case) for case in escaped]


def add_options(parser: argparse.ArgumentParser, timeout: int, deadline: int) -> None:
    cores = len(os.sched_getaffinity(0))
    add = parser.add_argument
    add("-k", dest="only", default="", metavar="REGEX", help="run only the jobs with such a name")
    add("-j", dest="width", type=int, default=min(cores, 16), metavar="N", help="jobs at once")
    seconds = partial(add, type=int, metavar="SECONDS")
    seconds("--timeout", default=timeout, help="for each job (default: %(default)s)")
    seconds("--deadline", default=deadline, help="for the whole run (default: %(default)s)")
    add("--log", type=Path, metavar="FILE", help="append the whole output of every job here")


def count(test: Test, status: int, output: str) -> Tally:
    if "pytest" in test.labels:
        summary = output.strip().rpartition("\n")[2]
        found = Tally({word: int(number) for number, word in re.findall(r"(\d+) (\w+)", summary)})
        failed = found["failed"] + found["error"] + found["errors"]
        failed = max(failed, status not in (0, PYTEST_FOUND_NO_TESTS))
        return Tally(passed=found["passed"], failed=int(failed), skipped=found["skipped"])
    if "catch2" not in test.labels:
        is_skipped = output.startswith("skipped: ")
        return Tally(["failed" if status else "skipped" if is_skipped else "passed"])
    cases = len(test.cases)
    if status == 0 and "skipped: no GPU" in output:
        return Tally(skipped=cases)
    if status == 0 and re.search(rf"^All tests passed .* in {cases} test case", output, re.M):
        return Tally(passed=cases)
    totals = re.search(r"^test cases: .* (\d+) passed", output, re.M)
    passed = min(int(totals[1]), cases - 1) if totals else 0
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


def clip(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    return f"{text[: characters * 2 // 3]}\n[...]\n{text[-characters // 3 :]}"


class Report:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.start = time.monotonic()
        self.total = Tally()
        self.seconds: defaultdict[str, float] = defaultdict(float)  # of each stage's tests
        self.skips = Counter[str]()  # by reason
        self.failures: list[tuple[Test, str]] = []
        self.unstarted: list[Test] = []

    def seconds_left(self) -> float:
        return float(self.start + self.options.deadline - time.monotonic())

    def record(self, test: Test, status: int, output: str, seconds: float) -> Tally:
        tally = count(test, status, output)
        self.total += tally
        self.seconds[test.stage] += seconds
        if self.options.log:
            with self.options.log.open("a") as log:
                log.write(f"==== {test.name}: exit status {status}, {seconds:.1f} s\n{output}\n")
        if "pytest" in test.labels:
            for number, reason in re.findall(r"(?m)^SKIPPED \[(\d+)\] \S+ (.*)", output):
                self.skips[reason] += int(number)
            output = re.sub(r"(?m)^SKIPPED .*\n", "", output)
        elif tally["skipped"]:
            self.skips[re.findall("skipped: (.*)", output)[0]] += tally["skipped"]
        if tally["failed"]:
            text = abridge_catch(test.cases, output) if "catch2" in test.labels else output
            self.failures.append((test, text.strip()))
        return tally

    def finish(self) -> int:
        """Prints the failures and the closing lines, and gives the exit status."""
        shown = self.failures[:MOST_FAILURES_SHOWN]
        for test, text in shown:
            print(f"\n---- {test.name}\n{clip(text, SUMMARY_CHARACTERS // len(shown))}")
        print()
        for reason, number in self.skips.most_common():
            print(f"Skipped {number}: {reason}")
        for title, tests in (
            ("Failures are in", [test for test, _ in self.failures]),
            ("The deadline came before", self.unstarted),
        ):
            if tests:
                print(clip(f"{title}: {', '.join(test.name for test in tests)}", 900))
        times = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in self.seconds.items())
        print(f"Took {time.monotonic() - self.start:.0f} s; the seconds in jobs were: {times}")
        total = self.total + Tally(failed=len(self.unstarted))
        skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
        print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
        return 0 if total["passed"] and not total["failed"] else 1
