"""Whatever goes wrong, and on whichever rank, all get the same error and can go on."""

import resource
import time

import numpy as np
import pytest
from mpi4py import MPI
from systems import (
    LAST,
    ORDER,
    WORLD,
    assert_all_raise,
    assert_same_on_all,
    entries_of,
    random,
    solve,
)

import towline as tw

A = random((ORDER, ORDER))
ONES = np.ones(ORDER)
IS_LAST = WORLD.rank == LAST


@pytest.fixture(autouse=True)
def _still_solves():
    yield
    assert solve(np.array([[2.0, 1], [0, 4]]), [4, 8]).tolist() == [1, 2]


def on_last(wrong, right):
    return wrong if IS_LAST else right


def solve_with(fill, n=ORDER, **keywords):
    return tw.mpi.solve(WORLD, n, fill, np.broadcast_to(1.0, n), **keywords)


@pytest.mark.parametrize("column", [0, 100, ORDER - 1])
def test_a_singular_matrix_names_its_column_and_leaves_b(device, column):
    a, b = A.copy(), ONES.copy()
    a[:, column] = 0
    words = f"^mpi_solve: a is singular: the pivot in column {column} is zero$"
    assert_all_raise(tw.LinAlgError, words, lambda: solve(a, b, out=b, device=device))
    assert np.array_equal(b, ONES)


def test_a_zero_pivot_is_found_even_without_checks(device):
    a = np.array([[1.0, 2], [2, 4]])
    assert_all_raise(
        tw.LinAlgError, "column 1", lambda: solve(a, [1, 2], check="none", device=device)
    )
    assert_all_raise(tw.LinAlgError, "column 0", lambda: solve(0 * A, ONES, device=device))


@pytest.mark.parametrize("value", [np.nan, np.inf, complex(0, -np.inf)])
def test_a_non_finite_entry_is_named(device, value):
    a = A.astype(type(value))
    a[70, 129] = value
    words = "a holds a NaN or an infinity at row 70, column 129"
    assert_all_raise(ValueError, words, lambda: solve(a, ONES, device=device))
    words = "b holds a NaN or an infinity at row 70, column 1$"
    assert_all_raise(ValueError, words, lambda: solve(A, a[:, 128:], device=device))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_without_checks_non_finite_entries_hang_nothing(device, value):
    a = A.copy()
    a[60:70, 5] = value
    x = solve(a, ONES, check="none", device=device)
    assert_same_on_all(x.tobytes())


def test_overflow_is_an_error(device):
    huge = np.sign(A) * 1e308
    assert_all_raise(
        tw.LinAlgError, "factors of a overflow", lambda: solve(huge, ONES, device=device)
    )
    assert_all_raise(
        tw.LinAlgError,
        "column 0 of x overflows",
        lambda: solve(A * 1e-200, ONES * 1e200, device=device),
    )


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt, SystemExit])
def test_what_fill_raises_on_one_rank_is_raised_on_all(device, kind):
    def broken(rows, columns):
        raise kind("no mesh")

    fill = on_last(broken, entries_of(A))
    error = assert_all_raise(kind, "^no mesh", lambda: solve_with(fill, device=device))
    assert WORLD.size == 1 or error.__notes__ == [f"It was raised on rank {LAST}."]


def test_of_several_exceptions_one_is_chosen():
    def broken(rows, columns):
        raise (KeyError if WORLD.rank % 2 else OSError)(WORLD.rank)

    assert_all_raise(OSError, "^0", lambda: solve_with(broken))


def test_an_exception_that_cannot_travel_is_described():
    class LocalError(Exception):
        pass

    def broken(rows, columns):
        raise LocalError("no mesh")

    words = f"rank {LAST}: LocalError: no mesh"
    error = assert_all_raise(
        RuntimeError, words, lambda: solve_with(on_last(broken, entries_of(A)))
    )
    assert isinstance(error.__cause__, on_last(LocalError, type(None)))


@pytest.mark.parametrize(
    ("broken", "kind", "words"),
    [
        (lambda rows, columns: np.ones(len(columns)), ValueError, "fill's result has shape"),
        (lambda rows, columns: None, ValueError, r"fill's result has shape \(\)"),
        (lambda i, j: np.full((len(i), len(j)), "1"), TypeError, "a has type <U1"),
        (A, TypeError, "fill must be a function"),
    ],
)
def test_a_wrong_fill_on_one_rank_is_an_error_on_all(broken, kind, words):
    assert_all_raise(kind, words, lambda: solve_with(on_last(broken, entries_of(A))))


def test_the_other_ranks_stop_filling():
    n, filled = 6000, []

    def fill(rows, columns):
        if IS_LAST:
            raise OSError("no mesh")
        time.sleep(0.05)
        filled.append(len(rows) * len(columns))
        return np.zeros((len(rows), len(columns)))

    assert_all_raise(OSError, "no mesh", lambda: solve_with(fill, n, device="cpu"))
    assert sum(filled) < n * n / WORLD.size / 2


