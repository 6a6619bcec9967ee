"""Compressed solves meet their tolerance, judged on entries that NumPy works out."""

import warnings

import numpy as np
import pytest

import equations
import towline as tw
from equations import Asked, acoustic_sphere, residual, single_layer, spiral
from problems import random

N = 900


@pytest.fixture(scope="module")
def sphere():
    equation = acoustic_sphere(N)
    return equation, equation.dense()


def solve(operator, b, device, tolerance=1e-8, **keywords):
    x = tw.solve(operator, b, tolerance=tolerance, method="compressed", device=device, **keywords)
    assert (tw.last_report().method, tw.last_report().device) == ("compressed lu", device)
    return x


def of_table(a, points):
    return tw.Operator("t", a.shape, names={"t": a}, points=points)


@pytest.fixture(params=["formula", "function"])
def operator_of(request):
    return of_table if request.param == "formula" else lambda a, points: Asked(a, points).operator


def test_every_type_meets_the_tolerance_and_reports_its_residual(device, dtype, operator_of):
    equation = single_layer(spiral(N), np.full(N, 0.12), 4.0 if "complex" in dtype else 0)
    a, b = equation.dense().astype(dtype), random((N, 3), dtype)
    tolerance = 1e-10 if dtype in ("float64", "complex128") else 1e-4
    x = solve(operator_of(a, equation.points), b, device, tolerance)
    assert x.dtype == dtype
    assert 0.8 * residual(a, x, b) <= tw.last_report().residual <= tolerance


@pytest.mark.parametrize("n", [1, 2, 63, 65, 131, 257, 1031])
def test_orders_that_are_no_multiple_of_a_tile(device, n, operator_of):
    equation = acoustic_sphere(n)
    a = equation.dense()
    assert (
        residual(a, solve(operator_of(a, equation.points), equation.b, device), equation.b) <= 1e-8
    )


def thin_wire():
    x = np.c_[np.linspace(0, 10, 1200), np.zeros((1200, 2))]
    return single_layer(x, np.full(1200, 0.003), 2 * np.pi)


def graded(make):
    return make(np.cumsum(np.geomspace(1e-3, 1, 18)), np.cumsum(np.geomspace(1e-3, 1, 18)))


def graded_panels():
    widths = np.geomspace(1e-3, 1, 35)
    middles = np.cumsum(widths) - widths / 2
    x = np.array([(u, v, 0) for u in middles for v in middles])
    return single_layer(x, np.sqrt(np.outer(widths, widths)).ravel(), 1.0)


