"""Symmetric and Hermitian solves in mixed precision, which do half the work where they can."""

import numpy as np
import pytest

import accuracy
import towline as tw
from poses import POSE
from problems import assert_solves, random
from structured import only_half, structured

kinds = pytest.mark.parametrize(
    ("assume_a", "dtype"), [("sym", "float64"), ("sym", "complex128"), ("her", "complex128")]
)
N = 301


def indefinite(n, assume_a, dtype):
    """With no diagonal to lean on."""
    a = random((n, n), dtype)
    return a + (a.T if assume_a == "sym" else a.T.conj())


def method_for(a, assume_a, device, precision="mixed"):
    b = random((len(a), 3), a.dtype, seed=5)
    methods = set()
    for lower in (False, True):
        options = {"assume_a": assume_a, "lower": lower, "precision": precision, "device": device}
        assert_solves(a, b, tw.solve(only_half(a, lower), b, **options))
        methods.add(tw.last_report().method)
    (method,) = methods
    return method


@kinds
@pytest.mark.parametrize("n", [1, 2, 33, N])
def test_an_indefinite_matrix_takes_half_the_work(device, assume_a, dtype, n):
    assert method_for(indefinite(n, assume_a, dtype), assume_a, device) == "mixed ldl"


@kinds
def test_a_saddle_point_takes_half_the_work(device, assume_a, dtype):
    a = indefinite(N, assume_a, dtype) + 6 * np.sqrt(N) * np.eye(N)
    a[200:, 200:] = 0
    assert method_for(a, assume_a, device) == "mixed ldl"


@kinds
def test_a_singular_leading_block_takes_half_the_work(device, assume_a, dtype):
    a = indefinite(N, assume_a, dtype)
    a[63, :64] = a[:64, 63] = 0
    assert method_for(a, assume_a, device) == "mixed ldl"


@kinds
def test_zeros_all_along_the_diagonal_go_to_lu(device, assume_a, dtype):
    a = indefinite(300, assume_a, dtype)
    a[:150, :150] = a[150:, 150:] = 0
    assert method_for(a, assume_a, device) == "mixed lu"
    assert "factored as a general matrix" in tw.last_report().reason


@kinds
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_magnitude_does_not_matter(device, assume_a, dtype, scale):
    a = scale * structured(assume_a, (), N, dtype)
    assert method_for(a, assume_a, device) == "mixed ldl"


@kinds
@pytest.mark.parametrize("exponent", [0, 3, 8, 70])
def test_graded_unknowns_are_as_accurate_as_with_lapack(device, assume_a, dtype, exponent):
    scales = np.random.default_rng(1).permutation(np.logspace(-exponent, exponent, N))
    a = indefinite(N, assume_a, dtype) * np.outer(scales, scales)
    accuracy.assert_as_accurate_as_lapack(
        a, device, may_warn=exponent > 0, column_scales=scales, assume_a=assume_a
    )


@kinds
@pytest.mark.parametrize("exponent", [2, 5, 8, 15])
def test_condition_numbers_up_to_1e15(device, assume_a, dtype, exponent):
    q = np.linalg.qr(random((N, N), dtype))[0]
    a = q * np.logspace(0, -exponent, N) * (-1) ** np.arange(N)
    a = a @ (q.T if assume_a == "sym" else q.T.conj())
    a += a.T if assume_a == "sym" else a.T.conj()
    accuracy.assert_as_accurate_as_lapack(a, device, may_warn=exponent > 12, assume_a=assume_a)


@kinds
def test_a_singular_system_with_a_consistent_b_fails_or_warns(device, assume_a, dtype):
    a = indefinite(N, assume_a, dtype)
    a[100] = a[1] + a[-1]
    a[:, 100] = a[:, 1] + a[:, -1]
    with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
        tw.solve(a, a.sum(axis=1), assume_a=assume_a, precision="mixed", device=device)


@kinds
def test_an_entry_that_is_not_finite_is_named(device, assume_a, dtype):
    a = indefinite(N, assume_a, dtype)
    a[7, 250] = np.inf
    with pytest.raises(ValueError, match="row 7, column 250"):
        tw.solve(a, np.ones(N, dtype), assume_a=assume_a, precision="mixed", device=device)


@kinds
def test_the_same_input_gives_the_same_bits(device, assume_a, dtype):
    n = 100 if device == "cpu" else 3301
    a, b = structured(assume_a, (), n, dtype), random((n,), dtype)
    options = {"assume_a": assume_a, "precision": "mixed", "device": device}
    assert len({tw.solve(a, b, **options).tobytes() for _ in range(100)}) == 1
    assert tw.last_report().method == "mixed ldl"


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["complex128", "complex64"])
def test_auto_does_half_the_work_at_size(dtype):
    a = structured("sym", (), 4133, dtype)
    # Only Hopper refines three columns of this order in single precision.
    plain = dtype == "complex64" and POSE
    assert method_for(a, "sym", "cuda", "auto") == ("lu" if plain else "mixed ldl")
