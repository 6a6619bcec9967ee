"""qr, eigh, eig and svd, by residual and orthogonality, and against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import towline as tw
from matrices import (
    adjoint,
    assert_alike,
    assert_near,
    assert_orthonormal,
    matrices,
    noise,
    on_host,
    size,
    tolerance,
    wide,
)

ITERATIVE = [tw.eig, tw.eigvals, tw.eigh, tw.eigvalsh, tw.svd, tw.pinv, tw.cond]


def assert_same_values(values, reference, a):
    """They are no larger than the matrix's order times its largest entry."""
    assert_near(values[..., None], reference[..., None], a, size(reference[..., None]))


def hermitian(a):
    return a / 2 + adjoint(a) / 2


def only(a, half):
    """With NaN in the triangle that must not be read."""
    keep = np.tri(a.shape[-1], dtype=bool)
    return np.where(keep if half in "Ll" else keep.T, a, np.nan).astype(a.dtype)


@given(matrices(), st.sampled_from(["reduced", "complete"]))
def test_qr_gives_orthonormal_columns_and_a_triangle(device, drawn, mode):
    a, _ = drawn
    q, r = result = tw.qr(a, mode, device=device)
    method = tw.last_report().method
    assert_alike(result, np.linalg.qr(a, mode))
    assert_orthonormal(q)
    assert not np.tril(r, -1).any()
    assert_near(wide(q) @ r, a, a)
    alone, same = tw.qr(a, "r", device=device), r[..., : min(a.shape[-2:]), :]
    # Without q, a member may fit in the shared memory of a card that has little.
    if tw.last_report().method == method:
        assert np.array_equal(alone, same)
    else:
        unit = np.where(size(a) > 0, size(a), 1)[..., None, None]
        ours, theirs = (adjoint(each / unit) @ (each / unit) for each in (wide(alone), wide(a)))
        assert_near(ours, theirs, a, size(theirs))


@given(matrices(stacks=st.just(())))
def test_raw_qr_is_in_lapacks_layout(device, drawn):
    a, _ = drawn
    h, tau = result = tw.qr(a, "raw", device=device)
    assert_alike(result, np.linalg.qr(a, "raw"))
    product = np.triu(wide(h.T))
    for k in reversed(range(len(tau))):
        v = np.concatenate([np.zeros(k), [1], h[k, k + 1 :]])
        product -= tau[k] * np.outer(v, v.conj() @ product)
    assert_near(product, a, a)


@given(matrices(square=True), st.sampled_from("LUlu"))
def test_eigh_reads_one_triangle(device, drawn, half):
    a = hermitian(drawn[0])
    w, v = result = tw.eigh(only(a, half), half, device=device)
    reference = np.linalg.eigh(a)
    assert_alike(result, reference)
    assert_orthonormal(v)
    assert_near(wide(a) @ v, wide(v) * w[..., None, :], a)
    assert (np.diff(w) >= 0).all()
    assert_same_values(w, reference.eigenvalues, a)
    assert_same_values(tw.eigvalsh(only(a, half), half, device=device), reference.eigenvalues, a)


@given(matrices(square=True, scaled=False), st.sampled_from("LU"), st.sampled_from([1, 2**-51]))
def test_the_generalized_problem_agrees_with_scipy(device, drawn, half, scale):
    a = hermitian(drawn[0])
    n = a.shape[-1]
    root = noise(np.random.default_rng(n), (n, n), a.dtype)
    b = (hermitian(root @ adjoint(root) / max(n, 1) + np.eye(n)) * scale).astype(a.dtype)
    w, v = tw.eigh(only(a, half), half, b=only(b, half), device=device)
    assert_near(wide(a) @ v, wide(b) @ v * w[..., None, :], a, 10 * size(a) * size(v))
    assert_near(adjoint(wide(v)) @ b @ v, np.broadcast_to(np.eye(n), a.shape), a, 1)
    values = tw.eigvalsh(a, b=b, device=device)
    for index in np.ndindex(a.shape[:-2]):
        reference = scipy.linalg.eigh(wide(a[index]), wide(b), eigvals_only=True)
        assert_same_values(w[index], reference, a)
        assert_same_values(values[index], reference, a)


