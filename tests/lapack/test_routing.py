"""Who runs a call, with Debian's reference libraries as the program's own."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from routines import BUILD, DROP_IN, ROUTINES

pytestmark = pytest.mark.source

SYSTEM = next(Path("/usr/lib").glob("*/lapack/liblapack.so.3")).parents[1]
LAPACK = SYSTEM / "lapack/liblapack.so.3"
FAULTS = BUILD / "lib/liblapack_faults.so"
HANDLERS = BUILD / "lib/liblapack_handlers.so"
EVERY_SIZE = {"TOWLINE_LAPACK_MIN_SIZE": "0"}
NAMES = [letter + routine for letter in "dz" for routine in ROUTINES]


def start(*command, preload=(DROP_IN,), status=0, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TOWLINE_")}
    environment |= {"TOWLINE_BUILD": str(BUILD), "TOWLINE_LOG": "1", "CUDA_VISIBLE_DEVICES": ""}
    environment |= {"LD_LIBRARY_PATH": f"{SYSTEM}/blas:{SYSTEM}/lapack"}
    environment |= {"LD_PRELOAD": ":".join(map(str, preload))} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr[-3000:]
    return done


def scenario(*arguments, **options):
    return start(sys.executable, Path(__file__).with_name("scenarios.py"), *arguments, **options)


def logged(done, outcome):
    return re.findall(rf"(?m)^towline: (\w+)(?: \w+=\d+)+: {outcome}", done.stderr)


def test_it_exports_the_routines_and_nothing_else():
    symbols = start("nm", "-D", "--defined-only", "-j", DROP_IN, preload=()).stdout.split()
    usual = [f"{letter}{routine}_" for letter in "sdcz" for routine in ROUTINES]
    usual += [f"cblas_{letter}{routine}" for letter in "sdcz" for routine in ("gemm", "syrk")]
    wanted = [f"{p}{name}{s}" for p in ("", "scipy_") for name in usual for s in ("", "64_")]
    assert sorted(each for each in symbols if not each.startswith("towline_accel_")) == sorted(
        wanted
    )


@pytest.mark.parametrize("mode", ["RTLD_GLOBAL", "RTLD_LOCAL"])
def test_small_calls_give_the_librarys_own_bits_and_never_reach_towline(mode):
    assert scenario("each_routine", LAPACK, mode, "0").stderr == ""


def test_a_second_copy_of_the_drop_in_is_not_taken_for_the_library(tmp_path):
    copy = shutil.copy(DROP_IN, tmp_path)
    preload = (BUILD / "lib/libtowline.so.0", DROP_IN, copy)
    assert scenario("each_routine", LAPACK, "RTLD_LOCAL", "0", preload=preload).stderr == ""


def test_without_a_library_the_cpu_back_end_serves_until_one_is_opened():
    before, _, after = scenario("library_comes_and_goes", LAPACK).stderr.partition("opening\n")
    assert "towline: dgesv n=12 nrhs=12: taken, cpu" in before
    assert after == ""


def test_without_a_gpu_a_large_call_is_passed_on_once_with_the_reason():
    done = scenario("one_call", "zgetrf", "800", LAPACK)
    assert done.stderr == (
        f"towline: zgetrf m=800 n=800: passed on to {LAPACK} "
        "(there is no usable GPU; see towline-info)\n"
    )


def test_large_calls_are_taken_but_not_a_getrs_with_one_column():
    done = scenario("one_call", "zgetrf", "800", LAPACK, TOWLINE_DEVICE="cpu")
    assert logged(done, "taken, cpu") == ["zgetrf"]
    assert scenario("one_column", LAPACK, TOWLINE_DEVICE="cpu").stderr == ""


@pytest.mark.parametrize(("size", "taken"), [("12", NAMES), ("13", [])])
def test_the_setting_is_the_least_dimension_that_is_taken(size, taken):
    done = scenario("each_routine", LAPACK, "RTLD_LOCAL", "1e-9", TOWLINE_LAPACK_MIN_SIZE=size)
    assert set(logged(done, "taken, cpu")) == set(taken)


@pytest.mark.parametrize("value", ["all", "-1", "1e3", "99999999999"])
def test_a_bad_setting_is_named_and_ignored(value):
    done = scenario("one_call", "dgesv", "12", LAPACK, TOWLINE_LAPACK_MIN_SIZE=value)
    assert re.fullmatch(f'towline: TOWLINE_LAPACK_MIN_SIZE is "{value}", .*\n', done.stderr)


@pytest.mark.parametrize("device", ["cuda", "gpu"])
def test_the_librarys_own_calls_of_gemm_and_trsm_are_not_offered_again(device):
    done = scenario("one_call", "dgesv", "200", LAPACK, TOWLINE_DEVICE=device, **EVERY_SIZE)
    assert logged(done, "") == logged(done, "passed on") == ["dgesv"]


def test_nothing_is_printed_unless_it_is_asked_for():
    done = scenario("one_call", "dgesv", "12", LAPACK, TOWLINE_LOG="0", **EVERY_SIZE)
    assert done.stderr == done.stdout == ""


@pytest.mark.parametrize("library", [[LAPACK], []], ids=["passed on", "on the cpu"])
def test_a_failure_after_the_arrays_were_overwritten_loses_nothing(library):
    done = scenario("each_step_fails", *library, preload=(DROP_IN, FAULTS), **EVERY_SIZE)
    assert logged(done, "passed on") == done.stdout.split()
    assert len(set(done.stdout.split())) == len(ROUTINES)


def test_without_memory_a_call_is_passed_on_or_else_ends_the_program():
    assert logged(scenario("no_memory", LAPACK, **EVERY_SIZE), "passed on.*no room") == ["dgetrf"]
    done = scenario("no_memory", status=-signal.SIGABRT, TOWLINE_LOG="0", **EVERY_SIZE)
    assert "no other LAPACK or BLAS" in done.stderr


def test_a_matrix_that_cannot_be_held_twice_is_passed_on():
    done = scenario("larger_than_memory", LAPACK, TOWLINE_DEVICE="cpu")
    assert logged(done, "passed on.*no room for a copy") == ["dpotrf"]


def test_without_a_library_bad_arguments_are_reported_as_netlib_reports_them():
    theirs = scenario("bad_arguments", LAPACK, preload=(HANDLERS,)).stdout
    assert scenario("bad_arguments", DROP_IN, preload=(HANDLERS,)).stdout == theirs
    assert "ZGETRI 6\n-6\n" in theirs and "STRSM 11\nNone\n" in theirs


def test_cblas_names_the_callers_own_argument_in_either_layout():
    positions = [1, 2, 3, 4, 5, 6, 9, 11, 14] * 2
    told = scenario("bad_cblas_arguments", preload=(DROP_IN, HANDLERS)).stdout
    assert told.splitlines() == [f"cblas_dgemm {position}" for position in positions]
    printed = scenario("bad_cblas_arguments").stderr
    assert re.findall(r"cblas_dgemm: argument (\d+)", printed) == list(map(str, positions))


def test_a_library_with_wide_integers_keeps_its_calls():
    path = f"{SYSTEM}/blas64:{SYSTEM}/lapack64"
    library = SYSTEM / "lapack64/liblapack64.so.3"
    done = scenario("wide_integers", library, LD_LIBRARY_PATH=path, **EVERY_SIZE)
    assert logged(done, "") == logged(done, "passed on.*64 bits") == ["dgesv"]


def test_threads_with_small_stacks_make_their_first_calls_at_once():
    done = scenario("many_threads", LAPACK, TOWLINE_LAPACK_MIN_SIZE="50")
    assert len(logged(done, "taken")) == 16


def test_an_early_start_rehearses_without_an_error():
    done = start("true", preload=(DROP_IN, FAULTS), TOWLINE_LAPACK_EARLY_START="1")
    assert re.findall(r"(?m)^towline: (\w+): .*\)$", done.stderr) == ["factor", "matmul", "matmul"]


def test_debians_numpy_is_reached():
    program = (
        "import numpy as np; a = np.random.default_rng(0).random((50, 50)); "
        "assert np.allclose(a @ np.linalg.solve(a, a + 1), a + 1); "
        "assert np.allclose(np.linalg.det(a[:2, :2]), a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0])"
    )
    done = start("/usr/bin/python3", "-I", "-c", program, TOWLINE_LAPACK_MIN_SIZE="50")
    assert logged(done, "") == logged(done, "taken, cpu") == ["dgesv", "cblas_dgemm"]


WHEELS = """
import hashlib, numpy as np, scipy.linalg as sl
a = np.random.default_rng(0).random((300, 600)).view(complex)
results = np.linalg.solve(a, a + 1), a @ (a + 1), a.T @ a, sl.lu_solve(sl.lu_factor(a), a + 1)
assert np.allclose(results[0], results[3]) and np.allclose(results[2], np.einsum("ki,kj", a, a))
assert np.allclose(np.einsum("ik,kj", a, results[0]), a + 1)
assert np.allclose(np.einsum("ik,kj", a, a + 1), results[1])
print([hashlib.sha256(each.tobytes()).hexdigest() for each in results])
"""


def test_the_wheels_of_numpy_and_scipy_are_reached():
    done = start(sys.executable, "-c", WHEELS, **EVERY_SIZE)
    names = ["zgesv", "cblas_zgemm", "cblas_zsyrk", "zgetrf", "zgetrs"]
    assert logged(done, "") == logged(done, "taken, cpu") == names


def test_calls_of_the_wheels_that_are_passed_on_keep_their_bits():
    done = start(sys.executable, "-c", WHEELS)
    assert done.stdout == start(sys.executable, "-c", WHEELS, preload=()).stdout
    assert len(logged(done, "passed on to .*/numpy.libs/")) == 3
    assert len(logged(done, "passed on to .*/scipy.libs/")) == 2


def test_towlines_own_openblas_neither_calls_the_drop_in_nor_stands_in_for_scipys():
    program = """
import numpy as np, towline as tw
a = np.random.default_rng(0).random((400, 400))
print(tw.eigvals(a).tobytes().hex())
import scipy.linalg
scipy.linalg.lu_factor(a)
"""
    alone = start(sys.executable, "-c", program, preload=()).stdout
    done = start(sys.executable, "-c", program, TOWLINE_LAPACK_MIN_SIZE="401")
    assert logged(done, "") == logged(done, "passed on to .*/scipy.libs/") == ["dgetrf"]
    every = start(sys.executable, "-c", program, **EVERY_SIZE)
    assert logged(every, "") == ["dgetrf"] and every.stdout == done.stdout == alone
