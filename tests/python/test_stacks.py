"""Stacks of systems."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import towline as tw
from problems import B, M, N, X, assert_near, random, wide

OK, ILL, INACCURATE, NOT_FINITE, SINGULAR, OVERFLOW = 0, 1, 2, -4, -5, -6
# One order for each route: fused or abreast, in one block, blocked, and one matrix at a time.
ROUTES = pytest.mark.parametrize("n", [5, 45, 77, 513])


def matrices(stack, n, dtype="float64", seed=0):
    """Well conditioned, and each needs its own pivots in every column."""
    a = random((*stack, n, n), dtype, seed)
    rows = np.argsort(random((*stack, n), seed=seed + 1))
    return a + (rows[..., None] == np.arange(n)) * a.dtype.type(3 * np.sqrt(n))


def assert_all_solved(a, b, x):
    eps = np.finfo(x.dtype).eps
    a, b, x = wide(a), wide(b), wide(x)
    residual = np.abs(b - a @ x).sum(axis=-2)
    size = np.abs(a).sum(axis=-2).max(axis=-1, keepdims=True) * np.abs(x).sum(axis=-2)
    assert np.all(residual <= 30 * np.sqrt(a.shape[-1]) * eps * size)


def codes_for(*shape):
    return np.full(shape, 99, np.int32)


@pytest.mark.parametrize("order", ["rows", "columns"])
@pytest.mark.parametrize("fewest_sides", [1, 5])  # from 5 on, a GPU takes other kernels
def test_every_order_from_1_to_130(device, dtype, order, fewest_sides):
    for n in range(1, 131):
        count = 67 if n <= 32 else 3
        a = random((count, n, n), dtype, n)
        b = random((count, n, fewest_sides + n % 7 % 4), dtype, 1)
        if order == "columns":
            a, b = (np.ascontiguousarray(each.mT).mT for each in (a, b))
        status = codes_for(count)
        x = tw.solve(a, b, status=status, device=device)
        assert tw.last_report().method == "batched lu"
        assert_all_solved(a, b, x)
        # Single precision may find a random matrix ill-conditioned.
        assert set(status) <= ({OK} if np.finfo(dtype).bits == 64 else {OK, ILL}), n


@pytest.mark.parametrize("n", [255, 257, 512, 513])
def test_larger_orders_agree_with_numpy(device, dtype, n):
    a, b = matrices((3,), n, dtype), random((3, n, 2), dtype, 5)
    x = tw.solve(a, b, device=device)
    assert_all_solved(a, b, x)
    np.testing.assert_allclose(x, np.linalg.solve(a, b), atol=100 * np.finfo(dtype).eps)


@settings(max_examples=40)
@given(
    stacks=mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3),
    n=st.sampled_from([0, 1, 3, 34]),
    sides=st.sampled_from([None, 0, 1, 3]),
    kept=st.booleans(),
)
def test_leading_axes_broadcast_as_in_numpy(device, stacks, n, sides, kept):
    a = matrices(stacks.input_shapes[0], n)
    b = random((n,) if sides is None else (*stacks.input_shapes[1], n, sides), seed=3)
    expected = np.linalg.solve(a, b)
    x = tw.factor(a, device=device).solve(b) if kept else tw.solve(a, b, device=device)
    assert x.shape == expected.shape
    np.testing.assert_allclose(x, expected, atol=1e-12)


@ROUTES
def test_any_layout_is_read_and_written_in_place(device, n):
    a, b = matrices((2, 3), n), random((2, 3, n, 2), seed=3)
    expected = np.linalg.solve(a, b)

    def unaligned(array):
        shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
        shifted[...] = array
        return shifted

    def gapped(array):
        return np.repeat(array[::-1], 2, axis=-1)[::-1, ..., ::2]

    for layout in (np.asfortranarray, gapped, unaligned):
        x = layout(b)
        assert tw.solve(layout(a), x, out=x, device=device) is x
        np.testing.assert_allclose(x, expected, atol=1e-12)


@ROUTES
def test_an_output_that_overlaps_the_inputs_is_written_last(device, n):
    a, b = matrices((4,), n), random((4, n, 1), seed=3)
    expected = np.linalg.solve(a, b)
    parent = np.concatenate([a, b], axis=-1)
    for out in (parent[::-1, :, n:], parent[::-1, :, :1]):
        parent[...] = np.concatenate([a, b], axis=-1)
        tw.solve(parent[..., :n], parent[..., n:], out=out, device=device)
        np.testing.assert_allclose(out, expected, atol=1e-12)


def test_one_bad_system_does_not_end_the_stack(device, dtype):
    status = codes_for(3)
    a = np.array([M, 0 * M, M], dtype)
    x = tw.solve(a, B.astype(dtype), status=status, device=device)
    assert list(status) == [OK, SINGULAR, OK]
    assert_near(x[::2], [X, X])
    assert np.isnan(x[1]).all()


@ROUTES
def test_each_system_gets_its_own_code(device, dtype, n):
    limits = np.finfo(dtype)
    a, b = matrices((8,), n, dtype), random((8, n, 2), dtype, 3)
    a[1, :, 2] = 0
    a[2, n - 1, 1] = np.nan
    b[3, 2, 1] = np.inf
    a[4, :, 3] *= limits.eps / 1000
    a[5] *= limits.tiny**0.75
    b[5] *= limits.max**0.75
    b[6] *= limits.tiny
    status = codes_for(8)
    x = tw.solve(a, b, status=status, device=device)
    assert list(status) == [OK, SINGULAR, NOT_FINITE, NOT_FINITE, ILL, OVERFLOW, INACCURATE, OK]
    assert np.isnan(x[status < 0]).all()
    assert_all_solved(a[::7], b[::7], x[::7])


@pytest.mark.parametrize("n", [24, 60, 70])
def test_pivot_growth_warns(device, n):
    a = np.eye(n) - np.tril(np.full((n, n), 0.999), -1)
    a[:, -1] = 1
    with pytest.warns(tw.AccuracyWarning, match="system 1: pivot growth"):
        tw.solve([np.eye(n), a], random((n,)), device=device)


def test_a_nearly_singular_system_fails_or_warns(device):
    with pytest.raises((tw.LinAlgError, tw.AccuracyWarning), match="system 1"):
        tw.solve([np.eye(3), N], [1, 2, 3], device=device)


@ROUTES
def test_without_status_the_error_names_the_first_and_the_rest_are_solved(device, n):
    a, b = matrices((2, 3), n), random((2, 3, n, 1), seed=3)
    a[1, 2, 3, 4] = np.inf
    a[1, 0, :, 2] = 0
    x = np.zeros_like(b)
    with pytest.raises(tw.LinAlgError, match=r"system \(1, 0\): a is singular.* column 2 "):
        tw.solve(a, b, out=x, device=device)
    assert_all_solved(a[0], b[0], x[0])
    with pytest.raises(ValueError, match=r"system 1: a holds a NaN .* row 3, column 4"):
        tw.solve(a[1, 1:], b[1, 1:], device=device)


def test_with_no_checks_only_a_zero_pivot_is_reported(device):
    status = codes_for(3)
    tw.solve([M * np.nan, 0 * M, M * [1, 1e-30]], B, status=status, check="none", device=device)
    assert list(status) == [OK, SINGULAR, OK]


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_systems_near_the_ends_of_the_range_are_solved(device, scale):
    for n in (5, 45, 77):
        a, b = matrices((3,), n, "complex128"), random((3, n, 1), "complex128", 3)
        assert_all_solved(a, b, tw.solve(a * scale, b * scale, device=device))


def test_counts_pass_the_limits_of_a_launch(device):
    assert_near(tw.solve(np.tile(M, (65537, 1, 1)), B, device=device), np.tile(X, (65537, 1)))
    for n in (2, 40):
        a, b = matrices((2,), n), random((2, n, 1025), seed=3)
        assert_all_solved(a, b, tw.solve(a, b, device=device))


@ROUTES
def test_one_matrix_for_many_sides_is_factored_once(device, n):
    a, b = matrices((), n), random((20, n, 2), seed=3)
    b[7, 1, 1] = np.nan
    status = codes_for(20)
    x = tw.solve(np.broadcast_to(a, (20, n, n)), b, status=status, device=device)
    assert tw.last_report().method == "lu"
    assert np.array_equal(status, NOT_FINITE * (np.arange(20) == 7))
    assert np.isnan(x[7]).all()
    assert_all_solved(a, b[status == OK], x[status == OK])
    assert np.isnan(tw.solve(0 * a, b, status=status, device=device)).all()
    assert set(status) == {SINGULAR}


def test_a_single_system_takes_a_status_too(device):
    status = codes_for()
    assert np.isnan(tw.solve(0 * M, B, status=status, device=device)).all()
    assert status == SINGULAR
    assert_near(tw.solve(M, B, status=status, device=device), X)
    assert status == OK


@pytest.mark.parametrize("precision", ["full", "mixed"])
def test_a_stack_is_kept_factored(device, dtype, precision):
    a, b = matrices((2, 2), 40, dtype), random((3, 2, 2, 40, 2), dtype, 3)
    with tw.factor(a, precision=precision, device=device) as lu:
        for trans, op in [("N", a), ("T", a.mT), ("C", a.mT.conj())]:
            assert_all_solved(op, b, lu.solve(b, trans))
            assert_all_solved(op, b[0], lu.solve(b[0], trans))
        ratio = lu.rcond() * np.linalg.cond(wide(a), 1).real
        assert np.all((ratio > 0.99) & (ratio < 3))
        for ours, theirs in zip(lu.slogdet(), np.linalg.slogdet(wide(a)), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=200 * np.finfo(dtype).eps)


def test_a_factorization_keeps_its_failures(device):
    a, status = np.array([M, 0 * M, M * np.nan]), codes_for(3)
    with pytest.raises(tw.LinAlgError, match="system 1"):
        tw.factor(a, device=device)
    lu = tw.factor(a, status=status, device=device)
    assert list(status) == [OK, SINGULAR, NOT_FINITE]
    for scale in (1, 1j):
        status[...] = 99
        x = lu.solve(scale * B, status=status)
        assert list(status) == [OK, SINGULAR, NOT_FINITE]
        assert_near(x[0], scale * X)
        assert np.isnan(x[1:]).all()
    with pytest.raises(tw.LinAlgError, match="system 1"):
        lu.solve(B)
    np.testing.assert_allclose(lu.slogdet(), [[1, 0, np.nan], [np.log(8), -np.inf, np.nan]])
    np.testing.assert_array_equal(lu.rcond()[1:], [0, np.nan])


@pytest.mark.parametrize(
    ("b", "status", "error", "message"),
    [
        (np.ones((2, 2, 1)), None, ValueError, "do not broadcast"),
        (np.ones((3, 5, 1)), None, ValueError, "5 rows"),
        (B, np.zeros(2, np.int32), ValueError, "status is a vector of 2"),
        (B, np.zeros(3), TypeError, "int32"),
        (B, np.broadcast_to(np.int32(0), 3), ValueError, "status is read-only"),
    ],
)
def test_a_bad_argument_is_refused(b, status, error, message):
    with pytest.raises(error, match=message):
        tw.solve([M, M, M], b, status=status)


def test_progress_rises_and_can_cancel(device):
    a, b = matrices((2000,), 16), random((16,))
    fractions = []
    tw.solve(a, b, device=device, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    with pytest.raises(ZeroDivisionError):
        tw.solve(a, b, device=device, progress=lambda fraction: 1 / fraction)


@pytest.mark.gpu
@ROUTES
def test_device_arrays_stay_on_the_gpu(n):
    a, b = matrices((3,), n), random((n, 2), seed=3)
    a[1] = 0
    status = tw.to_device(codes_for(3))
    x = tw.solve(tw.to_device(a), tw.to_device(b), status=status)
    assert list(status.numpy()) == [OK, SINGULAR, OK]
    assert_all_solved(a[::2], b, x.numpy()[::2])


@pytest.mark.gpu
@pytest.mark.parametrize("sides", [1, 5])
def test_more_systems_than_a_grids_second_dimension_holds(sides):
    a = np.tile(matrices((7,), 33, "float32"), (9400, 1, 1))
    x = tw.solve(tw.to_device(a), tw.to_device(a[:, :, :sides])).numpy()
    np.testing.assert_allclose(x - np.eye(33, sides), 0, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "count"), [(8, 100_001), (40, 4001), (513, 25)])
def test_a_stack_larger_than_the_memory_streams_through_a_list_of_gpus(n, count):
    a, b = matrices((count,), n), random((count, n, 1), seed=3)
    with tw.Context(device="cuda:0,cuda:0", memory_limit=a.nbytes // 2):
        x = tw.solve(a, b)
        assert "shared among cuda:0,cuda:0" in tw.last_report().reason
    assert_all_solved(a, b, x)
