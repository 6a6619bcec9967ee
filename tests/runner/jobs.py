"""Runs commands side by side, and counts the tests that pass in them."""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The summary fits in the tail that a batch system keeps of a job's output.
SUMMARY_CHARACTERS = 8500
MOST_FAILURES_SHOWN = 12

Tally = Counter[str]  # of "passed", "failed" and "skipped"


def count_as_one(status: int, output: str) -> Tally:
    return Tally(["passed" if status == 0 else "failed"])


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str]
    count: Callable[[int, str], Tally] = count_as_one
    abridge: Callable[[str], str] = str
    alone: bool = False  # it fills or measures the GPU's memory
    long: bool = False  # it starts before the others, so as not to end after them


def add_options(parser: argparse.ArgumentParser, timeout: int, deadline: int) -> None:
    cores = len(os.sched_getaffinity(0))
    add = parser.add_argument
    add("-k", dest="only", default="", metavar="REGEX", help="run only the jobs with such a name")
    add("-j", dest="width", type=int, default=min(cores, 16), metavar="N", help="jobs at once")
    seconds = partial(add, type=int, metavar="SECONDS")
    seconds("--timeout", default=timeout, help="for each job (default: %(default)s)")
    seconds("--deadline", default=deadline, help="for the whole run (default: %(default)s)")
    add("--log", type=Path, metavar="FILE", help="append the whole output of every job here")


def clip(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    return f"{text[: characters * 2 // 3]}\n[...]\n{text[-characters // 3 :]}"


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.start = time.monotonic()
        self.total = Tally()
        self.seconds: defaultdict[str, float] = defaultdict(float)  # of each stage's jobs
        self.failures: list[tuple[Job, str]] = []
        self.unstarted: list[Job] = []
        self.running: set[int] = set()

    def run(self, stages: Mapping[str, Iterable[Job]]) -> None:
        chosen = [
            (stage, job)
            for stage, jobs in stages.items()
            for job in jobs
            if re.search(self.options.only, job.name)
        ]
        chosen.sort(key=lambda entry: not entry[1].long)
        for alone, width in ((False, self.options.width), (True, 1)):
            with ThreadPoolExecutor(max(width, 1)) as pool:
                started = {
                    pool.submit(self.execute, e[1]): e for e in chosen if e[1].alone == alone
                }
                try:
                    for future in as_completed(started):
                        stage, job = started[future]
                        if result := future.result():
                            self.record(stage, job, *result)
                        else:
                            self.unstarted.append(job)
                finally:
                    pool.shutdown(wait=False, cancel_futures=True)
                    for group in list(self.running):
                        self.end(group)

    def execute(self, job: Job) -> tuple[int, str, float] | None:
        """Gives the exit status, the output and the seconds, or None after the deadline."""
        start = time.monotonic()
        limit = min(self.options.timeout, self.start + self.options.deadline - start)
        if limit <= 0:
            return None
        # A file, because a pipe would wait for any descendant that is left behind.
        with tempfile.TemporaryFile("a+", errors="replace") as output:
            try:
                process = subprocess.Popen(
                    job.command,
                    cwd=ROOT,
                    env=job.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=0,
                )
            except OSError as error:
                return 127, str(error), 0
            self.running.add(process.pid)
            try:
                status = process.wait(limit)
            except subprocess.TimeoutExpired:
                self.end(process.pid)
                status = -signal.SIGKILL
                # A process that is stuck in the GPU's driver may outlive even that.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                output.write(f"\ntimed out after {limit:.0f} s\n")
            self.running.discard(process.pid)
            output.seek(0)
            return status, output.read(), time.monotonic() - start

    @staticmethod
    def end(group: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)

    def record(self, stage: str, job: Job, status: int, output: str, seconds: float) -> None:
        tally = job.count(status, output)
        self.total += tally
        self.seconds[stage] += seconds
        if self.options.log:
            with self.options.log.open("a") as log:
                log.write(f"==== {job.name}: exit status {status}, {seconds:.1f} s\n{output}\n")
        if tally["failed"]:
            self.failures.append((job, job.abridge(output).strip()))
            print(f"FAIL {job.name} ({seconds:.1f} s, exit status {status})", flush=True)
        elif tally["passed"]:
            print(f"ok   {job.name} ({tally['passed']} in {seconds:.1f} s)", flush=True)

    def finish(self) -> int:
        """Prints the failures and the closing lines, and gives the exit status."""
        # Jobs that end first come first: theirs tend to be the plainest failures.
        shown = self.failures[:MOST_FAILURES_SHOWN]
        for job, text in shown:
            print(f"\n---- {job.name}\n{clip(text, SUMMARY_CHARACTERS // len(shown))}")
        print()
        for title, jobs in (
            ("Failures are in", [job for job, _ in self.failures]),
            ("The deadline came before", self.unstarted),
        ):
            if jobs:
                print(clip(f"{title}: {', '.join(job.name for job in jobs)}", 900))
        times = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in self.seconds.items())
        print(f"Took {time.monotonic() - self.start:.0f} s; the seconds in jobs were: {times}")
        total = self.total + Tally(failed=len(self.unstarted))
        skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
        print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
        return 0 if total["passed"] and not total["failed"] else 1
