"""A GPU that is reset, lost or full, and a host that is out of memory."""

import pytest

from scenarios import survive


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["driver_reset", "runtime_reset"])
def test_a_reset_ends_old_handles_and_new_calls_work(name):
    survive(name, "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["lost_gpu", "gpu_lost_before_first_call", "gpu_lost_during_call"])
def test_a_lost_gpu_gives_a_named_error_and_auto_goes_on(name):
    survive(name, "cuda")


@pytest.mark.gpu
@pytest.mark.large
@pytest.mark.parametrize("name", ["full_gpu", "kept_memory_gives_way"])
def test_a_full_gpu_is_survived(name):
    survive(name, "cuda")


def test_a_host_out_of_memory_gives_errors_until_there_is_room():
    survive("host_out_of_memory", "cpu")
