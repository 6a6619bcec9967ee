"""A process's first calls leave it as they found it."""

import pytest

from scenarios import survive


@pytest.mark.parametrize(
    "name", ["own_blas", "traps", "small_stack", "same_process_state", "first_calls_at_once"]
)
def test_the_host_is_undisturbed(name, device):
    survive(name, device)


def test_more_threads_may_call_than_openblas_has_buffers():
    survive("many_threads", "cpu")


def test_no_more_threads_start_than_the_context_allows():
    survive("bounded_threads", "cpu")


def test_work_that_needs_no_gpu_does_not_load_the_driver(first_on_path):
    survive("driver_stays_unloaded", "cpu", **first_on_path("driver", "libcuda.so.1"))


def test_work_that_needs_no_gpu_does_not_start_a_loaded_driver(first_on_path):
    survive("driver_stays_unstarted", "cpu", **first_on_path("driver", "libcuda.so.1"))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["driver_stays_unstarted", "listing_starts_no_gpu"])
def test_the_real_driver_starts_no_more_than_is_needed(name):
    survive(name, "cuda")
