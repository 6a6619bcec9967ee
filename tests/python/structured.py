"""Stacks of matrices with a structure, and the measure by which their factors are judged."""

import numpy as np
from hypothesis import strategies as st

from problems import random, wide

FLOATING = st.sampled_from(["f4", "f8", "c8", "c16"])
ORDERS = st.integers(0, 9) | st.sampled_from([31, 32, 33, 65, 131])
STACKS = st.sampled_from([(), (), (), (0,), (1,), (3,), (2, 2)])
SEEDS = st.integers(0, 1000)


def adjoint(a):
    return a.conj().mT


def each(*stacks):
    """The matrices of stacks of one shape, side by side."""
    return [[stack[index] for stack in stacks] for index in np.ndindex(stacks[0].shape[:-2])]


def general(stack, n, dtype, seed=0):
    """Well-conditioned, and in need of pivoting."""
    a = random((*stack, n, n), dtype, seed)
    a[..., np.random.default_rng(seed).permutation(n), np.arange(n)] += 3 * np.sqrt(n)
    return a


def structured(assume_a, stack, n, dtype, seed=0):
    """Well-conditioned, and indefinite unless it is to be positive definite."""
    a = random((*stack, n, n), dtype, seed)
    a = (a + (a.mT if assume_a.startswith("sym") else adjoint(a))) / 2
    signs = 1 if assume_a.startswith("pos") else (-1) ** np.arange(n)
    a[..., range(n), range(n)] += 3 * np.sqrt(n) * signs
    return a


def positive_definite(stack, n, dtype, seed=0):
    return structured("pos", stack, n, dtype, seed)


def only_half(a, lower):
    """A copy with NaN in the other triangle."""
    half = a.copy(order="K")
    below = np.tri(a.shape[-1], k=-1, dtype=bool)
    half[..., below.T if lower else below] = np.nan
    return half


def assert_product(left, right, a):
    """The backward error of a factorization, entry by entry. Of many rows it takes a sample."""
    step = a.shape[-2] // 300 * 2 + 1
    left, a = left[..., ::-step, :], a[..., ::-step, :]
    bound = 4 * (np.sqrt(left.shape[-1]) + 2) * np.finfo(left.dtype).eps
    left, right = wide(left), wide(right)
    sizes = (np.abs(left) @ np.abs(right)).max(axis=(-2, -1), keepdims=True, initial=0)
    assert (np.abs(left @ right - a) <= bound * sizes).all()