HARD = {
    "first kind": lambda: acoustic_sphere(1500, first_kind=True),
    "low frequency": lambda: equations.conductor(equations.surface.sphere(1000), 0.02),
    "thin wire": thin_wire,
    "strip": lambda: equations.conductor(equations.plate(np.linspace(0, 30, 500), [0, 0.01]), 6.0),
    "open plate": lambda: equations.conductor(equations.plate(*[np.linspace(0, 2, 19)] * 2), 6.0),
    "two bodies": lambda: equations.conductor(equations.two_spheres(4, 1000.0), 2.0),
    "graded mesh": lambda: equations.conductor(graded(equations.plate), 1.0),
    "graded panels": graded_panels,
    "covariance": lambda: equations.covariance(1500, 1e-6),
    "short covariance": lambda: equations.covariance(1500, 1e-8, length=0.01),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_equations_need_no_help(device, name):
    equation = HARD[name]()
    a = equation.dense()
    b = equation.b + 1e-3 * np.abs(equation.b).max() * (a @ np.ones(equation.n)) / np.abs(a).max()
    for operator in (equation.formula(), Asked(a, equation.points).operator):
        assert residual(a, solve(operator, b, device, 1e-6), b) <= 1e-6


def test_repeated_points(device, sphere, operator_of):
    equation, a = sphere
    third = np.arange(N // 3)
    coupled = np.kron(a[np.ix_(third, third)], [[0, 1, 0.1], [1, 0, 0], [0.2, 0, 1]])
    for points in (np.repeat(equation.points[third], 3, axis=0), np.zeros(N)):
        x = solve(operator_of(coupled, points), equation.b, device)
        assert residual(coupled, x, equation.b) <= 1e-8


@pytest.mark.parametrize("sides", ["rows", "columns", "both", "ramp", "huge", "tiny"])
def test_the_scale_of_rows_and_columns_changes_little(device, sphere, operator_of, sides):
    warnings.filterwarnings("ignore", ".*ill-conditioned: rcond is about")
    equation, a = sphere
    wild, ones = 10 ** np.random.default_rng(2).uniform(-9, 9, (2, N)), np.ones(N)
    rows, columns = {
        "rows": (wild[0], ones),
        "columns": (ones, wild[1]),
        "both": wild,
        "ramp": (ones, np.geomspace(1e-12, 1e12, N)),
        "huge": (1e150 * ones, 1e100 * ones),
        "tiny": (1e-150 * ones, 1e-100 * ones),
    }[sides]
    scaled = rows[:, None] * a * columns
    with tw.factor(
        operator_of(a, equation.points), tolerance=1e-8, method="compressed", device=device
    ) as plain:
        usual = plain.nbytes
    with tw.factor(
        operator_of(scaled, equation.points), tolerance=1e-8, method="compressed", device=device
    ) as f:
        x = f.solve(rows * equation.b)
        assert tw.last_report().refinement_steps <= 4
        assert f.nbytes <= 1.5 * usual
    top = rows.max()
    assert residual(scaled / top, x, rows / top * equation.b) <= 1e-8
    assert residual(a, columns * x, equation.b) <= 1e-6


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("assume_a", ["symmetric", "hermitian"])
def test_only_one_triangle_is_read(device, operator_of, assume_a, lower):
    points = np.random.default_rng(3).permutation(spiral(N))
    a = single_layer(points, np.full(N, 0.12), 2.0).dense()
    if assume_a == "hermitian":
        phase = np.exp(3j * points[:, 0])
        a = phase[:, None] * a.real * phase.conj()
    unread = np.triu(np.ones((N, N), bool), 1)
    given = np.where(unread if lower else unread.T, np.nan, a)
    if assume_a == "hermitian":
        given[np.diag_indices(N)] += 1j
    b = random((N, 2), a.dtype)
    with tw.factor(
        operator_of(given, points),
        assume_a=assume_a,
        lower=lower,
        tolerance=1e-9,
        method="compressed",
        device=device,
    ) as f:
        for trans, matrix in {"N": a, "T": a.T, "C": a.conj().T}.items():
            assert residual(matrix, f.solve(b, trans), b) <= 1e-9
            assert tw.last_report().refinement_steps <= 4


def test_the_same_input_gives_the_same_bits(device, sphere):
    equation, _ = sphere
    first, *others = (solve(equation.formula(), equation.b, device) for _ in range(3))
    assert all(np.array_equal(first, other) for other in others)


def test_a_formula_may_count_on_long_sums_and_broadcast_arrays(device):
    x, weights = np.linspace(0, 1, N), np.linspace(0, 2, 40)
    text = "q = range(40); where(index(0) == index(1), sum(w[q]*u, q), 0) + 1/(1 + 50*abs(u - v))"
    a = np.diag(weights.sum() * (1 + x)) + 1 / (1 + 50 * abs(x[:, None] - x))
    names = {"w": weights, "u": 1 + x[:, None], "v": 1 + x}
    for assume_a in ("general", "symmetric"):
        found = solve(tw.Operator(text, (N, N), names=names), x, device, assume_a=assume_a)
        assert residual(a, found, x) <= 1e-8


def test_many_columns_of_any_size_and_none(device, sphere):
    equation, a = sphere
    b = random((N, 40), complex) * np.geomspace(1e-140, 1e140, 40)
    b[:, 7] = 0
    x = solve(equation.formula(), b, device)
    assert not x[:, 7].any()
    assert residual(a, np.delete(x, 7, 1), np.delete(b, 7, 1)) <= 1e-8
    assert solve(equation.formula(), b[:, :0], device).shape == (N, 0)


def test_a_function_is_asked_for_each_entry_once(device, sphere):
    equation, a = sphere
    asked = Asked(a, equation.points)
    x = solve(asked.operator, equation.b, device)
    assert "bounded" in tw.last_report().reason
    assert residual(a, x, equation.b) <= tw.last_report().residual <= 1e-8
    assert (asked.counts == 1).all()


def test_a_function_is_asked_again_if_the_bound_fails(device, sphere):
    equation, a = sphere
    asked = Asked(a, equation.points)
    with tw.factor(asked.operator, tolerance=1e-3, method="compressed", device=device) as f:
        x = f.solve(equation.b, tolerance=1e-12)
    assert "asked for again" in tw.last_report().reason
    assert residual(a, x, equation.b) <= 1e-12
    assert asked.counts.min() > 1


@pytest.mark.parametrize("trans", ["N", "T", "C"])
def test_sampling_leaves_most_entries_unasked(device, trans):
    turn = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    equation = single_layer(
        np.c_[np.cos(turn), np.sin(turn), 0 * turn], 0.002 + 0.001 * np.sin(turn), 9.0
    )
    a = equation.dense()
    asked = Asked(a, equation.points)
    with tw.factor(
        asked.operator, tolerance=1e-5, check="sampled", method="compressed", device=device
    ) as f:
        x = f.solve(equation.b, trans)
    report = tw.last_report()
    assert "sampled rows" in report.reason
    assert report.residual <= 1e-5
    assert (
        report.residual / 3
        <= residual({"N": a, "T": a.T, "C": a.conj().T}[trans], x, equation.b)
        <= 3 * report.residual
    )
    assert asked.counts.mean() < 0.4


def test_a_formula_may_be_sampled(device, sphere):
    equation, a = sphere
    x = solve(equation.formula(), equation.b, device, 1e-5, check="sampled")
    assert "sampled" in tw.last_report().reason
    assert residual(a, x, equation.b) <= 3e-5


@pytest.mark.parametrize("tolerance", [1e-3, 1e-9])
def test_without_checks_the_factors_are_made_for_the_tolerance(
    device, sphere, operator_of, tolerance
):
    equation, a = sphere
    x = solve(operator_of(a, equation.points), equation.b, device, tolerance, check="none")
    assert tw.last_report().refinement_steps == 0
    assert np.isnan(tw.last_report().residual)
    assert residual(a, x, equation.b) <= tolerance


def test_factors_that_outgrow_the_limit_go_to_the_host(device):
    equation = acoustic_sphere(3000)
    with tw.Context(memory_limit=12 << 20) as context:
        f = tw.factor(equation.formula(), tolerance=1e-8, method="compressed", device=device)
        assert ("in host memory" in tw.last_report().reason) == (device != "cpu")
        assert context.memory_in_use <= 12 << 20
        x = f.solve(equation.b)
    assert residual(equation.dense(), x, equation.b) <= 1e-8
