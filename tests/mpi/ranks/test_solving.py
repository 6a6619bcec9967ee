"""Right answers, from a matrix that no rank holds."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mpi4py import MPI
from systems import (
    ORDER,
    WORLD,
    assert_all_warn,
    assert_same_on_all,
    backward_error,
    entries_of,
    random,
    solve,
)

import towline as tw


def test_every_rank_gets_the_same_right_answer(device, dtype):
    a, b = random((ORDER, ORDER), dtype), random((ORDER, 3), dtype, 1)
    kept = b.copy()
    x = solve(a, b, device=device)
    assert x.dtype == dtype
    assert backward_error(a, b, x) < 1
    reference = np.linalg.solve(a.astype(complex), b)
    assert np.abs(x - reference).max() < 1e4 * np.finfo(dtype).eps * np.abs(reference).max()
    assert np.array_equal(b, kept)
    assert_same_on_all(x.tobytes())
    report = tw.last_report()
    assert (report.device.partition(":")[0], report.method) == (device, "distributed lu")
    assert f"rank {WORLD.rank} of {WORLD.size} holds" in report.reason
    assert 0.999 < report.rcond * np.linalg.cond(a.astype(complex), 1) < 10
    assert_same_on_all(report.rcond)


@pytest.mark.parametrize("n", [1, 2, 63, 65, 257])
def test_any_order_is_solved_even_if_some_ranks_get_nothing(device, n):
    a, b = random((n, n), "complex128"), random(n, "complex128", 1)
    x = solve(a, b, device=device)
    assert x.shape == (n,)
    assert backward_error(a, b, x) < 2


@pytest.mark.parametrize("shape", [(0,), (0, 3), (5, 0)])
def test_an_empty_system_has_an_empty_solution(device, shape):
    assert solve(np.eye(shape[0]), np.ones(shape), device=device).shape == shape


def test_more_right_hand_sides_than_one_pass_takes():
    a, b = random((5, 5)), random((5, 2200), seed=1)
    assert backward_error(a, b, solve(a, b, device="cpu")) < 2


def test_pivots_are_sought_on_every_rank(device):
    a = np.eye(ORDER)[np.random.default_rng(0).permutation(ORDER)]
    b = np.arange(ORDER, dtype=float)
    assert np.array_equal(solve(a, b, device=device), a.T @ b)


def test_each_entry_is_asked_for_once_and_the_shares_are_even(device):
    n = 500
    a, asked = random((n, n)), np.zeros((n, n), int)

    def fill(rows, columns):
        assert (np.diff(rows) > 0).all() and (np.diff(columns) > 0).all()
        asked[np.ix_(rows, columns)] += 1
        return a[np.ix_(rows, columns)]

    tw.mpi.solve(WORLD, n, fill, np.ones(n), device=device)
    assert (WORLD.allreduce(asked) == 1).all()
    assert 0.7 < asked.sum() / (n * n / WORLD.size) < 1.3


def status_bytes(name):
    with open("/proc/self/status") as file:
        return next(1024 * int(line.split()[1]) for line in file if line.startswith(name))


def test_a_rank_holds_only_its_share_from_start_to_end():
    n = 1501
    share = 8 * n * n / WORLD.size
    solve(np.eye(ORDER), np.ones(ORDER), device="cpu")
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # which resets the peak
    before = status_bytes("VmRSS")
    x = tw.mpi.solve(WORLD, n, lambda i, j: 2.0 * (i[:, None] == j), np.ones(n), device="cpu")
    assert (x == 0.5).all()
    assert 0.5 * share < status_bytes("VmHWM") - before < 1.1 * share + 6 * 2**20
    assert status_bytes("VmRSS") - before < 6 * 2**20


@pytest.mark.parametrize(
    ("of_a", "of_b", "of_x"),
    [
        ("complex128", "float64", "complex128"),
        ("float64", "float32", "float64"),
        ("float32", "complex64", "complex64"),
        ("int32", "int64", "float64"),
        (">f8", ">f8", "float64"),
    ],
)
def test_types_combine_as_in_numpy(of_a, of_b, of_x):
    a, b = (10 * random((70, 70), of_a)).astype(of_a), np.arange(70).astype(of_b)
    x = solve(a, b)
    assert x.dtype == of_x
    assert backward_error(a, b, x) < 2


def test_one_complex_tile_on_one_rank_makes_the_system_complex():
    a = random((ORDER, ORDER)).astype(complex)
    a[-1, -1] = 1j
    x = tw.mpi.solve(WORLD, ORDER, lambda i, j: np.real_if_close(a[np.ix_(i, j)]), np.ones(ORDER))
    assert backward_error(a, np.ones(ORDER), x) < 2


def test_lists_and_sections_are_read_and_out_may_be_b():
    def fill(rows, columns):
        return [[[[2, 1], [0, 4]][i][j] for j in columns] for i in rows]

    assert tw.mpi.solve(WORLD, 2, fill, [4, 8]).tolist() == [1, 2]
    parent = np.array([8.0, -1, 4])
    b = parent[::-2]
    assert tw.mpi.solve(WORLD, 2, fill, b, out=b) is b
    assert parent.tolist() == [2, -1, 1]


@pytest.mark.parametrize("scale", [1e-290, 1e-160, 1e160, 1e290])
def test_the_scale_of_a_does_not_matter(device, scale):
    a, b = random((70, 70)) * scale, random(70, seed=1)
    assert backward_error(a, b, solve(a, b, device=device)) < 2
    assert 0.999 < tw.last_report().rcond * np.linalg.cond(a / scale, 1) < 10


def test_a_nearly_singular_matrix_draws_the_warning(device, dtype):
    a = random((ORDER, ORDER), dtype)
    a[:, 100] = a[:, :100] @ random(100, dtype, 1) / 10
    b = a @ random(ORDER, dtype, 2)
    assert_all_warn("ill-conditioned", lambda: solve(a, WORLD.bcast(b), device=device))


def test_a_matrix_that_is_only_poorly_conditioned_does_not(device):
    u, v = (np.linalg.qr(random((70, 70), seed=seed))[0] for seed in (1, 2))
    a = WORLD.bcast(u * np.logspace(0, -12, 70) @ v)
    assert backward_error(a, np.ones(70), solve(a, np.ones(70), device=device)) < 2


def test_pivot_growth_draws_the_warning_unless_checks_are_off(device):
    n = 70
    a = np.eye(n) - np.tril(np.ones((n, n)), -1) * 0.99
    a[:, -1] = 1
    b = np.stack([np.zeros(n), random(n)], 1)
    x = assert_all_warn("column 1 of x has a large residual", lambda: solve(a, b, device=device))
    assert backward_error(a, b[:, 1], x[:, 1]) > 30
    assert np.array_equal(solve(a, b, device=device, check="none"), x)
    assert math.isnan(tw.last_report().rcond)


def test_the_warning_comes_exactly_when_the_promise_is_broken(device):
    verdicts = set()
    for n in (8, 11, 13, 15, 20):
        a = np.eye(n) - np.tril(np.ones((n, n)), -1) * 0.99
        a[:, -1] = 1 + random(n) / 10
        b = random(n, seed=1)
        error = backward_error(a, b, solve(a, b, device=device, check="none"))
        if error < 25:
            solve(a, b, device=device)
            verdicts.add("filled again" in tw.last_report().reason)
        elif error > 30:
            assert_all_warn("large residual", lambda a=a, b=b: solve(a, b, device=device))
            verdicts.add("warned")
    assert verdicts == {False, True, "warned"}


def test_digits_lost_to_underflow_draw_the_warning(device):
    a = random((20, 20)) * 1e20
    assert_all_warn("large residual", lambda: solve(a, np.full(20, 1e-300), device=device))


def test_progress_runs_from_0_to_1_on_the_ranks_that_ask():
    seen = []
    solve(random((70, 70)), np.ones(70), progress=seen.append if WORLD.rank == 0 else None)
    assert WORLD.rank > 0 or (seen[0], seen[-1], seen) == (0, 1, sorted(seen))


def test_groups_of_ranks_solve_their_own_systems():
    group = WORLD.Split(WORLD.rank % 2, -WORLD.rank)
    a = random((70, 70), seed=WORLD.rank % 2)
    assert backward_error(a, np.ones(70), solve(a, np.ones(70), group)) < 2
    group.Free()


def test_threads_solve_at_once_on_small_stacks():
    def work(comm, seed):
        a = random((70, 70), seed=seed)
        return backward_error(a, np.ones(70), solve(a, np.ones(70), comm))

    comms = [WORLD.Dup() for _ in range(3)]
    usual = threading.stack_size(256 << 10)
    with ThreadPoolExecutor(3) as pool:
        # Each rank starts them in another order.
        tasks = [pool.submit(work, comms[i], i) for i in np.roll(range(3), WORLD.rank)]
    threading.stack_size(usual)
    assert max(task.result() for task in tasks) < 2
    for comm in comms:
        comm.Free()


def test_fill_may_itself_solve():
    def fill(rows, columns):
        two = tw.mpi.solve(MPI.COMM_SELF, 1, lambda *_: [[2.0]], [4.0])
        return two * (rows[:, None] == columns)

    assert tw.mpi.solve(WORLD, 70, fill, np.full(70, 2.0)).tolist() == [1] * 70


def test_a_small_system_stays_on_the_cpu():
    solve(np.eye(3), np.ones(3))
    assert tw.last_report().device == "cpu"
    assert "too small" in tw.last_report().reason
    with tw.Context(device="cpu"):
        solve(np.eye(3), np.ones(3))
    assert "cpu was asked for" in tw.last_report().reason


@pytest.mark.gpu
def test_a_large_system_goes_to_the_gpus(own_gpus):
    n = 4500
    a, b = random((n, n), "complex128"), random((n, 2), "complex128", 1)
    x = tw.mpi.solve(WORLD, n, entries_of(a), tw.to_device(b))
    assert isinstance(x, tw.DeviceArray)
    x = solve(a, b)
    assert tw.last_report().device.startswith("cuda:")
    assert "filled again" not in tw.last_report().reason
    scale = np.linalg.norm(a, 1) * np.abs(x).sum(0) * np.sqrt(n) * np.finfo(float).eps
    assert (np.abs(b - a @ x).sum(0) < scale).all()
