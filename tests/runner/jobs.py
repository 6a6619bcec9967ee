"""Runs commands side by side, and counts the tests that pass in them."""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHOWN_CHARACTERS = 4000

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


def add_options(parser: argparse.ArgumentParser, timeout: int) -> None:
    cores = len(os.sched_getaffinity(0))
    add = parser.add_argument
    add("-k", dest="only", default="", metavar="REGEX", help="run only the jobs with such a name")
    add("-j", dest="width", type=int, default=min(cores, 8), metavar="N", help="jobs at once")
    add("--timeout", type=int, default=timeout, metavar="SECONDS", help="for each job")
    add("--log", type=Path, metavar="FILE", help="append the whole output of every job here")


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.total = Tally()
        self.failures: list[str] = []
        self.running: set[int] = set()

    def run(self, jobs: Iterable[Job]) -> None:
        chosen = [job for job in jobs if re.search(self.options.only, job.name)]
        for alone, width in ((False, self.options.width), (True, 1)):
            with ThreadPoolExecutor(max(width, 1)) as pool:
                started = {pool.submit(self.execute, j): j for j in chosen if j.alone == alone}
                try:
                    for future in as_completed(started):
                        self.record(started[future], *future.result())
                finally:
                    pool.shutdown(wait=False, cancel_futures=True)
                    for group in list(self.running):
                        self.end(group)

    def execute(self, job: Job) -> tuple[int, str, float]:
        start = time.monotonic()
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
                status = process.wait(self.options.timeout)
            except subprocess.TimeoutExpired:
                self.end(process.pid)
                status = process.wait()
                output.write(f"\ntimed out after {self.options.timeout} s\n")
            self.running.discard(process.pid)
            output.seek(0)
            return status, output.read(), time.monotonic() - start

    @staticmethod
    def end(group: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)

    def record(self, job: Job, status: int, output: str, seconds: float) -> None:
        tally = job.count(status, output)
        self.total += tally
        if self.options.log:
            with self.options.log.open("a") as log:
                log.write(f"==== {job.name}: exit status {status}, {seconds:.1f} s\n{output}\n")
        if tally["failed"]:
            self.failures.append(job.name)
            text = job.abridge(output).strip()
            if len(text) > SHOWN_CHARACTERS:
                text = f"{text[: SHOWN_CHARACTERS // 2]}\n[...]\n{text[-SHOWN_CHARACTERS // 2 :]}"
            print(f"FAIL {job.name} ({seconds:.1f} s, exit status {status})\n{text}\n", flush=True)
        elif tally["passed"]:
            print(f"ok   {job.name} ({tally['passed']} in {seconds:.1f} s)", flush=True)

    def finish(self) -> int:
        """Prints the closing lines, and gives the exit status."""
        total = self.total
        if self.failures:
            print("Failures are in:", ", ".join(self.failures))
        skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
        print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
        return 0 if total["passed"] and not total["failed"] else 1
