"""The command, its workers and its profile, each in a process of its own."""

import os
import re
import signal

import pytest
from programs import ACCEL, BUILD, EVERY_SIZE, PRODUCTS, calls, profile, python

ON_THE_CPU = EVERY_SIZE | {"TOWLINE_DEVICE": "cpu"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
WHO_AM_I = """
import os, sys
print(__name__, sys.argv, sys.path, sys.flags, sys.warnoptions, "numpy" in sys.modules)
raise ValueError("its own")
"""
IS_TAKEN = """
def is_taken(_=None):
    import numpy as np, scipy.linalg, towline
    a, methods = np.array([[2.0, 1], [1, 3]]), []
    for call in (np.linalg.cholesky, scipy.linalg.inv, lambda a: a @ a):
        call(a)
        methods.append(towline.last_report().method)
    return len(set(methods) - {""}) == 3
"""


@pytest.mark.parametrize(
    "words", [["job.py"], ["-m", "job"], ["-mjob"], ["-c", WHO_AM_I], ["folder"], ["missing.py"]]
)
def test_a_program_starts_and_ends_as_it_would_without_the_command(words, tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ("job.py", "folder/__main__.py"):
        (tmp_path / name).write_text(WHO_AM_I)
    words = [*words, "--profile", "-m", "two words", "--", "-h"]
    theirs = python("-B", "-Wonce", *words, status=None, cwd=tmp_path)
    ours = python("-B", "-Wonce", *ACCEL, *words, status=theirs.returncode, cwd=tmp_path)
    assert (ours.stdout, ours.stderr) == (theirs.stdout, theirs.stderr)
    assert "its own" in ours.stderr or "missing.py" in ours.stderr


@pytest.mark.parametrize("start", [["-Om", "towline.accel"], ["-O", "-mtowline.accel"]])
def test_pythons_options_may_be_joined(start):
    assert python(*start, "-c", "print(__debug__)").stdout == "False\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "name a script"), (["--profile"], "name a script"), (["--fast", "x"], "unknown option")],
)
def test_a_wrong_command_is_refused(words, message):
    assert message in python(*ACCEL, *words, status=2).stderr
    assert "--profile" in python(*ACCEL, "--help").stdout


def test_a_signal_reaches_the_program_itself():
    python(*ACCEL, "-c", "import os; os.kill(os.getpid(), 15)", status=-signal.SIGTERM)


def test_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    program = f"import sitecustomize\n{IS_TAKEN}print(sitecustomize.mark, is_taken())"
    assert python(*ACCEL, "-c", program, PYTHONPATH=path, **ON_THE_CPU).stdout == "theirs True\n"


@pytest.mark.parametrize("first", ["towline", "towline.accel", "scipy.linalg"])
def test_the_order_of_imports_does_not_matter(first):
    program = f"import {first}\n{IS_TAKEN}print(is_taken())"
    assert python(*ACCEL, "-c", program, **ON_THE_CPU).stdout == "True\n"


WORKERS = f"""{IS_TAKEN}
if __name__ == "__main__":
    import multiprocessing, subprocess, sys, towline.accel

    def in_a_worker(method):
        with multiprocessing.get_context(method).Pool(1) as pool:
            return pool.apply(is_taken)

    if sys.argv[1:]:
        towline.accel.install()
    print(*map(in_a_worker, ["fork", "spawn", "forkserver"]), flush=True)
    subprocess.run([sys.executable, "-c", "import job; print(job.is_taken())"], check=True)
    towline.accel.uninstall()
    print(in_a_worker("spawn"))
"""


@pytest.mark.parametrize("words", [[*ACCEL, "job.py"], ["job.py", "install"]], ids=" ".join)
def test_workers_inherit_it_until_it_is_uninstalled(words, tmp_path):
    (tmp_path / "job.py").write_text(WORKERS)
    done = python(*words, cwd=tmp_path, **ON_THE_CPU)
    assert (done.stdout, done.stderr) == ("True True True\nTrue\nFalse\n", "")


def test_a_python_without_towline_is_left_alone():
    child = "import sys; sys.path[:] = [p for p in sys.path if p != sys.argv[1]]; import numpy"
    done = python(*ACCEL, "-c", f"{child}; print('towline' in sys.modules)", BUILD / "python")
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_a_notebook_gets_it_for_names_that_it_has_already_imported():
    program = """
from scipy.linalg import inv
from numpy.linalg import cholesky
import towline, towline.accel as extension
extension.load_ipython_extension(None)
for call in (inv, cholesky):
    call([[2, 1], [1, 3]])
    print(towline.last_report().method)
extension.unload_ipython_extension(None)
inv([[2, 1], [1, 3]])
print(towline.last_report().method)
"""
    inverse, factor, last = python("-c", program, **ON_THE_CPU).stdout.splitlines()
    assert "lu" in inverse and "cholesky" in factor and last == factor


LARGE = """
import hashlib, numpy as np, scipy.linalg as sl
a = np.random.default_rng(0).random((800, 1600)).view(complex)
for call in (np.linalg.solve, sl.solve, np.matmul, np.dot, lambda a, b: sl.lu_factor(a)[0]):
    print(hashlib.sha256(call(a, a).tobytes()).hexdigest())
"""


def test_with_no_gpu_the_results_are_the_same_bits():
    theirs = python("-c", LARGE).stdout
    assert python(*ACCEL, "-c", LARGE, **NO_GPU).stdout == theirs
    # An early start makes each large call look for a GPU.
    done = python(*ACCEL, "--profile", "-c", LARGE, TOWLINE_LAPACK_EARLY_START="1", **NO_GPU)
    assert done.stdout == theirs
    assert [row.why.split(";")[0] for row in profile(done)] == ["there is no usable GPU"] * 4


REPAYING = """
import numpy as np, scipy.linalg as sl, sys, towline
a = np.eye(1500, dtype=complex)
with towline.Context(threads=1):
    for step in sys.argv[1:]:
        sl.lu_factor(a) if step == "lu" else a @ a if step == "@" else sl.lu_factor(a[:600, :600])
print("libcuda.so" in open("/proc/self/maps").read())
"""


def test_the_gpu_starts_once_the_calls_of_both_kinds_would_have_repaid_it(device):
    # By the estimate, on one core, lu_factor takes 0.23 s and the product 0.68 s.
    libraries = f"{BUILD}/lib/liblapack_faults.so:{BUILD}/lib/libtowline.so.0"
    pretend = {"LD_PRELOAD": libraries} if device == "cpu" else {}
    steps = ["lu", "@", "lu", "small", "@"]
    rows = profile(python(*ACCEL, "--profile", "-c", REPAYING, *steps, **pretend))
    assert sorted((row.function, row.calls, row.place, row.why[:19]) for row in rows) == [
        (PRODUCTS, 1, "NumPy", "starting a GPU cost"),
        (PRODUCTS, 1, f"Towline, {device}", "it is a large produ"),
        ("scipy.linalg.lu_factor", 1, "SciPy", "it is too small to "),
        ("scipy.linalg.lu_factor", 1, "SciPy", "starting a GPU cost"),
        ("scipy.linalg.lu_factor", 1, f"Towline, {device}", "the large calls so "),
    ]


@pytest.mark.gpu
def test_a_short_script_never_loads_the_driver():
    assert python(*ACCEL, "-c", REPAYING, "lu", "@").stdout == "False\n"
    assert python(*ACCEL, "-c", REPAYING, "lu", "@", "lu").stdout == "True\n"


@pytest.mark.gpu
def test_a_child_that_is_forked_after_the_start_goes_on_with_numpy():
    program = """
import os, numpy as np
a = np.random.default_rng(0).random((50, 50))
def work():
    assert np.allclose(a @ np.linalg.solve(a, a + 1), a + 1)
work()
if os.fork() == 0:
    work()
    os._exit(0)
assert os.wait()[1] == 0
"""
    done = python(*ACCEL, "-c", program, TOWLINE_LOG="1", TOWLINE_DEVICE="cuda", **EVERY_SIZE)
    assert done.stderr.count("numpy.linalg.solve: passed on") == 1


def test_the_profile_gives_each_call_and_names_the_rest(tmp_path):
    (tmp_path / "job.py").write_text("""
import time, numpy as np, scipy.linalg as sl
def fill(n):
    time.sleep(1)
    return np.eye(n) + 1
a = fill(40)
for n in (30, 40, 5):
    np.linalg.inv(a[:n, :n])
sl.pinv(a @ a), sl.schur(a)
np.linalg.inv(0 * a)
""")
    sizes = ON_THE_CPU | {"TOWLINE_LAPACK_MIN_SIZE": "30"}
    done = python(*ACCEL, "--profile", "job.py", status=1, cwd=tmp_path, **sizes)
    rows = profile(done)
    assert {(row.calls, *row[3:]) for row in rows if row.function == "numpy.linalg.inv"} == {
        (2, "40x40 float64", "Towline, cpu", "the device is set to cpu"),
        (1, "5x5 float64", "NumPy", "it is too small to gain from a GPU"),
        (1, "40x40 float64", "NumPy", "the matrix is singular, or nearly so"),
    }
    assert calls(rows, PRODUCTS, "Towline, cpu") == 2
    assert calls(rows, "scipy.linalg.svd", "Towline, cpu") == 1
    assert calls(rows, "scipy.linalg.schur", "SciPy") == 1
    whole, rest = map(float, re.findall(r"(?:run took|not taken:) ([\d.]+) s", done.stderr))
    assert rest >= 1 and whole - rest == pytest.approx(sum(row.seconds for row in rows), abs=0.02)
    assert re.search(r"[\d.]+ s  fill \(.*job.py:4\)", done.stderr)
    assert "towline.evaluate" in done.stderr


def test_the_profile_points_at_formulas_only_if_they_could_help():
    program = """
import numpy as np, scipy.linalg, time
class Slow:
    def __array__(self, dtype=None, copy=None):
        time.sleep(2 * (time.time() - began))
        return np.eye(2)
scipy.linalg.det(Slow())
"""
    done = python(*ACCEL, "--profile", "-c", f"import time; began = time.time()\n{program}")
    assert calls(profile(done), "scipy.linalg.det", "SciPy") == 1
    assert "towline.evaluate" not in done.stderr


def test_only_the_first_process_prints_a_profile_even_without_numpy():
    program = (
        "import os, subprocess, sys; subprocess.run([sys.executable, '-c', 'import scipy.linalg'])"
    )
    done = python(*ACCEL, "--profile", "-c", f"{program}; os.fork() and os.wait()")
    assert profile(done) == [] and done.stderr.count("the run took") == 1
    assert "Other processes did much of the work" in done.stderr