def test_an_indefinite_b_is_refused(device):
    with pytest.raises(np.linalg.LinAlgError, match="b is not positive definite"):
        tw.eigh(np.eye(2), b=np.diag([1, -1]), device=device)


@given(matrices(square=True))
def test_eig_gives_vectors_of_length_one(device, drawn):
    a, rank = drawn
    w, v = result = tw.eig(a, device=device)
    assert_near(wide(a) @ v, wide(v) * w[..., None, :], a)
    assert np.allclose(np.linalg.norm(v, axis=-2), 1, rtol=tolerance(a), atol=0)
    if rank < a.shape[-1]:
        return  # repeated zeros may be defective, and come out as real or as complex
    reference = np.linalg.eig(a)
    assert_alike(result, reference)
    for values in (w, tw.eigvals(a, device=device)):
        assert_alike(values, reference.eigenvalues)
        for index in np.ndindex(a.shape[:-2]):
            gaps = np.abs(wide(values[index])[:, None] - reference.eigenvalues[index])
            assert (gaps[linear_sum_assignment(gaps)] <= 100 * tolerance(a) * size(a[index])).all()


def test_eig_pairs_its_vectors_among_real_ones(device):
    turn = [[0, -1], [1, 0]]
    a = scipy.linalg.block_diag(turn, np.multiply(turn, 2), 3, 4, np.multiply(turn, 5), 6)
    w, v = tw.eig(a, device=device)
    assert np.allclose(np.sort_complex(w), [-5j, -2j, -1j, 1j, 2j, 5j, 3, 4, 6])
    assert np.allclose(v @ np.diag(w) @ np.linalg.inv(v), a)


@given(matrices(), st.booleans())
def test_svd_gives_orthonormal_factors(device, drawn, full):
    a, _ = drawn
    k = min(a.shape[-2:])
    u, s, vh = result = tw.svd(a, full, device=device)
    reference = np.linalg.svd(a, full)
    assert_alike(result, reference)
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    assert_near(wide(u[..., :k]) * s[..., None, :] @ vh[..., :k, :], a, a)
    assert (np.diff(s) <= 0).all()
    assert (s >= 0).all()
    assert_same_values(s, reference.S, a)
    assert_same_values(tw.svd(a, compute_uv=False, device=device), reference.S, a)


@given(matrices(square=True))
def test_a_hermitian_svd_reads_the_lower_triangle(device, drawn):
    a = hermitian(drawn[0])
    u, s, vh = tw.svd(only(a, "L"), hermitian=True, device=device)
    assert_near(wide(u) * s[..., None, :] @ vh, a, a)


@pytest.mark.parametrize("condition", [1e2, 1e6, 1e12, 1e20, np.inf])
def test_larger_decompositions_hold_at_any_condition(device, dtype, condition):
    n, rng = 300 if device == "cpu" else 700, np.random.default_rng(0)
    left, right = (np.linalg.qr(noise(rng, (n, n), dtype))[0] for _ in range(2))
    values = np.geomspace(1, 1 / condition, n) if condition < np.inf else np.arange(n) < n // 3
    a = (left * values @ right).astype(dtype)
    u, s, vh = tw.svd(a, device=device)
    assert_orthonormal(u)
    assert_orthonormal(vh)
    assert_near(wide(u) * s @ vh, a, a)
    assert np.abs(s - values).max() <= n * np.finfo(dtype).eps
    h = hermitian(a)
    w, v = tw.eigh(h, device=device)
    assert_orthonormal(v)
    assert_near(wide(h) @ v, v * w, h)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("function", ITERATIVE)
def test_a_value_that_is_not_finite_gives_an_error_with_its_place(device, dtype, function, bad):
    a = np.ones((40, 40), dtype)
    a[7, 2] = bad
    with pytest.raises(np.linalg.LinAlgError, match="NaN or an infinity at row 7, column 2"):
        function(a, device=device)


