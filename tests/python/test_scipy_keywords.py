"""SciPy's keywords of solve, inv, det and eigh, and its cho_factor and cho_solve."""

import inspect

import numpy as np
import pytest
import scipy.linalg

import towline as tw
from matrices import adjoint, assert_alike, on_host, wide
from problems import B, M, X, assert_near, assert_solves, random

BANDS = {
    "diagonal": (0, 0),
    "tridiagonal": (-1, 1),
    "upper triangular": (0, 999),
    "lower triangular": (-999, 0),
    "banded": (-999, 999),
}


def with_zeros(structure, shape, dtype):
    """A well-conditioned matrix, and the same with NaN for the entries that must not be read."""
    n = shape[-1]
    low, high = BANDS[structure]
    offsets = np.arange(n) - np.arange(n)[:, None]
    a = random(shape, dtype) / (8 if structure == "tridiagonal" else n)
    # A tridiagonal matrix of these blocks needs an interchange in every other column.
    rows = np.minimum(np.arange(n) ^ 1, n - 1) if low < 0 < high else np.arange(n)
    a[..., rows, np.arange(n)] += 2
    read = (low <= offsets) & (offsets <= high)
    return np.where(read, a, 0), np.where(read, a, np.nan)


def definite(shape, dtype, seed=0):
    a = random(shape, dtype, seed)
    return a @ adjoint(a) / shape[-1] + np.eye(shape[-1], dtype=dtype)


def spoilt(a, lower):
    """With NaN in the triangle that is not read."""
    read = np.tri(a.shape[-1], dtype=bool)
    return np.where(read if lower else read.T, a, np.nan)


def assert_solves_each(a, b, x):
    for index in np.ndindex(a.shape[:-2]):
        assert_solves(a[index], b[index], x[index])


@pytest.mark.parametrize("name", ["solve", "inv", "det", "cho_factor", "cho_solve", "eigh"])
def test_scipys_arguments_have_their_places(name):
    ours = inspect.signature(getattr(tw, name)).parameters
    theirs = inspect.signature(getattr(scipy.linalg, name)).parameters
    assert set(theirs) - {"turbo", "eigvals", "sym_pos"} <= set(ours)
    placed = [k for k, each in theirs.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert name == "eigh" or list(ours)[: len(placed)] == placed


@pytest.mark.parametrize("structure", BANDS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (75, 75), (3, 6, 6), (2, 70, 70), (0, 0)])
def test_only_the_entries_of_a_structure_are_read(structure, shape, dtype, device):
    a, given = with_zeros(structure, shape, dtype) if shape[-1] else [np.ones(shape, dtype)] * 2
    b = random((*shape[:-1], 3), dtype)
    assert_solves_each(a, b, tw.solve(given, b, assume_a=structure, device=device))
    x = tw.solve(given, b, assume_a=structure, transposed=True, device=device)
    assert_solves_each(a.swapaxes(-1, -2), b, x)
    inverse = tw.inv(given, assume_a=structure, device=device)
    assert_solves_each(a, np.broadcast_to(np.eye(shape[-1]), shape), inverse)


@pytest.mark.parametrize("structure", list(BANDS)[:4])
def test_a_structure_is_solved_at_both_ends_of_the_range(structure, dtype, device):
    limits = np.finfo(dtype)
    for shape in [(9, 9), (2, 9, 9)]:
        given = np.round(with_zeros(structure, shape, dtype)[1] * 64)
        a = np.nan_to_num(given)
        x = np.round(random((*shape[:-1], 1), dtype) * 4)
        for unit in (limits.max / 2048, limits.smallest_subnormal):
            with np.errstate(invalid="ignore"):
                scaled = given * unit
            ours = tw.solve(scaled, a @ x * unit, assume_a=structure, device=device)
            assert np.abs(ours - x).max() < 200 * limits.eps


@pytest.mark.parametrize("structure", list(BANDS)[:4])
@pytest.mark.parametrize("stack", [(), (2,)])
def test_a_structure_gets_the_verdicts_of_any_matrix(structure, stack, dtype, device):
    a, b = with_zeros(structure, (*stack, 7, 7), dtype)[1], np.ones(7, dtype)
    keywords = {"assume_a": structure, "device": device}
    a[..., :, 6] *= np.finfo(dtype).eps ** 2
    with pytest.warns(tw.AccuracyWarning, match="ill-conditioned"):
        tw.solve(a, b, **keywords)
    a[..., 0, 0] = 0
    a[..., 1, 0] *= structure != "tridiagonal"
    with pytest.raises(tw.LinAlgError, match="the pivot in column 0 is zero"):
        tw.solve(a, b, **keywords)
    with pytest.raises(tw.LinAlgError, match="singular"):
        tw.inv(a, **keywords)
    a[..., 4, 4] = np.inf
    with pytest.raises(ValueError, match="row 4, column 4"):
        tw.solve(a, b, **keywords)


