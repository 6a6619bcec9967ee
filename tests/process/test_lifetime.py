"""Start-up, unloading, exit and fork end with status 0 and nothing printed."""

import pytest

from scenarios import BUILD, survive


@pytest.mark.parametrize(
    "name",
    [
        "exit_with_live_handles",
        "exit_during_calls",
        "call_after_main",
        "first_call_after_main",
        "call_from_thread_local_destructor",
        "fork_before_use",
        "fork_after_use",
        "fork_during_calls",
    ],
)
def test_the_program_survives(name, device):
    survive(name, device)


def test_a_static_constructor_may_call(device):
    survive("call_before_main", device, SCENARIO_BEFORE_MAIN=device)


def test_the_library_can_be_closed_with_live_handles_and_loaded_again(device):
    survive(BUILD / "lib/libtowline.so", device, program="scenario_unload")


@pytest.mark.gpu
def test_a_child_works_on_the_cpu_once_its_parent_has_counted_gpus():
    survive("fork_after_counting", "cuda")