@pytest.mark.parametrize("when", [0, 1])
def test_progress_that_raises_on_one_rank_ends_all(when):
    def cancel(fraction):
        if fraction == when:
            raise InterruptedError("enough")

    progress = on_last(cancel, None)
    assert_all_raise(InterruptedError, "enough", lambda: solve(A, ONES, progress=progress))


@pytest.mark.parametrize(
    ("wrong", "kind", "words"),
    [
        ({"n": 2.5}, TypeError, "n must be an integer"),
        ({"n": -1}, ValueError, "but a is -1 x -1"),
        ({"n": 2**64 + ORDER}, ValueError, "b has shape"),
        ({"b": ONES[1:]}, ValueError, r"b has shape \(130,\), but a is 131 x 131"),
        ({"b": np.ones((ORDER, 2, 2))}, ValueError, "b has shape"),
        ({"b": ONES.astype(str)}, TypeError, "b has type"),
        ({"b": [[1], [1, 2]]}, ValueError, "b is not an array"),
        ({"out": np.ones(3)}, ValueError, "out has shape"),
        ({"out": np.ones(ORDER, "float32")}, TypeError, "out has type float32"),
        ({"out": np.broadcast_to(1.0, ORDER)}, ValueError, "out is read-only"),
        ({"check": "some"}, ValueError, "check must be one of"),
        ({"device": "tpu"}, ValueError, 'the device is "tpu"'),
        ({"device": "cpu\0"}, ValueError, "null character"),
        ({"progress": 3}, TypeError, "progress must be"),
    ],
)
def test_a_bad_argument_on_one_rank_is_an_error_on_all(wrong, kind, words):
    arguments = {"n": ORDER, "fill": entries_of(A), "b": ONES} | on_last(wrong, {})
    assert_all_raise(kind, words, lambda: tw.mpi.solve(WORLD, **arguments))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"n": 5, "b": np.ones(5)}, "n is 131 on rank 0, but 5 on rank"),
        ({"b": ONES.astype("float32")}, "the element type is float64 on rank 0, but float32"),
        ({"b": np.ones((ORDER, 2))}, "the number of b's columns is 1 on rank 0, but 2"),
        ({"b": np.append(ONES[1:], np.nextafter(1, 2))}, f"b on rank {LAST} is not that on rank 0"),
        ({"check": "none"}, "check is full on rank 0, but none"),
        ({"device": "cuda"}, "the device is auto on rank 0, but cuda"),
    ]
    if LAST > 0
    else [({"b": np.ones(5)}, "b has shape")],
)
def test_ranks_that_disagree_are_told_how(other, words):
    arguments = {"n": ORDER, "fill": entries_of(A), "b": ONES} | on_last(other, {})
    assert_all_raise(ValueError, words, lambda: tw.mpi.solve(WORLD, **arguments))


def test_a_communicator_that_cannot_be_used_is_refused():
    assert_all_raise(TypeError, "mpi4py communicator", lambda: solve(A, ONES, 0))
    assert_all_raise(ValueError, "comm is null", lambda: solve(A, ONES, MPI.COMM_NULL))


def never(rows, columns):
    raise AssertionError("fill was called")


@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_a_matrix_that_fits_nowhere_is_refused_before_it_is_filled(device):
    words = r"the matrix would take \d+\.\d GiB on this node, of \d+\.\d GiB in all, but only"
    assert_all_raise(MemoryError, words, lambda: solve_with(never, 1_000_000, device=device))


def test_one_rank_without_memory_is_an_error_on_all():
    usual = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, on_last((used + 2**27, usual[1]), usual))
    try:
        words = "no room for the .* of this rank's share"
        assert_all_raise(MemoryError, words, lambda: solve_with(never, 12000, device="cpu"))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


def test_a_gpu_that_is_missing_on_one_rank_is_an_error_on_all():
    device = on_last("cuda:99", "cuda")
    assert_all_raise(tw.DeviceError, "cuda: ", lambda: solve_with(never, device=device))


def test_auto_turns_to_the_cpu_when_one_rank_cannot_use_its_gpu():
    with tw.Context(memory_limit=on_last(2**20, None)), pytest.raises(AssertionError, match="fill"):
        solve_with(never, 5000)
    assert tw.last_report().device == "cpu"
    assert "the GPUs could not be used: " in tw.last_report().reason


@pytest.mark.gpu
def test_a_share_above_the_memory_limit_is_refused(own_gpus):
    with tw.Context(memory_limit=on_last(2**24, None)):
        assert_all_raise(MemoryError, "limit", lambda: solve_with(never, 5000, device="cuda"))


@pytest.mark.gpu
def test_ranks_that_share_a_gpu_are_refused(gpus):
    if WORLD.size == 1:
        pytest.skip("there is one rank")
    words = "rank 1: cuda: rank 0 has the same GPU"
    assert_all_raise(tw.DeviceError, words, lambda: solve_with(never, device="cuda:0"))