@pytest.mark.parametrize("structure", list(BANDS)[:4])
def test_a_structures_condition_is_estimated(structure, dtype, device):
    a = with_zeros(structure, (30, 30), dtype)[0] * np.logspace(0, 3, 30).astype(dtype)
    tw.solve(a, np.ones(30, dtype), assume_a=structure, device=device)
    assert 0.99 <= tw.last_report().rcond * np.linalg.cond(wide(a), 1).real < 3


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("structure", ["sym", "her", "pos"])
def test_a_triangle_serves_the_transpose_and_the_inverse(structure, lower, dtype, device):
    a, b = definite((8, 8), dtype), random((8,), dtype)
    if structure == "sym":
        a = np.triu(a) + np.triu(a, 1).T
    x = tw.solve(spoilt(a, lower), b, lower, False, True, True, structure, True, device=device)
    assert_solves(a.T, b, x)
    inverse = tw.inv(spoilt(a, lower), assume_a=structure, lower=lower, device=device)
    assert_solves(a, np.eye(8), inverse)


def test_without_check_finite_a_nan_passes_and_warnings_stay(device):
    b = np.stack([B, [np.nan, 1]], 1)
    x = tw.solve(M, b, overwrite_a=True, check_finite=False, assume_a=None, device=device)
    assert_near(x[:, 0], X)
    assert np.isnan(x[0, 1])
    assert np.isnan(tw.inv(b, check_finite=False, device=device)).any()
    assert np.isnan(tw.cho_solve((M, False), b, check_finite=False, device=device)[:, 1]).all()
    assert np.isnan(tw.det(b, device=device))
    for call in (tw.inv, lambda a, **keywords: tw.solve(a, B, **keywords)):
        with pytest.warns(tw.AccuracyWarning):
            call(np.diag([1, 1e-20]), check_finite=False, device=device)
    for call in (tw.det, tw.cho_factor):
        with pytest.raises(ValueError, match=r"NaN or an infinity at \(0, 1\)"):
            call(b, check_finite=True, device=device)
    assert tw.det(np.diag([1e308, 1e308, 0]), False, True, device=device) == 0


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (70, 70), (3, 6, 6)])
def test_a_cholesky_pair_solves(shape, lower, dtype, device):
    a, b = definite(shape, dtype), random((*shape[:-1], 2), dtype)
    c, flag = tw.cho_factor(a, lower, device=device)
    assert flag is lower
    assert np.array_equal(c, tw.cholesky(a, upper=not lower, device=device))
    # As in LAPACK, any triangle will do, such as a QR factor with signs on its diagonal.
    signs = (1j if a.dtype.kind == "c" else -1) ** np.arange(shape[-1])
    signed = (c * (signs if lower else signs[:, None])).astype(dtype)
    for factor in (spoilt(c, lower), np.asfortranarray(spoilt(signed, lower))):
        for check_finite in (True, False):
            x = tw.cho_solve((factor, lower), b, False, check_finite, device=device)
            assert_alike(x, b)
            assert_solves_each(a, b, x)
    first = (0,) * (len(shape) - 2)
    assert_solves(a[first], b[first], scipy.linalg.cho_solve((c[first], flag), b[first]))


