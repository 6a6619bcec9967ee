"""A solve to a tolerance is never silently wrong."""

import numpy as np
import pytest

import towline as tw
from equations import Asked, acoustic_sphere, residual
from problems import random
from test_compressed import N, operator_of, solve, sphere

__all__ = ["operator_of", "sphere"]


@pytest.mark.parametrize("place", [(0, 0), (5, 700), (899, 3), (556, 41), (41, 556)])
def test_an_entry_that_is_not_finite_is_named_as_the_caller_counts(
    device, sphere, operator_of, place
):
    equation, a = sphere
    a = a.copy()
    a[place] = np.inf if place[0] else np.nan
    with pytest.raises(
        ValueError, match=f"a holds a NaN or an infinity at row {place[0]}, column {place[1]}$"
    ):
        solve(operator_of(a, equation.points), equation.b, device)


def test_a_subscript_out_of_range_is_named(device):
    text = "where(index(0) == index(1), 9, 0) + t[index(0) - index(1) + 898]"
    with pytest.raises(ValueError, match="subscript -1 is out of range for t"):
        solve(tw.Operator(text, (N, N), names={"t": np.full(2 * N, 1e-3)}), np.ones(N), device)


@pytest.mark.parametrize("check", ["full", "sampled"])
@pytest.mark.parametrize("kind", ["equal rows", "zero column", "projected", "zero"])
def test_a_singular_operator_with_a_consistent_b_is_never_silent(
    device, dtype, operator_of, kind, check
):
    equation = acoustic_sphere(300)
    a = equation.dense() if "complex" in dtype else equation.dense().real
    if kind == "equal rows":
        a[5] = a[250]
    elif kind == "zero column":
        a[:, 77] = 0
    else:
        a = a - a.mean(axis=1, keepdims=True) if kind == "projected" else 0 * a
    a = a.astype(dtype)
    keywords = {"tolerance": 1e-3, "method": "compressed", "device": device, "check": check}
    with pytest.raises(
        (tw.AccuracyWarning, np.linalg.LinAlgError), match=r"singular|ill-conditioned"
    ):
        tw.solve(operator_of(a, equation.points), a @ random((300,), dtype), **keywords)
    with pytest.raises(
        (tw.AccuracyWarning, np.linalg.LinAlgError), match=r"singular|ill-conditioned"
    ):
        tw.factor(operator_of(a, equation.points), **keywords)


