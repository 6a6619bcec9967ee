"""A matrix gets the same verdict in a stack as alone.

TOWLINE_TEST_STACKED=100000 tries that many matrices of each type, in the place of 2000.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest
import scipy.linalg
from numpy.typing import NDArray

import towline as tw
from problems import random

Array = NDArray[Any]

OK, ILL, NOT_FINITE = 0, 1, -4
ORDERS = range(2, 101)
EACH = -(-int(os.getenv("TOWLINE_TEST_STACKED", "2000")) // len(ORDERS))
SHARES = pytest.mark.parametrize(
    "orders", [ORDERS[k::3] for k in range(3)]
)  # for several processes
# An order and a number of right-hand sides for each kernel, and each kind of last corner.
ROUTES = pytest.mark.parametrize(
    ("n", "sides"), [(3, 1), (12, 3), (30, 1), (45, 1), (45, 4), (45, 5), (77, 2), (130, 1)]
)


def codes(a: Array, b: Array, device: str) -> Array:
    status = np.full(a.shape[:-2], 99, np.int32)
    tw.solve(a, b, status=status, device=device)
    return status


def codes_alone(a: Array, b: Array) -> Array:
    """On the CPU, which settles a stack's doubts. At a threshold, a GPU may round the other way."""
    return np.array([codes(*system, "cpu") for system in zip(a, b, strict=True)])


def is_at_threshold(a: Array) -> bool:
    """A factor of 2 is within the rounding of factors so ill-conditioned, and of their estimate."""
    with warnings.catch_warnings(action="ignore"):
        excess = np.finfo(a.dtype).eps / tw.factor(a, device="cpu").rcond()
    return bool(0.5 < excess < 2)


def assert_as_alone(a: Array, b: Array, device: str, found: Array | None = None) -> Array:
    alone = codes_alone(a, b)
    found = codes(a, b, device) if found is None else found
    # In single precision a GPU judges the condition itself.
    settles = device != "cpu" and a.real.dtype == np.float32
    for k in np.flatnonzero(found != alone):
        assert settles and {found[k], alone[k]} == {OK, ILL} and is_at_threshold(a[k]), k
    return alone


def integers(rng: np.random.Generator, most: int, shape: tuple[int, ...], dtype: str) -> Array:
    parts = rng.integers(-most, most + 1, (2, *shape), np.int8).astype(dtype)
    return parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]


def singular(rng: np.random.Generator, n: int, dtype: str) -> Array:
    """Every entry is an integer that single precision holds exactly."""
    most = rng.choice([1, 3, 9, 100])
    a = integers(rng, most, (n, n), dtype)
    k, other = rng.choice(n, 2, replace=False)
    match rng.integers(6):
        case 0:  # a combination of all other rows
            a[k] = 0
            a[k] = integers(rng, 3, (n,), dtype) @ a
        case 1:  # of a few
            a[k] = 0
            a[k] = integers(rng, 2, (2,), dtype) @ a[rng.integers(n, size=2)]
        case 2:  # null vectors on both sides that are orthogonal to many vectors of signs
            a[k] = a[other]
            a[:, k] = 0
            a[:, k] = a @ rng.choice([-1, 1], n)
        case 3:
            rank = max(n - rng.integers(1, 3), 1)
            a = a[:, :rank] @ integers(rng, 3, (rank, n), dtype)
        case 4:  # a graph's Laplacian
            a = -abs(a.real) * (rng.random((n, n)) < 4 / n) - np.eye(n, k=1)
            a = a + a.T
            a -= np.diag(a.sum(axis=0))
        case _:  # an early row that depends on those before it
            a[k] = integers(rng, 1, (k,), dtype) @ a[:k]
    return (a.T if rng.integers(2) else a).astype(dtype)


def with_conditions(conditions: Array, n: int, dtype: str) -> Array:
    """In the 2-norm. One singular value is small, or one is large, or they are evenly spread."""
    rng = np.random.default_rng(n)
    count = len(conditions)
    wide = np.result_type(dtype, np.float64)
    u, v = np.linalg.qr(random((2, n, n), wide, n)).Q
    shapes = np.array([np.arange(n) == n - 1, np.arange(n) > 0, np.linspace(0, 1, n)])
    values = conditions[:, None] ** -shapes[rng.integers(3, size=count)]
    return ((u * rng.permuted(values, axis=1)[:, None]) @ v).astype(dtype)


def in_stacks(
    make: Callable[[int], Array], orders: range, dtype: str
) -> Iterator[tuple[Array, Array]]:
    """Each order is tried by rows and by columns, with few right-hand sides and with more."""
    for n in orders:
        for part, a in enumerate(np.array_split(make(n), 4)):
            b = random((len(a), n, (1, 1, 4, 5)[part]), dtype, n)
            yield (np.ascontiguousarray(a.mT).mT if (part + n) % 2 else a), b