def test_a_cholesky_pair_has_the_range_and_the_verdicts_of_a_solve(dtype, device):
    limits = np.finfo(dtype)
    a, b = definite((2, 9, 9), dtype), random((2, 9, 1), dtype)
    for part in (0, slice(None)):
        c = tw.cho_factor(a[part], device=device)[0]
        # The matrices that these stand for are out of range themselves.
        for unit in (2.0 ** (limits.maxexp // 2 + 4), 2.0 ** (limits.minexp // 2 - 4)):
            x = tw.cho_solve((c * unit, False), b[part] * unit, device=device)
            assert_solves_each(a[part], b[part], x * unit)
        c[..., 8] *= limits.eps
        with pytest.warns(tw.AccuracyWarning, match="ill-conditioned"):
            tw.cho_solve((c, False), b[part], device=device)
        c[..., 3, 3] = 0
        with pytest.raises(tw.LinAlgError, match="column 3"):
            tw.cho_solve((c, False), b[part], check_finite=False, device=device)
        c[..., 1, 2] = np.nan
        with pytest.raises(ValueError, match="row 1, column 2"):
            tw.cho_solve((c, False), b[part], device=device)
    with pytest.raises(tw.LinAlgError, match="not positive definite"):
        tw.cho_factor(-a, device=device)


@pytest.mark.parametrize("shape", [(9, 9), (5, 9, 9), (4, 40, 40)])
def test_a_subset_by_index_is_part_of_the_whole(shape, dtype, device):
    a = definite(shape, dtype)
    a[..., 0, 0] *= -1
    bound = 200 * np.finfo(dtype).eps
    w, v = tw.eigh(spoilt(a, False), lower=False, subset_by_index=[2, 5], device=device)
    assert (w.dtype, v.shape) == (a.real.dtype, (*shape[:-1], 4))
    assert np.abs(w - np.linalg.eigvalsh(wide(a))[..., 2:6]).max() < bound
    assert np.abs(a @ v - v * w[..., None, :]).max() < bound
    assert np.abs(adjoint(v) @ v - np.eye(4)).max() < bound
    alone = tw.eigh(a, eigvals_only=True, subset_by_index=(2, 5), driver="evr", device=device)
    assert np.abs(alone - w).max() < bound


def test_a_subset_by_value_is_open_below_and_closed_above(dtype, device):
    for unit in (1.0, float(np.finfo(dtype).max) / 8, float(np.finfo(dtype).tiny)):
        unit = 2.0 ** np.floor(np.log2(unit))
        a = (np.diag([3, 1, 4, 2]) * unit).astype(dtype)
        for low, high, wanted in [(1, 3, [2, 3]), (-np.inf, 1.5, [1]), (4, np.inf, [])]:
            w, v = tw.eigh(a, subset_by_value=[low * unit, high * unit], device=device)
            assert (w / unit).tolist() == wanted
            assert np.array_equal(a @ v, v * w)
    a = np.array([np.diag([1, 2, 3]), np.diag([2, 3, 4])], dtype)
    assert tw.eigvalsh(a, subset_by_value=[1.5, 3.5], device=device).tolist() == [[2, 3]] * 2
    with pytest.raises(ValueError, match="from 1 to 2 eigenvalues"):
        tw.eigvalsh(a, subset_by_value=[0, 2.5], device=device)


@pytest.mark.parametrize("problem", [1, 2, 3])
def test_each_type_of_problem_is_scipys(problem, dtype, device):
    a, b = definite((8, 8), dtype) - 2 * np.eye(8, dtype=dtype), definite((8, 8), dtype, 1)
    theirs, vectors = scipy.linalg.eigh(wide(a), wide(b), type=problem, subset_by_index=[1, 4])
    bound, far = 500 * np.finfo(dtype).eps, 4.0 ** (np.finfo(dtype).maxexp // 3)
    for of_a, of_b in [(1.0, 1.0), (far, far if problem == 1 else 1 / far)]:
        w, v = tw.eigh(a * of_a, b * of_b, type=problem, subset_by_index=[1, 4], device=device)
        assert np.abs(w - theirs).max() < bound
        v = v * of_b ** (-0.5 if problem == 3 else 0.5)
        assert np.abs(v * (vectors[0] / v[0]) - vectors).max() < 20 * bound
        np.testing.assert_allclose(*(np.linalg.norm(x, axis=0) for x in (v, vectors)), 20 * bound)


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"subset_by_index": [1, 2]}, ValueError, r"within \[0, 1\]"),
        ({"subset_by_value": [2, 1]}, ValueError, "must ascend"),
        ({"subset_by_index": [0, 0], "subset_by_value": [0, 1]}, ValueError, "not both"),
        ({"b": np.eye(2), "type": 4}, ValueError, "type"),
        ({"driver": "gvd"}, ValueError, "driver"),
        ({"UPLO": "U", "lower": True}, ValueError, "UPLO"),
        ({"UPLO": np.eye(2), "b": np.eye(2)}, TypeError, "twice"),
    ],
)
def test_eigh_refuses_bad_keywords(keywords, error, words):
    with pytest.raises(error, match=words):
        tw.eigh(M, **keywords)


def test_an_operator_refuses_what_only_arrays_take():
    z = tw.Operator("1.0*(index(0) == index(1))", (2, 2))
    for keywords in ({"assume_a": "diagonal"}, {"transposed": True}):
        with pytest.raises(NotImplementedError):
            tw.solve(z, B, **keywords)


@pytest.mark.gpu
def test_device_arrays_give_device_arrays(dtype):
    a, b = definite((80, 80), dtype), random((80, 2), dtype)
    for call in (
        lambda m, x: m.cho_solve(m.cho_factor(x), b),
        lambda m, x: m.cho_solve(m.cho_factor(x, True), b, check_finite=False),
        lambda m, x: m.solve(x, b, assume_a="tridiagonal"),
        lambda m, x: m.solve(x, b, assume_a="lower triangular"),
        lambda m, x: m.inv(x, assume_a="diagonal")[5:6, 5],  # SciPy leaves the other entries in
        lambda m, x: m.det(x[:5, :5], check_finite=True),
        lambda m, x: m.eigvalsh(x, subset_by_value=[-1, 9]),
        lambda m, x: abs(m.eigh(x, subset_by_index=[79, 79])[1]),
    ):
        ours, theirs = call(tw, tw.to_device(a)), call(scipy.linalg, wide(a))
        assert isinstance(ours, tw.DeviceArray)
        assert np.abs(on_host(ours) - theirs).max() < 2000 * np.finfo(dtype).eps
