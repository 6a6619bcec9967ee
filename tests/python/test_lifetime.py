"""Exit, fork, signals and faults: each scenario runs in a process of its own."""

import os
import shutil

import pytest

import towline as tw


@pytest.mark.parametrize(
    "name",
    [
        "exit_with_live_handles",
        "exit_during_calls",
        "solve_during_exit",
        "deleter_runs_without_python",
        "fork_after_use",
        "undisposed_factorizations",
        "small_stack",
        "ctrl_c",
        "host_is_left_as_found",
        "failed_allocation",
    ],
)
def test_on_each_device(scenario, device, name):
    scenario(name, device)


def test_small_problems_never_start_the_gpu(scenario):
    scenario("small_problems_never_start_the_gpu")


def test_pinned_memory_is_neither_rounded_up_nor_kept(scenario):
    scenario("pinned_memory_is_returned")


def test_without_a_gpu_all_but_cuda_works(scenario):
    scenario("no_gpu", CUDA_VISIBLE_DEVICES="")


@pytest.mark.gpu("cupy")
@pytest.mark.large
def test_a_full_gpu_is_survived(scenario):
    scenario("full_gpu", quiet=False)


@pytest.mark.gpu("cupy")
def test_a_lost_gpu_is_survived(scenario):
    scenario("lost_gpu", quiet=False)


@pytest.mark.gpu
def test_a_device_reset_ends_old_handles_but_not_new_calls(scenario):
    scenario("device_reset")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["libnvJitLink.so.13", "libcublas.so.13", "libcublasLt.so.13"])
def test_a_stale_library_is_passed_over_or_named(scenario, tmp_path, name):
    # Any library that loads, but lacks the functions, stands for an old one.
    stale = shutil.copy(tw._native.__file__, tmp_path / name)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.getenv("LD_LIBRARY_PATH")]))
    scenario("stale_library", stale, LD_LIBRARY_PATH=path, HIDE_WHEELS="1")


@pytest.mark.parametrize("package", ["cu13", "cublas", "cuda_nvrtc"])
def test_importing_points_the_library_at_nvidias_wheels(python, tmp_path, package):
    on_windows = "bin/x86_64" if package == "cu13" else "bin"
    folder = tmp_path / "nvidia" / package / (on_windows if os.name == "nt" else "lib")
    folder.mkdir(parents=True)
    program = """if True:
        import importlib, sys, towline
        sys.path += [sys.argv[1], b"not text"]
        towline._native.tow_add_library_folder = print
        importlib.reload(towline)"""
    assert repr(bytes(folder)) in python("-c", program, tmp_path).stdout.splitlines()
