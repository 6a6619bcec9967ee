"""matrix_power, multi_dot, tensorsolve and tensorinv against NumPy's."""

from functools import reduce
from itertools import pairwise

import numpy as np
import pytest

import towline as tw
from matrices import assert_alike, noise, on_host, wide
from problems import random, system


def assert_close(ours, theirs, units=200):
    ours = on_host(ours)
    assert np.shape(ours) == np.shape(theirs)
    bound = units * np.finfo(ours.dtype).eps * np.abs(theirs).max(initial=0)
    assert np.abs(ours - theirs).max(initial=0) <= bound


def near_unitary(shape, dtype):
    rng = np.random.default_rng(0)
    q = np.linalg.qr(noise(rng, shape, dtype))[0]
    return (q * rng.uniform(0.9, 1.1, shape[-1])).astype(dtype)


@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (70, 70), (3, 2, 4, 4), (2, 0, 0), (0, 3, 3)])
@pytest.mark.parametrize("order", "CF")
def test_a_power_is_numpys(shape, order, dtype, device):
    a = np.asarray(near_unitary(shape, dtype), order=order)
    for n in (0, 1, 2, 3, 6, 13, -1, -2, np.int8(-5)):
        ours = tw.matrix_power(a, n, device=device)
        assert_alike(ours, a)
        assert not np.shares_memory(ours, a)
        assert_close(ours, np.linalg.matrix_power(wide(a), n))


