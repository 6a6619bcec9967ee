"""What a factorization offers when its factors are compressed."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import towline as tw
from equations import Asked, acoustic_sphere, residual
from problems import random
from test_compressed import N, operator_of, sphere

__all__ = ["operator_of", "sphere"]


def factor(operator, device, tolerance=1e-8, **keywords):
    return tw.factor(operator, tolerance=tolerance, method="compressed", device=device, **keywords)


def test_transposes_and_tolerances_of_its_own(device, sphere, operator_of):
    equation, a = sphere
    a = a * np.geomspace(1, 1e3, N)
    b = random((N, 5), complex)
    with factor(operator_of(a, equation.points), device, 1e-5) as f:
        gc.collect()
        for trans, matrix in {"N": a, "T": a.T, "C": a.conj().T}.items():
            assert residual(matrix, f.solve(b, trans), b) <= 1e-5
            assert tw.last_report().refinement_steps <= 3
            assert residual(matrix, f.solve(b, trans, tolerance=1e-11), b) <= 1e-11
        assert residual(a, f.solve(b, check="none"), b) <= 1e-5


def test_a_stack_of_right_hand_sides_and_complex_ones_for_real_factors(device, sphere, operator_of):
    equation, a = sphere
    b = random((2, N, 3), complex)
    with factor(operator_of(a.real, equation.points), device) as f:
        assert max(residual(a.real, *pair) for pair in zip(f.solve(b), b, strict=True)) <= 1e-8


def test_unchecked_factors_are_remade_for_a_tighter_tolerance(device, sphere, operator_of):
    equation, a = sphere
    with factor(operator_of(a, equation.points), device, 1e-2, check="none") as f:
        assert residual(a, f.solve(equation.b, tolerance=1e-9), equation.b) <= 1e-9
        assert np.isnan(tw.last_report().residual)


def test_rcond_is_close_to_the_true_one(device, sphere, operator_of):
    equation, a = sphere
    with factor(operator_of(a, equation.points), device) as f:
        assert 0.9 <= f.rcond() * np.linalg.cond(a, 1) <= 5


def test_what_they_cannot_offer_says_so(device, sphere):
    with factor(sphere[0].formula(), device) as f:
        with pytest.raises(NotImplementedError, match="no exact determinant"):
            f.slogdet()
        with pytest.raises(NotImplementedError, match="no inverse"):
            f.inv()


def test_nbytes(device):
    equation = acoustic_sphere(3000)
    with factor(equation.formula(), device) as f:
        assert 3000 * 64 < f.nbytes < 3000**2 * 16 / 8
    assert tw.factor(np.eye(50), device=device).nbytes == 50 * 50 * 8


def test_threads_share_them(device, sphere):
    equation, a = sphere
    sides = random((6, N), complex)
    with factor(equation.formula(), device) as f, ThreadPoolExecutor(3) as pool:
        for x, b in zip(pool.map(f.solve, sides), sides, strict=True):
            assert residual(a, x, b) <= 1e-8


def test_progress_rises_and_cancelling_loses_nothing(device):
    equation, fractions = acoustic_sphere(4000), []
    keywords = {"tolerance": 1e-8, "method": "compressed", "device": device}
    tw.solve(equation.formula(), equation.b, progress=fractions.append, **keywords)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert any(0 < each < 0.9 for each in fractions)

    def cancel(fraction):
        if fraction > 0:
            raise KeyboardInterrupt

    b = equation.b.copy()
    with tw.Context() as context, pytest.raises(KeyboardInterrupt):
        tw.solve(equation.formula(), b, out=b, progress=cancel, **keywords)
    assert context.memory_in_use == 0
    assert np.array_equal(b, equation.b)


@pytest.mark.parametrize("assume_a", ["general", "symmetric"])
def test_a_pickled_formula_still_checks_every_entry(device, assume_a):
    equation = acoustic_sphere(N, first_kind=True)
    with factor(equation.formula(), device, assume_a=assume_a) as f:
        before, stored = f.solve(equation.b), pickle.dumps(f)
    for target in {device, "cpu"}:
        with tw.Context(device=target), pickle.loads(stored) as f:
            x = f.solve(equation.b)
            assert "measured on every entry" in tw.last_report().reason
            assert target != device or np.array_equal(x, before)
            assert (
                residual(equation.dense(), f.solve(equation.b, tolerance=1e-13), equation.b)
                <= 1e-13
            )
            assert pickle.dumps(f) == stored


def test_a_pickled_function_warns_where_it_cannot_check(device, sphere):
    equation, a = sphere
    with tw.Context(device=device):
        f = pickle.loads(pickle.dumps(factor(Asked(a, equation.points).operator, device, 1e-5)))
        assert residual(a, f.solve(equation.b), equation.b) <= tw.last_report().residual <= 1e-5
        with pytest.warns(tw.AccuracyWarning, match="without the operator's function"):
            f.solve(equation.b, tolerance=1e-13)
        f = pickle.loads(
            pickle.dumps(factor(Asked(a, equation.points).operator, device, 1e-5, check="sampled"))
        )
        with pytest.warns(tw.AccuracyWarning, match="without the operator's function"):
            x = f.solve(equation.b)
    assert residual(a, x, equation.b) <= 3e-5


def test_a_damaged_pickle_is_refused(device):
    state = factor(acoustic_sphere(200).formula(), device).__getstate__()
    saved = state["saved"]
    flipped = [
        saved[:k] + bytes([saved[k] ^ 4]) + saved[k + 1 :] for k in range(0, len(saved), 4001)
    ]
    for damaged in (*flipped, saved[:-8], saved[:-3], saved[:10], bytearray(), None):
        with pytest.raises(pickle.UnpicklingError, match="damaged"):
            tw.Factorization.__new__(tw.Factorization).__setstate__(state | {"saved": damaged})
    later = saved[:8] + (2).to_bytes(8, "little") + saved[16:]
    with pytest.raises(pickle.UnpicklingError, match="upgrade Towline"):
        tw.Factorization.__new__(tw.Factorization).__setstate__(state | {"saved": later})


def test_format_2_as_it_was_first_written_still_opens(device):
    equation = acoustic_sphere(80, first_kind=True)
    with tw.Context(device=device):
        stored = pickle.loads(Path(__file__).with_name("factorizations_2.pickle").read_bytes())
    assert set(stored) == {"formula", "symmetric function"}
    for f in stored.values():
        assert residual(equation.dense(), f.solve(equation.b), equation.b) <= 1e-4
        assert tw.last_report().refinement_steps <= 2
