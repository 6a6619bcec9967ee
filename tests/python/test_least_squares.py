"""lstsq, pinv and cond, for every shape and rank, against NumPy."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import towline as tw
from matrices import adjoint, assert_alike, assert_near, matrices, noise, size, tolerance, wide

NORMS = [None, 1, 2, np.inf, -1, -2, -np.inf, "fro", "nuc"]
CLEAR = 1e-3  # a cutoff between the drawn singular values and rounding errors


@given(matrices(stacks=st.just(())), st.none() | st.integers(0, 4), st.sampled_from([None, CLEAR]))
def test_lstsq_gives_the_shortest_best_solution(device, drawn, columns, rcond):
    a, rank = drawn
    m, n = a.shape
    assume(rcond or rank == min(m, n) or max(m, n) > 30)
    shape = (m,) if columns is None else (m, columns)
    b = noise(np.random.default_rng(m), shape, a.dtype).astype(a.dtype)
    x, residuals, found, s = result = tw.lstsq(a, b, rcond, device=device)
    reference = np.linalg.lstsq(a, b, CLEAR)
    assert_alike(result, reference)
    assert found == rank
    reach = np.abs(b).max(initial=0) / size(a) if rank else 0
    assert np.abs(x - reference[0]).max(initial=0) <= 10 * tolerance(a) * reach
    assert np.abs(residuals - reference[1]).max(initial=0) <= tolerance(a) * (abs(b) ** 2).sum()
    assert np.abs(s - reference[3]).max(initial=0) <= tolerance(a) * s.max(initial=0)

    alone = tw.lstsq(a, b, rcond, singular_values=False, device=device)
    assert np.array_equal(alone[0], x)
    assert alone[2:] == (rank, None)


@given(matrices(scaled=False), st.sampled_from([(), (2,), (1, 2)]))
def test_lstsq_takes_stacks_and_gives_every_residual(device, drawn, columns):
    a, rank = drawn
    assume(a.ndim > 2)
    shape = (*columns[:-1], a.shape[-2], *columns[-1:])
    b = noise(np.random.default_rng(0), shape, a.dtype).astype(a.dtype)
    x, residuals, found, _ = tw.lstsq(a, b, CLEAR, device=device)
    if not columns:
        b, x = b[:, None], x[..., None]
    assert_near(x, np.linalg.pinv(wide(a), CLEAR) @ b, a, 10 * size(b))
    assert found.shape == a.shape[:-2]
    assert (found == rank).all()
    squares = (abs(b - wide(a) @ x) ** 2).sum(axis=-2)
    assert_near(residuals[..., None], squares[..., None], a, (abs(b) ** 2).sum())


@pytest.mark.parametrize("shape", [(400, 300), (300, 400), (3000, 40)])
@pytest.mark.parametrize("smallest", [1e-2, 1e-9, 1e-15])
def test_lstsq_finds_one_small_singular_value(device, shape, smallest):
    rng, k = np.random.default_rng(0), min(shape)
    left, right = (np.linalg.qr(rng.standard_normal((length, k)))[0] for length in shape)
    a = left * np.r_[np.ones(k - 1), smallest] @ right.T
    b = a @ rng.standard_normal(shape[1])
    x, _, rank, _ = tw.lstsq(a, b, singular_values=False, device=device)
    assert rank == np.linalg.lstsq(a, b)[2] == (k if smallest > 1e-12 else k - 1)
    assert np.abs(a @ x - b).max() <= tolerance(a)
    assert np.linalg.norm(x) <= 1.001 * np.linalg.norm(np.linalg.lstsq(a, b)[0])
    if smallest != 1e-9:
        assert tw.last_report().method == ("qr" if rank == k else "svd")


def test_lstsq_refuses_what_numpy_does(device):
    with pytest.raises(np.linalg.LinAlgError, match="b has shape"):
        tw.lstsq(np.eye(3), np.ones(2), device=device)
    with pytest.raises(np.linalg.LinAlgError, match="row 0, column 1"):
        tw.lstsq([[1, np.inf]], [1], device=device)
    with pytest.raises(ValueError, match="cutoff is nan"):
        tw.lstsq(np.eye(2), np.ones(2), np.nan, device=device)
    x = tw.lstsq(np.eye(3, 2) + 1, [[1, np.nan], [2, 0], [3, 0]], -1, device=device)[0]
    assert np.isfinite(x[:, 0]).all()
    assert np.isnan(x[:, 1]).all()


@given(matrices())
def test_pinv_meets_penroses_conditions(device, drawn):
    a, _ = drawn
    x = tw.pinv(a, CLEAR, device=device)
    reference = np.linalg.pinv(a, CLEAR)
    assert_alike(x, reference)
    assert_near(x, reference, a, 10 * size(reference))
    left, right = wide(x) @ a, wide(a) @ x
    assert_near(right @ a, a, a, 10 * size(a))
    assert_near(left @ x, x, a, 10 * size(x))
    assert_near(left, adjoint(left), a, 10)
    assert_near(right, adjoint(right), a, 10)


@pytest.mark.parametrize("n", [2, 5, 26, 40, 300])
def test_pinvs_default_cutoff_drops_exact_zeros(device, dtype, n):
    rng = np.random.default_rng(n)
    a = (rng.integers(-3, 4, (n, n // 2)) @ rng.integers(-3, 4, (n // 2, n))).astype(dtype)
    reference = np.linalg.pinv(wide(a), 1e-10)
    assert_near(tw.pinv(a, device=device), reference, a, 100 * size(reference))


def test_pinv_takes_numpys_cutoffs(device):
    a = np.diag([1, 1e-3, 1e-14])
    for keywords in ({}, {"rcond": 1e-2}, {"rtol": 1e-4}, {"rtol": None}, {"hermitian": True}):
        assert np.allclose(tw.pinv(a, **keywords, device=device), np.linalg.pinv(a, **keywords))
    cutoffs = [1e-2, 1e-4]
    assert np.allclose(tw.pinv([a, a], cutoffs, device=device), np.linalg.pinv([a, a], cutoffs))
    with pytest.raises(ValueError, match="not both"):
        tw.pinv(a, 1e-2, rtol=1e-2)


@given(st.data(), st.sampled_from(NORMS))
def test_cond_agrees_with_numpy(device, data, p):
    a, rank = data.draw(matrices(square=p not in (None, 2, -2)))
    if 0 in a.shape[-2:]:
        with pytest.raises(np.linalg.LinAlgError, match="empty"):
            tw.cond(a, p, device=device)
        return
    result = tw.cond(a, p, device=device)
    if rank == min(a.shape[-2:]):
        unscaled = (wide(a) / size(a)[..., None, None]).astype(a.dtype)
        reference = np.linalg.cond(unscaled, p)
        assert_alike(result, reference)
        assert np.allclose(result, reference, rtol=tolerance(a), atol=0)
    elif p in (None, 1, 2, np.inf, "fro", "nuc"):
        assert (result > 1 / tolerance(a)).all()


@pytest.mark.parametrize("p", NORMS)
def test_cond_of_special_matrices_is_numpys(device, p):
    for a in (np.zeros((2, 2)), np.diag([1.0, 0])):
        # NumPy raises for the nuclear norm of an inverse that does not exist.
        assert tw.cond(a, p, device=device) == (np.inf if p == "nuc" else np.linalg.cond(a, p))
    if p not in (None, 2, -2, "nuc"):
        assert np.isnan(tw.cond([[1, np.nan], [0, 1]], p, device=device))
        with pytest.raises(np.linalg.LinAlgError, match="square"):
            tw.cond(np.ones((2, 3)), p, device=device)
    with pytest.raises(ValueError, match="p must be"):
        tw.cond(np.eye(2), 3)


@pytest.mark.parametrize("m", [10_000, 300_000])
def test_a_tall_fit_in_single_precision_keeps_its_rank(device, m):
    t = np.linspace(0, 1000, m, dtype=np.float32)
    a, b = np.stack([np.ones_like(t), t], axis=1), 5 + 2 * t
    x, _, rank, _ = tw.lstsq(a, b, device=device)
    assert rank == 2
    assert np.allclose(x, [5, 2], rtol=1e-2)
    assert np.allclose(wide(tw.pinv(a, device=device)) @ b, [5, 2], rtol=1e-2)
    assert tw.lstsq(a[:, [0, 1, 1]], b, device=device)[2] == 2


@pytest.mark.parametrize(("dtype", "huge"), [("f8", 1e300), ("f4", 1e36)])
def test_lstsq_takes_a_huge_a_with_a_huge_b(device, dtype, huge):
    a, b = np.diag([huge, huge / 1e4]).astype(dtype), np.full(2, huge, dtype)
    assert np.allclose(tw.lstsq(a, b, device=device)[0], [1, 1e4])


@pytest.mark.parametrize("rcond", [-1, 0, 1, 2])
def test_an_rcond_outside_the_unit_interval_stands_for_epsilon(device, rcond):
    a, b = np.diag([1, 1e-3, 1e-17]), np.ones(3)
    assert np.allclose(tw.lstsq(a, b, rcond, device=device)[0], np.linalg.lstsq(a, b, rcond)[0])