def test_the_place_is_the_callers_in_a_wide_matrix_an_upper_triangle_and_a_stack(device):
    a = np.ones((3, 5, 5))
    a[1, 2, 4] = np.nan
    with pytest.raises(ValueError, match="at row 2, column 4"):
        tw.svd(a[1, :3], device=device)
    with pytest.raises(ValueError, match=r"system 1: a holds .* at row 2, column 4"):
        tw.eigh(a, "U", device=device)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_qr_passes_on_a_value_that_is_not_finite(device, dtype, bad):
    a = np.ones((2, 40, 30), dtype) + np.eye(40, 30, dtype=dtype)
    a[1, 7, 2] = bad
    q, r = tw.qr(a, device=device)
    assert_near(q[0] @ r[0], a[0], a[0])
    assert not np.isfinite(r[1]).all()


@pytest.mark.parametrize("function", [*ITERATIVE, tw.qr])
def test_errors_and_conversions_are_numpys(device, function):
    with pytest.raises(np.linalg.LinAlgError):
        function([1, 2], device=device)
    with pytest.raises(TypeError):
        function(np.eye(2, dtype=np.float16), device=device)
    if "eig" in function.__name__:
        with pytest.raises(np.linalg.LinAlgError, match="square"):
            function(np.ones((2, 3)), device=device)
    reference = getattr(np.linalg, function.__name__)
    for a in ([[2, 1], [1, 4]], np.array([[2, 1], [1, 4]], ">f4")[::-1, ::-1]):
        assert_alike(function(a, device=device), reference(a))


def test_unknown_words_are_refused():
    with pytest.raises(ValueError, match="mode must be one of"):
        tw.qr(np.eye(2), "economic")
    with pytest.raises(ValueError, match="UPLO must be one of"):
        tw.eigh(np.eye(2), "X")
    with pytest.raises(ValueError, match="do not broadcast"):
        tw.eigh(np.ones((2, 1, 1)), b=np.ones((3, 1, 1)))


@pytest.mark.gpu
@pytest.mark.parametrize("where", ["cuda", "cpu", "auto"])
@pytest.mark.parametrize("stack", [(), (2, 3)])
@pytest.mark.parametrize(
    "function",
    [*ITERATIVE, tw.qr, lambda a, device: tw.lstsq(a, a, device=device)[::3]],
)
def test_device_arrays_give_device_arrays(function, stack, where):
    a = noise(np.random.default_rng(0), (*stack, 9, 9), "c16")
    result = function(tw.to_device(a), device=where)
    ran_on = tw.last_report().device
    one_at_a_time = stack and where == "auto" and function in (tw.eig, tw.eigvals)
    assert ran_on == ("cpu" if where == "cpu" or one_at_a_time else "cuda:0")
    expected = function(a, device=ran_on)
    if not isinstance(result, tuple):
        result, expected = (result,), (expected,)
    assert all(isinstance(each, tw.DeviceArray) for each in result)
    for ours, theirs in zip(on_host(result), expected, strict=True):
        assert np.array_equal(ours, theirs)


def test_small_problems_stay_on_the_cpu():
    for function in [*ITERATIVE, tw.qr]:
        function(np.eye(30))
        assert tw.last_report().device == "cpu"


def test_scaling_a_huge_matrix_keeps_its_small_entries(device):
    a = np.array([[1e120, 1e-200], [1e120, 2e-200]])
    assert np.allclose(np.abs(tw.qr(a, "r", device=device) / np.linalg.qr(a, "r")[0])[0], 1)


def test_results_pickle_under_public_names():
    for function in (tw.qr, tw.eig, tw.eigh, tw.svd, tw.slogdet):
        result = function(np.eye(2))
        stored = pickle.dumps(result)
        assert b"towline._" not in stored
        assert type(pickle.loads(stored)) is getattr(tw, type(result).__name__)