def test_a_power_may_come_near_either_end_of_the_range(dtype, device):
    a, unit = near_unitary((4, 4), dtype), 2.0 ** (np.finfo(dtype).maxexp // 5 - 1)
    for n in (5, -5):
        ours = tw.matrix_power(a * unit, n, device=device)
        assert_close(ours / unit**n, np.linalg.matrix_power(wide(a), n), 2000)


def test_integers_stay_exact_and_exponents_have_no_limit(device):
    fibonacci = np.array([[1, 1], [1, 0]])
    for kind, n in [
        (int, 0),
        (int, 1),
        (int, 90),
        (int, 200),
        (np.uint8, 20),
        (bool, 3),
        (int, -3),
    ]:
        a = fibonacci.astype(kind)
        ours, theirs = tw.matrix_power(a, n, device=device), np.linalg.matrix_power(a, n)
        assert_alike(ours, theirs)
        assert np.array_equal(ours, theirs)
    turn = np.array([[0.0, -1], [1, 0]])
    for n in (2**63 - 1, 2**70 + 1, -(2**63), -(2**63) + 1):
        expected = np.linalg.matrix_power(turn, n % 4)
        assert np.array_equal(tw.matrix_power(turn, n, device=device), expected)


def test_a_negative_power_has_the_inverses_verdict(device):
    singular, doubtful = np.ones((2, 2)), np.diag([1, 1e-20])
    for place in (lambda a: a, lambda a: np.stack([np.eye(2), a])):
        with pytest.raises(tw.LinAlgError, match=r"matrix_power: .*singular"):
            tw.matrix_power(place(singular), -2, device=device)
        with pytest.warns(tw.AccuracyWarning, match="ill-conditioned"):
            power = tw.matrix_power(place(doubtful), -2, device=device)
        np.testing.assert_allclose(power, place(np.diag([1, 1e40])))


@pytest.mark.parametrize(
    "lengths", [(3, 4, 5), (30, 2, 40, 3, 50, 4), (2, 9, 1, 7, 7, 3, 8), (3, 0, 4, 2), (0, 2, 3, 2)]
)
def test_a_chain_is_numpys(lengths, dtype, device):
    shapes = pairwise(lengths)
    chain = [random(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    chain[1] = np.asfortranarray(chain[1])
    first, last = random(lengths[1:2], dtype), chain[-1][:, 0]
    for ends in [(chain[0], chain[-1]), (first, chain[-1]), (chain[0], last), (first, last)]:
        arrays = [ends[0], *chain[1:-1], ends[1]]
        ours = tw.multi_dot(arrays, device=device)
        assert_alike(ours, np.linalg.multi_dot(arrays))
        assert_close(ours, reduce(np.matmul, map(wide, arrays)))


def test_a_chain_takes_the_cheapest_order(device):
    # In any other, two of them would overflow together, and take a million times as long.
    tall, flat = np.full((10**6, 1), 1e200), np.full((1, 10**6), 1e200)
    small = np.full(10**6, 1e-300)
    np.testing.assert_allclose(tw.multi_dot([tall, flat, small], device=device), 1e106)
    np.testing.assert_allclose(tw.multi_dot([small, tall, flat], device=device), 1e106)


def test_a_chain_may_land_on_its_own_matrix_and_mixes_types(device):
    a, b = random((6, 6)), random((6, 6), seed=1)
    expected = a @ b @ a
    assert tw.multi_dot((a, b, a), out=a, device=device) is a
    assert_close(a, expected)
    whole = np.arange(4).reshape(2, 2) + 2**20
    for arrays in ([whole] * 3, [whole, np.eye(2, dtype=np.float32), 1j * whole]):
        ours, theirs = tw.multi_dot(arrays, device=device), np.linalg.multi_dot(arrays)
        assert_alike(ours, theirs)
        assert np.array_equal(ours, theirs)


def test_tensors_are_solved_and_inverted(dtype, device):
    a = system(12, None, dtype)[0].reshape(3, 4, 2, 3, 2)
    b = random((3, 4), dtype)
    assert_close(tw.tensorsolve(a, b, device=device), np.linalg.tensorsolve(wide(a), b))
    moved = a.transpose(3, 0, 4, 1, 2)
    theirs = np.linalg.tensorsolve(wide(moved), b, (4, 0, 2))
    assert_close(tw.tensorsolve(moved, b, (4, 0, 2), device=device), theirs)
    assert_close(tw.tensorinv(a, device=device), np.linalg.tensorinv(wide(a)))
    flat = a.reshape(12, 4, 3)
    assert_close(tw.tensorinv(flat, 1, device=device), np.linalg.tensorinv(wide(flat), 1))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tw.matrix_power(np.eye(2), 1.5), TypeError, "integer"),
        (lambda: tw.matrix_power(np.ones((2, 3), int), 2), tw.LinAlgError, "square"),
        (lambda: tw.multi_dot([np.eye(2)]), ValueError, "two arrays or more"),
        (lambda: tw.multi_dot([np.eye(2)] * 1025), ValueError, "1024"),
        (lambda: tw.multi_dot([np.eye(2), np.ones(2), np.eye(2)]), tw.LinAlgError, "array 1"),
        (lambda: tw.multi_dot([np.eye(2), np.eye(2), np.eye(3)]), ValueError, "array 2 is 3 x 3"),
        (lambda: tw.tensorsolve(np.ones((2, 3, 2)), np.ones(2)), tw.LinAlgError, "6 columns"),
        (lambda: tw.tensorinv(np.ones((4, 2, 2)), 0), ValueError, "ind"),
    ],
)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.gpu
def test_device_arrays_give_device_arrays(dtype):
    a = near_unitary((36, 36), dtype)
    for call in (
        lambda m, x: m.matrix_power(x, -3),
        lambda m, x: m.matrix_power(x.reshape(4, 18, 18), 4),
        lambda m, x: m.multi_dot([x[0], x.T, a, x[:, ::2]]),
        lambda m, x: m.tensorsolve(x.reshape(4, 9, 6, 6), x[:4, :9], (2,)),
        lambda m, x: m.tensorinv(x.reshape(4, 9, 6, 6)),
    ):
        ours = call(tw, tw.to_device(a))
        assert isinstance(ours, tw.DeviceArray)
        assert_close(ours, call(np.linalg, wide(a)))
