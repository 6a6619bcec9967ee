"""Many threads, progress and cancelling."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import towline as tw
from problems import B, M, X, assert_near, assert_solves, system


class StopError(Exception):
    pass


def on_threads(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def test_many_threads_share_a_context_and_a_factorization(device):
    context = tw.Context(device=device, threads=2)
    shared = system(120)[0]
    factors = tw.factor(shared, device=device)

    def work(index):
        with context:
            for step in range(20):
                a, b = system(10 + 9 * step, 2, "fdFD"[step % 4], seed=index)
                assert_solves(a, b, tw.solve(a, b, precision=["full", "mixed"][index % 2]))
                assert tw.last_report().device == device
                b = system(120, seed=index + step)[1]
                assert_solves(shared, b, factors.solve(b))
                with pytest.raises(tw.LinAlgError, match=f"column {index} "):
                    tw.solve(np.diag(np.arange(16.0) - index), np.ones(16))
                if step == index:
                    tw.release_memory()

    on_threads(16, work)
    assert context.memory_in_use == 0


def test_calls_on_one_context_run_at_once(device):
    context, all_inside = tw.Context(device=device), threading.Barrier(4, timeout=30)

    def work(index):
        waits = [all_inside.wait]  # once, though a slow start reports 0 again
        with context:
            return tw.solve(M, B, progress=lambda fraction: waits and waits.pop()())

    for x in on_threads(4, work):
        assert_near(x, X)


def test_closing_a_factorization_lets_a_running_solve_finish(device):
    a, b = system(400)
    factors = tw.factor(np.asfortranarray(a), overwrite_a=True, device=device)
    assert_solves(a, b, factors.solve(b, progress=lambda fraction: factors.close()))


def test_progress_rises_from_0_to_1_on_the_calling_thread(device, precision):
    a, b = system(900)
    for call in (lambda **kw: tw.solve(a, b, **kw), lambda **kw: tw.factor(a, **kw)):
        seen = []
        call(
            progress=lambda fraction, seen=seen: seen.append((fraction, threading.get_ident())),
            device=device,
            precision=precision,
        )
        fractions, threads = zip(*seen, strict=True)
        assert (fractions[0], fractions[-1], list(fractions)) == (0, 1, sorted(fractions))
        assert set(threads) == {threading.get_ident()}


def test_what_progress_returns_is_ignored_and_it_may_call_towline(device):
    assert_near(tw.solve(M, B, device=device, progress=lambda f: tw.solve(M, B, device=device)), X)


def test_an_exception_from_progress_cancels_the_call(device):
    def stop(fraction):
        calls.append(fraction)
        raise StopError

    calls, b = [], B.copy()
    with pytest.raises(StopError):
        tw.solve(M, b, out=b, progress=stop, device=device)
    assert calls == [0]
    assert np.array_equal(b, B)
    assert_near(tw.solve(M, B, device=device), X)


def test_an_exception_at_the_very_end_still_arrives_and_leaks_nothing(device):
    def stop(fraction):
        if fraction == 1:
            raise StopError

    with tw.Context(device=device) as context, pytest.raises(StopError):
        tw.factor(M, progress=stop)
    assert context.memory_in_use == 0


def test_progress_true_draws_a_bar(device, capsys):
    tw.solve(M, B, progress=False, device=device)
    assert capsys.readouterr() == ("", "")
    tw.solve(M, B, progress=True, device=device)
    printed, drawn = capsys.readouterr()
    assert printed == ""
    assert drawn.startswith("solve [                    ]   0%\r")
    assert drawn.endswith("\rsolve [####################] 100%\n")
