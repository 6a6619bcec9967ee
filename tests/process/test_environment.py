"""TOWLINE_DEVICE, TOWLINE_LOG, and the variables of MPI launchers and Slurm."""

import os

import pytest

from scenarios import ask, gpu_count, launch, solve

LAUNCHERS = [
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),
    ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
]


def threads(**environment):
    return int(ask("threads", **environment))


def test_towline_device_sets_the_default(device):
    # Each size is the one that auto would send to the other device.
    outcome = solve("large" if device == "cpu" else "small", TOWLINE_DEVICE=device)
    assert outcome.status == "TOW_OK"
    assert outcome.device.startswith(device)


def test_towline_device_never_falls_back_but_a_call_may_override_it():
    assert solve("small", TOWLINE_DEVICE="cuda:63").status == "TOW_ERROR_DEVICE"
    assert solve("small", "cpu", TOWLINE_DEVICE="cuda:63").status == "TOW_OK"


def test_an_empty_towline_device_means_auto():
    assert solve("small", TOWLINE_DEVICE="").status == "TOW_OK"


def test_a_misspelt_towline_device_is_named():
    outcome = solve("small", TOWLINE_DEVICE="gpu")
    assert outcome.status == "TOW_ERROR_ARGUMENT"
    assert "TOWLINE_DEVICE" in outcome.error


def test_towline_log_prints_one_line_for_each_call():
    (line,) = launch("solve_small", "default", TOWLINE_LOG=1).stderr.splitlines()
    assert all(word in line for word in ("solve", "cpu", "lu", "rcond"))
    failed, _retried = launch("solve_small", "cuda:63", TOWLINE_LOG=1).stderr.splitlines()
    assert "cuda" in failed


@pytest.mark.parametrize("value", ["", "0"])
def test_towline_log_can_be_off(value):
    assert launch("solve_small", "default", TOWLINE_LOG=value).stderr == ""


@pytest.mark.parametrize(("rank", "size"), LAUNCHERS)
@pytest.mark.parametrize("ranks", [1, 2, 4096])
def test_ranks_share_the_cores(rank, size, ranks):
    share = max(1, min(threads(), os.cpu_count() // ranks))
    assert threads(**{rank: ranks - 1, size: ranks}) == share


def test_slurms_repeat_counts_are_understood():
    share = max(1, min(threads(), os.cpu_count() // 2))
    assert threads(SLURM_LOCALID=1, SLURM_STEP_TASKS_PER_NODE="2(x3),1") == share


@pytest.mark.parametrize("value", ["many", "0", "-3", "99999999999999999999"])
def test_nonsense_from_a_launcher_does_no_harm(value):
    environment = dict.fromkeys(LAUNCHERS[0], value)
    assert 1 <= threads(**environment) <= threads()
    assert solve("small", **environment).status == "TOW_OK"


def test_a_bound_process_uses_only_its_own_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.gpu
@pytest.mark.parametrize(("rank", "size"), LAUNCHERS)
def test_ranks_are_spread_over_the_gpus(rank, size):
    assert solve("large", **{rank: 5, size: 8}).device == f"cuda:{5 % gpu_count()}"
