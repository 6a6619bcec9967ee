"""Which tests run, and which may be skipped, in every folder."""

import os
import subprocess
from collections.abc import Generator
from pathlib import Path
from typing import TypeVar

import pytest

# JAX would take most of the GPU's memory from the tests beside it.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

BUILD = Path(os.environ.get("TOWLINE_BUILD", Path(__file__).parents[1] / "build/dev"))
Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)


def lacks_gpu() -> bool:
    """Asks in another process, so that this one has not started the GPU."""
    program = BUILD / "bin/scenario"
    if os.environ.get("TOWLINE_TEST_REQUIRE_GPU") == "1" or not program.exists():
        return False
    return int(subprocess.check_output([program, "gpus", "all"], timeout=60)) == 0


def lacks_cuda() -> bool:
    cache = BUILD / "CMakeCache.txt"
    return cache.exists() and "TOWLINE_CUDA:BOOL=ON" not in cache.read_text()


NEEDS = {
    "gpu": (lacks_gpu, "no GPU"),
    "cuda_build": (lacks_cuda, "this build has TOWLINE_CUDA off"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gpu-only", action="store_true", help="leave out the CPU's cases")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("gpu_only", False):
        items[:] = [item for item in items if item.get_closest_marker("gpu")]
    for marker, (is_lacking, reason) in NEEDS.items():
        marked = [item for item in items if item.get_closest_marker(marker)]
        if marked and is_lacking():
            for item in marked:
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def refuse_skip(report: Report) -> Report:
    if report.skipped and os.environ.get("TOWLINE_TEST_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"Only a GPU's tests may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    return report if any(map(item.get_closest_marker, NEEDS)) else refuse_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return refuse_skip((yield))
