"""Norms and ranks against NumPy's, which are worked out near 1 and in double precision."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import towline as tw
from matrices import assert_alike, matrices, noise, on_host, tolerance, wide
from problems import random

VECTOR_ORDERS = [2, 1, np.inf, -np.inf, 0, 3, 0.25, -1, -2.5]
MATRIX_ORDERS = ["fro", "nuc", 1, 2, np.inf, -1, -2, -np.inf]


def assert_close(ours, theirs, dtype, units=20):
    np.testing.assert_allclose(on_host(ours), theirs, rtol=units * np.finfo(dtype).eps, atol=0)


@pytest.mark.parametrize("order", VECTOR_ORDERS)
def test_a_vector_norm_takes_any_axes_of_any_layout(order, dtype, device):
    x = random((5, 19, 2, 6), dtype)[::-1, 1:, :, ::2].transpose(1, 0, 3, 2)
    x[3, 1] = 0
    for axis in (None, 0, -1, (1, 3), (2, 0, 1), ()):
        ours = tw.vector_norm(x, axis=axis, ord=order, device=device)
        with np.errstate(divide="ignore"):
            assert_alike(ours, np.linalg.vector_norm(x, axis=axis, ord=order))
            assert_close(ours, np.linalg.vector_norm(wide(x), axis=axis, ord=order), dtype, 50)
    assert tw.last_report().device == device


@pytest.mark.parametrize("shape", [(4097,), (300001,), (9000, 5), (5, 9000), (700, 600)])
def test_long_lines_lose_no_entry_and_count_none_twice(shape, dtype, device):
    x = np.random.default_rng(0).integers(1, 4, shape).astype(dtype)
    for axis in (None, 0, -1):
        assert_close(tw.vector_norm(x, axis=axis, ord=1, device=device), x.real.sum(axis), dtype, 0)
        theirs = np.linalg.vector_norm(wide(x), axis=axis)
        assert_close(tw.vector_norm(x, axis=axis, device=device), theirs, dtype, 4)


@pytest.mark.parametrize("order", VECTOR_ORDERS[:4] + VECTOR_ORDERS[5:])
def test_a_vector_norm_leaves_the_range_only_with_its_value(order, dtype, device):
    x = np.random.default_rng(0).integers(1, 8, (2, 20)).astype(dtype)
    x *= 1 + 1j if x.dtype.kind == "c" else 1
    limits = np.finfo(dtype)
    for unit in (2.0 ** (limits.maxexp - 23), float(limits.tiny) * 32):
        ours = tw.vector_norm(x * unit, axis=1, ord=order, device=device)
        assert_close(ours / unit, np.linalg.norm(wide(x), order, axis=1), dtype, 50)


def test_the_ends_of_the_range_themselves(dtype, device):
    limits = np.finfo(dtype)
    for size in (limits.max / 8, limits.smallest_subnormal):
        assert_close(tw.norm(np.array([3, -4], dtype) * size, device=device), 5 * size, dtype, 2)
    assert tw.norm(np.full(2, limits.max, dtype), device=device) == np.inf
    far_apart = np.array([limits.max / 1e8, limits.tiny], dtype)
    assert_close(
        tw.norm(far_apart, -2, device=device), np.linalg.norm(far_apart, -np.inf), dtype, 2
    )


@pytest.mark.parametrize("order", VECTOR_ORDERS)
def test_special_values_are_numpys(order, device):
    x = np.array([[1, np.nan, 2], [1, -np.inf, 2], [0, 0, 0], [np.inf, 0, np.nan], [np.inf] * 3])
    with np.errstate(all="ignore"):
        theirs = np.linalg.norm(x, order, axis=1)
    assert_close(tw.norm(x, order, axis=1, device=device), theirs, x.dtype)


@settings(max_examples=60)
@given(matrices(), st.sampled_from(MATRIX_ORDERS))
def test_a_matrix_norm_is_numpys(device, drawn, order):
    a, _ = drawn
    m, n = a.shape[-2:]
    if {-1: n, -2: min(m, n), -np.inf: m}.get(order) == 0:
        with pytest.raises(ValueError, match="has no smallest"):
            tw.matrix_norm(a, ord=order, device=device)
        return
    unit = np.abs(wide(a)).max(initial=0) or 1.0
    ours = tw.matrix_norm(a, ord=order, device=device)
    assert (ours.shape, ours.dtype) == (a.shape[:-2], a.real.dtype)
    theirs = np.linalg.matrix_norm(wide(a) / unit, ord=order) if m * n else np.zeros(ours.shape)
    bound = tolerance(a) * np.linalg.matrix_norm(wide(a) / unit)
    assert (np.abs(ours / unit - theirs) <= bound).all()


def test_norm_chooses_as_numpy_does(device):
    x = np.arange(1, 25).reshape(2, 3, 4)
    cases = [(x, None, None), (x[0], "f", None), (x[0], 2, None), (x[0, 0], 1, None)]
    cases += [(x, 1, axes) for axes in itertools.permutations(range(-1, 2), 2)]
    cases += [(x, None, 1), (x, "nuc", (2, 0)), (x > 9, 0, np.int8(0)), (3 - 4j, None, None)]
    cases += [(x[:0], None, None), (x[:0], 1, 0), (x[:0], 1, 1)]
    cases += [(x.reshape(1, 2, 1, 3, 1, 2, 1, 2, 1), *each) for each in [(3, 3), (-1, (3, 1))]]
    for (array, order, axis), keepdims in itertools.product(cases, (False, True)):
        ours = tw.norm(array, order, axis, keepdims, device=device)
        theirs = np.linalg.norm(array, order, axis, keepdims)
        assert_alike(ours, theirs[()])
        assert_close(ours, theirs, float)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tw.norm(np.ones(3), "fro"), ValueError, "for vectors"),
        (lambda: tw.norm(np.ones(3), np.nan), ValueError, "NaN"),
        (lambda: tw.norm(np.ones((3, 3)), 3), ValueError, "for matrices"),
        (lambda: tw.norm(np.ones((3, 3, 3)), 2), ValueError, "one axis or two"),
        (lambda: tw.norm(np.ones((3, 3)), axis=(0, -2)), ValueError, "twice"),
        (lambda: tw.norm(np.ones(3), axis=1), np.exceptions.AxisError, "out of bounds"),
        (lambda: tw.norm(np.ones(0), -np.inf), ValueError, "no smallest"),
        (lambda: tw.norm(np.ones(3, np.float16)), TypeError, "float16"),
        (lambda: tw.matrix_norm(np.ones(3)), ValueError, "out of bounds"),
        (lambda: tw.matrix_norm([[1, np.inf]], ord=2), tw.LinAlgError, "row 0, column 1"),
        (lambda: tw.matrix_rank([[1, np.nan]]), tw.LinAlgError, "row 0, column 1"),
        (lambda: tw.matrix_rank([[1]], 1, rtol=1), ValueError, "not both"),
        (lambda: tw.matrix_rank([[1]], np.nan), ValueError, "NaN"),
        (lambda: tw.matrix_rank([[1, 2]], hermitian=True), tw.LinAlgError, "square"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


@settings(max_examples=60)
@given(matrices())
def test_ranks_and_singular_values_are_found_at_any_scale(device, drawn):
    a, rank = drawn
    found = tw.matrix_rank(a, device=device)
    assert (found.shape, found.dtype) == (a.shape[:-2], np.int64)
    assert (found == rank).all()
    assert np.array_equal(tw.svdvals(a, device=device), tw.svd(a, False, False, device=device))


def test_a_rank_takes_a_limit_for_each_matrix(dtype, device):
    q = np.linalg.qr(noise(np.random.default_rng(0), (4, 4), dtype))[0]
    a = ((q * [8, -4, 2, 0]) @ q.conj().T).astype(dtype)
    limits = np.array([-1, 1, 3, 5, 9])
    assert tw.matrix_rank(a, limits, device=device).tolist() == [4, 3, 2, 1, 0]
    assert tw.matrix_rank(a, rtol=limits / 8, device=device).tolist() == [4, 3, 2, 1, 0]
    unit = float(np.finfo(dtype).tiny)
    assert tw.matrix_rank(a * unit, limits * unit, device=device).tolist() == [4, 3, 2, 1, 0]
    a[np.triu_indices(4, 1)] = np.nan
    assert tw.matrix_rank(a, 3, hermitian=True, device=device) == 2
    assert tw.matrix_rank([a, a / 2], 3, hermitian=True, device=device).tolist() == [2, 1]
    assert [tw.matrix_rank(x, device=device) for x in (0, 2j, [0, 0], [0, 1], [])] == [
        0,
        1,
        0,
        1,
        0,
    ]


def test_single_precision_gives_no_rounding_for_a_small_singular_value(device):
    a = np.array([[1, 1], [1, 1 + 2.0**-23]], np.float32)
    for stack in (a, np.stack([a, a])):
        np.testing.assert_allclose(
            tw.matrix_norm(stack, ord=-2, device=device), 2.0**-24, rtol=1e-6
        )
        assert (tw.matrix_rank(stack, 0.9 * 2.0**-24, device=device) == 2).all()
        assert (tw.matrix_rank(stack, 1.1 * 2.0**-24, device=device) == 1).all()


@pytest.mark.gpu
@pytest.mark.parametrize("order", VECTOR_ORDERS)
def test_a_gpus_formulas_give_the_cpus_norms(order, dtype):
    x = random((3, 3000, 19), dtype)
    limits = np.finfo(dtype)
    x[0] *= limits.max / 2**20
    x[1] *= limits.tiny * 2**20
    x[2, :4, 18] = [np.nan, np.inf, 0, limits.max / 2]
    x[2, 4] = 0
    ours, theirs = (tw.norm(x, order, 2, device=device) for device in ("cuda", "cpu"))
    assert_close(ours, theirs, dtype, 50)


@pytest.mark.gpu
def test_device_arrays_give_device_arrays(dtype):
    a = random((3, 70, 90), dtype)
    there = tw.to_device(a)
    for call in (
        lambda m, x: m.norm(x),
        lambda m, x: m.norm(x[:, ::2].T, 1, (1, 0), True),
        lambda m, x: m.vector_norm(x, axis=(0, 2), ord=np.inf),
        lambda m, x: m.matrix_norm(x, ord="nuc"),
        lambda m, x: m.matrix_rank(x),
        lambda m, x: m.svdvals(x),
    ):
        ours = call(tw, there)
        assert isinstance(ours, tw.DeviceArray)
        assert_close(ours, call(np.linalg, a), dtype, 2000)
