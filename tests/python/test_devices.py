"""Contexts, the choice of device and reports."""

import math
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import towline as tw
from problems import GPU_ORDER, B, M, X, assert_near, assert_solves, system

MIB = 2**20
SOLVE = "import towline as tw; tw.solve([[2.0]], [4.0]); print(tw.last_report().device)"


def test_a_report_says_where_how_and_why(device):
    a, b = system(100)
    tw.solve(a, b, device=device)
    report = tw.last_report()
    assert (report.device, report.method, report.refinement_steps) == (device, "lu", 0)
    assert report.reason
    assert report.seconds > 0
    assert 0.1 < report.rcond * np.linalg.cond(a, 1) < 100
    assert re.fullmatch(rf"{device}, lu, [-+.e\d]+ s, rcond \d\.\de-\d\d", str(report))


def test_without_checks_there_is_no_rcond(device):
    tw.solve(M, B, check="none", device=device)
    assert math.isnan(tw.last_report().rcond)
    assert "rcond" not in str(tw.last_report())


def test_each_thread_has_its_own_report():
    tw.solve(M, B, device="cpu")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(tw.last_report).result().device == ""
    assert tw.last_report().device == "cpu"


def test_auto_takes_the_gpu_only_for_large_problems():
    assert_near(tw.solve(M, B, device="auto"), X)
    assert tw.last_report().device == "cpu"
    a, b = system(GPU_ORDER)
    assert_solves(a, b, tw.solve(a, b, device="auto"))
    assert tw.last_report().device == ("cuda:0" if tw.devices() else "cpu")


@pytest.mark.gpu
def test_each_listed_device_solves():
    for index, gpu in enumerate(tw.devices()):
        assert (gpu.index, str(gpu)) == (index, f"cuda:{index}")
        assert gpu.name
        assert gpu.memory > 2**30
        assert gpu.capability >= (7, 5)
        assert gpu.multiprocessors > 0
        assert_near(tw.solve(M, B, device=gpu), X)
        assert tw.last_report().device == str(gpu)
    assert_near(tw.solve(M, B, device=",".join(map(str, tw.devices()))), X)


def test_a_context_reads_back_its_settings():
    context = tw.Context(device="cpu", memory_limit=5_000_000_000, threads=3)
    assert (context.device, context.memory_limit, context.threads) == ("cpu", 5_000_000_000, 3)
    assert (context.memory_in_use, context.memory_kept) == (0, 0)
    assert tw.Context().memory_limit is None
    assert tw.Context().threads >= 1


def test_contexts_nest_and_a_calls_device_wins(device):
    absent = tw.Context(device="cuda:99")
    with absent:
        with tw.Context(device=device):
            tw.solve(M, B)
            assert tw.last_report().device == device
            with pytest.raises(tw.DeviceError), absent:
                tw.solve(M, B)
            assert_near(tw.solve(M, B), X)
        with pytest.raises(tw.DeviceError):
            tw.solve(M, B)
        assert_near(tw.solve(M, B, device=device), X)
    assert_near(tw.solve(M, B), X)


def test_a_context_is_the_default_of_its_own_thread_alone():
    with tw.Context(device="cuda:99"), ThreadPoolExecutor(1) as pool:
        assert_near(pool.submit(tw.solve, M, B).result(), X)


def test_a_closed_context_serves_its_open_block_and_no_other(device):
    with tw.Context(device=device) as context:
        context.close()
        assert_near(tw.solve(M, B), X)
    with pytest.raises(ValueError, match="closed"), context:
        pass


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"device": "gpu0"}, ValueError),
        ({"device": 1}, TypeError),
        ({"threads": -1}, ValueError),
        ({"threads": 2**32 + 1}, ValueError),
        ({"memory_limit": -1}, ValueError),
        ({"memory_limit": 1e9}, TypeError),
    ],
)
def test_bad_settings_are_refused(keywords, error):
    with pytest.raises(error, match=next(iter(keywords))):
        tw.Context(**keywords)


@pytest.mark.gpu
def test_kept_memory_is_reused_and_goes_back():
    a, b = system(1500)
    with tw.Context(device="cuda") as context:
        tw.solve(a, b)
        kept = context.memory_kept
        assert kept >= a.nbytes
        tw.solve(a, b)
        assert (context.memory_in_use, context.memory_kept) == (0, kept)
        factors = tw.factor(a)
        assert context.memory_in_use >= a.nbytes
        del factors
        tw.release_memory()
        assert (context.memory_in_use, context.memory_kept) == (0, 0)


@pytest.mark.gpu
def test_without_room_even_for_slabs_cuda_fails_and_auto_falls_back():
    a, b = system(1500)
    with tw.Context(memory_limit=MIB // 4) as context:
        with pytest.raises(MemoryError, match="limit"):
            tw.solve(a, b, device="cuda")
        assert_solves(a, b, tw.solve(a, b, device="auto"))
        assert tw.last_report().device == "cpu"
        assert "memory" in tw.last_report().reason
        assert context.memory_in_use + context.memory_kept <= MIB // 4


@pytest.mark.gpu
def test_when_only_the_matrix_fits_it_is_factored_in_full_precision():
    a, b = system(6151, dtype="complex128")
    with tw.Context(device="cuda", memory_limit=int(1.4 * a.nbytes)):
        assert_solves(a, b, tw.solve(a, b))
    # "lean lu" is the same without the products' workspace.
    assert tw.last_report().method in ("lu", "lean lu")


def test_towline_device_sets_the_default(python, device):
    assert python("-c", SOLVE, TOWLINE_DEVICE=device).stdout == f"{device}\n"


def test_towline_log_prints_each_report(python):
    assert re.search(r"cpu, lu, .* s", python("-c", SOLVE, TOWLINE_LOG="1").stderr)


def test_the_module_describes_the_machine(python):
    printed = python("-m", "towline").stdout
    assert tw.__version__ in printed
    assert f"NumPy {np.__version__}" in printed
    assert all(gpu.name in printed for gpu in tw.devices())