def hidden(n: int, dtype: str, above: Array | float = 1.0) -> Array:
    """Every pivot is 1, but the inverse has entries of up to (1 + above)^(n - 2)."""
    return (np.eye(n) - np.multiply.outer(above, np.triu(np.ones((n, n)), 1))).astype(dtype)


@SHARES
def test_no_singular_integer_matrix_passes(device: str, dtype: str, orders: range) -> None:
    rng = np.random.default_rng(0)

    def make(n: int) -> Array:
        return np.array([singular(rng, n, dtype) for _ in range(EACH)])

    for a, b in in_stacks(make, orders, dtype):
        assert OK not in codes(a, b, device), b.shape


def test_no_singular_integer_matrix_is_inverted(device: str, dtype: str) -> None:
    rng = np.random.default_rng(1)
    for n in np.repeat(ORDERS, -(-EACH // 50)):
        with pytest.raises((tw.AccuracyWarning, tw.LinAlgError), match="system 1"):
            tw.inv(np.array([np.eye(n, dtype=dtype), singular(rng, n, dtype)]), device=device)


@SHARES
def test_no_matrix_of_moderate_condition_draws_a_warning(
    device: str, dtype: str, orders: range
) -> None:
    rng = np.random.default_rng(0)

    def make(n: int) -> Array:
        most = 0.0099 / (n * float(np.finfo(dtype).eps))
        return with_conditions(most ** (1 - rng.random(EACH) ** 3), n, dtype)

    for a, b in in_stacks(make, orders, dtype):
        assert set(codes(a, b, device)) == {OK}, b.shape


@pytest.mark.parametrize("operation", ["solve", "inv"])
@pytest.mark.parametrize("case", ["singular", "hidden"])
def test_two_copies_warn_as_one_does(device: str, dtype: str, operation: str, case: str) -> None:
    small = np.array([[4, 6, -8], [3, 4, 1], [7, 10, -7]], dtype)
    a = small if case == "singular" else hidden(60, dtype)

    def finding(a: Array) -> type[BaseException]:
        b = [np.ones(a.shape[-1], dtype)] if operation == "solve" else []
        with pytest.raises((tw.AccuracyWarning, tw.LinAlgError)) as raised:
            getattr(tw, operation)(a, *b, device=device)
        return raised.type

    assert finding(np.array([a, a])) is finding(a)


@ROUTES
def test_conditions_on_both_sides_of_the_threshold(
    device: str, dtype: str, n: int, sides: int
) -> None:
    conditions = np.geomspace(1e-4, 30, 24) / np.finfo(dtype).eps
    # With rows and columns of random signs, no fixed probe lines up with the growth.
    signs = np.sign(random((2, 24, n)))
    upper = hidden(n, dtype, conditions ** (1 / n) - 1) * signs[0, ..., None] * signs[1, :, None]
    a = np.concatenate([with_conditions(conditions, n, dtype), upper, upper.mT]).astype(dtype)
    alone = assert_as_alone(a, random((len(a), n, sides), dtype), device)
    assert 0 < np.count_nonzero(alone) < len(a)


@ROUTES
def test_sizes_across_the_whole_range(device: str, dtype: str, n: int, sides: int) -> None:
    limits = np.finfo(dtype)
    low, high = limits.minexp, limits.maxexp
    scales = 2.0 ** np.array([low - 12, low, low + 30, low + 40, 0, high - 40, high - 30, high - 1])
    of_a, of_b = (each.ravel() for each in np.meshgrid(scales, scales))
    a = (random((len(of_a), n, n), dtype) * of_a[:, None, None]).astype(dtype)
    b = random((len(of_b), n, sides), dtype, 1)
    b[..., -1] *= of_b[:, None]
    alone = assert_as_alone(a, b, device)
    assert 0 < np.count_nonzero(alone) < len(a)
    assert NOT_FINITE not in alone


@pytest.mark.parametrize("n", [20, 60, 200])
def test_growth_on_both_sides_of_the_threshold(device: str, dtype: str, n: int) -> None:
    a = hidden(n, dtype, np.geomspace(1e-3, 0.99, 24)).mT.copy()
    a[..., -1] = 1
    # Here no entry grows, but the first step adds one to every row.
    arrow = np.eye(n, dtype=dtype)
    arrow[0], arrow[1:, 0], arrow[0, 0] = 1, 0.9 / n, -1 / n
    a = np.concatenate([a, [arrow]])
    alone = assert_as_alone(a, random((len(a), n, 1), dtype), device)
    assert 0 < np.count_nonzero(alone) < len(a)


@pytest.mark.parametrize("n", [24, 32, 64, 90])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_multipliers_above_1_count_as_growth(device: str, dtype: str, n: int) -> None:
    a = np.tile(10 * np.eye(n, dtype=dtype), (24, 1, 1))
    a[:, 0, 0], a[:, 0, 1] = 1 + 1j, 1000
    a[:, 1:, 0] = np.linspace(0.1, 1.99, 24)[:, None]
    a[:, 1, 0] = 0
    alone = assert_as_alone(a, random((len(a), n, 1), dtype), device)
    assert alone[0] == OK
    assert alone[-1] != OK or n < 32


@ROUTES
def test_a_doubted_system_is_solved_in_place(device: str, dtype: str, n: int, sides: int) -> None:
    conditions = np.geomspace(1e-5, 10, 12) / np.finfo(dtype).eps
    a, b = with_conditions(conditions, n, dtype), random((12, n, sides), dtype)
    b[1, :, -1] *= np.finfo(dtype).tiny * 2**6
    status = np.zeros(12, np.int32)
    x = b.copy() if device == "cpu" else tw.to_device(b)
    tw.solve(a, x, out=x, status=status, device=device)
    assert_as_alone(a, b, device, status)
    a, b, x = (each[status >= 0] for each in (a, b, x if device == "cpu" else x.numpy()))
    a, b, x = (each.astype(complex) for each in (a, b, x))
    size = abs(a).sum(axis=1).max(axis=1, keepdims=True) * abs(x).sum(axis=1)
    assert np.all(abs(b - a @ x).sum(axis=1) <= 30 * np.sqrt(n) * np.finfo(dtype).eps * size)


@ROUTES
@pytest.mark.parametrize("check", ["full", "none"])
def test_the_ends_of_the_range_are_left_to_the_single_solver(
    device: str, dtype: str, n: int, sides: int, check: str
) -> None:
    limits = np.finfo(dtype)
    a = np.tile(np.eye(n, dtype=dtype), (8, 1, 1))
    a[:, :2, :2] = [[2, 1], [1, 3]]
    a[1::2] = a[1::2, ::-1, ::-1]  # which a last corner meets
    a[:2] *= 2.0 ** (limits.maxexp - 2)
    a[2:4] *= limits.tiny / 4
    a[4, :, 0] *= limits.tiny / 4
    a[5, :, -2] *= limits.tiny / 4
    a[6, 0, -1] = a[7, -1, 0] = np.nan
    b = np.nan_to_num(a[..., :1] / 2 + a[..., 1:2] / 4).repeat(sides, axis=-1)

    def outcome(a: Array, b: Array, device: str) -> tuple[Array, Array]:
        status = np.zeros(a.shape[:-2], np.int32)
        return tw.solve(a, b, status=status, check=check, device=device), status

    alone = zip(*(outcome(*system, "cpu") for system in zip(a, b, strict=True)), strict=True)
    for together, expected in zip(outcome(a, b, device), alone, strict=True):
        np.testing.assert_array_equal(together, expected)


@pytest.mark.gpu
@pytest.mark.parametrize("every", [2, 20_000])  # the doubted go to the host together, or one by one
def test_doubted_systems_that_lie_on_a_gpu(dtype: str, every: int) -> None:
    a, b = random((40_000, 5, 5), dtype) + 6 * np.eye(5, dtype=dtype), random((40_000, 5, 2), dtype)
    a[1::every, :, 2] *= np.finfo(dtype).eps / 1000
    status = np.zeros(len(a), np.int32)
    x = tw.solve(tw.to_device(a), tw.to_device(b), status=status).numpy()
    np.testing.assert_array_equal(status, np.arange(len(a)) % every == 1)
    np.testing.assert_allclose(a @ x, b, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [2, 3, 4, 7, 13, 30, 45])
def test_no_singular_integer_matrix_passes_through_its_factors(
    device: str, dtype: str, n: int
) -> None:
    rng = np.random.default_rng(n)
    a = np.array([singular(rng, n, dtype) for _ in range(2 * EACH)])
    status = np.zeros(len(a), np.int32)
    kept = tw.factor(a, status=status, device=device)
    assert status.all()
    kept.solve(a, status=status)
    assert status.all()
    identity = np.eye(n, dtype=dtype)
    with warnings.catch_warnings(action="ignore"):
        pairs = [scipy.linalg.lu_factor(each) for each in a]
    for each, (lu, pivots) in zip(a, pairs, strict=True):
        beside = np.array([identity, lu]), np.array([np.arange(n), pivots])
        for pair in (lu, pivots), beside:
            with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
                tw.lu_solve(pair, identity[0], device=device)
        with pytest.raises((tw.LinAlgError, tw.AccuracyWarning)):
            tw.inv([identity, each], device=device)