@pytest.mark.parametrize("kind", ["saddle", "reversed", "one pivot"])
def test_a_singular_tile_does_not_end_the_solve(device, sphere, operator_of, kind):
    equation, a = sphere
    half, points = a[: N // 2, : N // 2], None
    if kind == "saddle":
        a = np.block([[0 * half, half], [half.T, 0 * half]])
    elif kind == "reversed":
        a = np.eye(N)[::-1] + 0j
    else:
        a, points = a.copy(), equation.points
        a[0] = 0
        a[0, N - 1] = a[N - 1, 0] = 1
    x = solve(operator_of(a, points), equation.b, device)
    assert residual(a, x, equation.b) <= 1e-8


def test_factors_are_remade_when_refinement_stalls(device, sphere, operator_of):
    equation, a = sphere
    # Smooth waves are nearly in the null space, which no tile on the diagonal shows.
    waves = np.linalg.qr(
        np.exp(3j * equation.points @ np.random.default_rng(4).standard_normal((3, 30)))
    )[0]
    a = a - (a @ waves * (1 - np.geomspace(1e-4, 1e-6, 30))) @ waves.conj().T
    x = solve(operator_of(a, equation.points), equation.b, device, 1e-7)
    assert residual(a, x, equation.b) <= 1e-7


@pytest.mark.parametrize("method", ["dense", "compressed"])
def test_a_tolerance_below_rounding_draws_a_warning(device, sphere, operator_of, method):
    equation, a = sphere
    a, b = a.astype(np.complex64), equation.b.astype(np.complex64)
    with pytest.warns(
        tw.AccuracyWarning, match="above the tolerance of 1e-10: rounding in complex64"
    ):
        x = tw.solve(
            operator_of(a, equation.points), b, tolerance=1e-10, method=method, device=device
        )
    assert 1e-10 < tw.last_report().residual < 1e-5
    assert residual(a, x, b) < 1e-5


@pytest.mark.parametrize(("tolerance", "how"), [(1e-6, "bounded"), (1e-13, "measured")])
def test_a_dense_solve_reports_its_residual(device, sphere, operator_of, tolerance, how):
    equation, a = sphere
    x = tw.solve(operator_of(a, equation.points), equation.b, tolerance=tolerance, device=device)
    report = tw.last_report()
    assert report.method == "lu"
    assert f"residual was {how}" in report.reason
    assert residual(a, x, equation.b) / 3 <= report.residual <= tolerance


def test_a_random_matrix_gets_the_right_answer(device, operator_of):
    a, b = random((N, N), float), random((N,), float)
    assert residual(a, solve(operator_of(a, None), b, device), b) <= 1e-8


def test_a_matrix_that_does_not_compress_is_filled_whole(device):
    n = 8200
    text = "where(index(0) == index(1), 300, 0) + sin(1e4*index(0)*sqrt(index(1) + 0.5))"
    a, b = tw.Operator(text, (n, n), dtype=np.float32), np.ones(n, np.float32)
    x = tw.solve(a, b, tolerance=1e-3, method="compressed", device=device)
    assert tw.last_report().method == "lu"
    assert "did not compress" in tw.last_report().reason
    assert np.linalg.norm(a @ x - b) <= 1e-3 * np.linalg.norm(b)


def test_one_that_does_not_fit_either_is_refused_early(device):
    n = 400_000
    text = "where(index(0) == index(1), 30, 0) + sin(1e4*index(0)*sqrt(index(1) + 0.5))"
    x = np.random.default_rng(5).random((n, 3))
    with (
        tw.Context(memory_limit=200 << 20),
        pytest.raises(MemoryError, match=r"does not compress.* 1281 GB.*points"),
    ):
        tw.solve(tw.Operator(text, (n, n), points=x), np.ones(n), tolerance=1e-6, device=device)


def test_so_is_one_whose_unknowns_lie_in_no_order(device):
    equation = acoustic_sphere(400_000)
    equation.names["x"] = np.random.default_rng(6).permutation(equation.points)
    a = tw.Operator(equation.text, (equation.n, equation.n), names=equation.names)
    with tw.Context(memory_limit=200 << 20), pytest.raises(MemoryError, match="give points"):
        tw.solve(a, equation.b, tolerance=1e-6, device=device)


def test_a_failure_in_the_function_reaches_the_caller(device, sphere):
    equation, a = sphere
    asked = Asked(a)

    def fill(rows, columns):
        if asked.counts.mean() > 0.5:
            raise KeyError("no such triangle")
        return asked(rows, columns)

    operator = tw.Operator(fill, a.shape, points=equation.points, dtype=complex)
    with pytest.raises(KeyError, match="no such triangle"):
        solve(operator, equation.b, device)


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"method": "compressed"}, ValueError, "needs a tolerance"),
        ({"method": "sparse"}, ValueError, "method must be one of"),
        ({"tolerance": "1e-6"}, TypeError, "tolerance must be a real number"),
        *(({"tolerance": each}, ValueError, "between 0 and 1") for each in (0, -1e-3, 1, np.nan)),
    ],
)
def test_wrong_keywords_are_refused(sphere, keywords, error, words):
    equation, _ = sphere
    with pytest.raises(error, match=words):
        tw.solve(equation.formula(), equation.b, **keywords)
    with pytest.raises(error, match=words):
        tw.factor(equation.formula(), **keywords)


def test_an_array_takes_no_tolerance():
    a, b = np.eye(3), np.ones(3)
    for call in (
        lambda: tw.solve(a, b, tolerance=1e-6),
        lambda: tw.solve(a, b, method="compressed"),
        lambda: tw.factor(a, tolerance=1e-6),
        lambda: tw.factor(a).solve(b, tolerance=1e-6),
    ):
        with pytest.raises(ValueError, match="is for an operator"):
            call()
    assert tw.solve(a, b, check="sampled", method="dense").tolist() == [1, 1, 1]
    assert np.isnan(tw.last_report().residual)
