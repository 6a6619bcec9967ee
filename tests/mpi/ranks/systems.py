"""Systems that every rank can make, and checks that every rank passes or fails together."""

import numpy as np
import pytest
from mpi4py import MPI

import towline as tw

WORLD = MPI.COMM_WORLD
LAST = WORLD.size - 1
# Five blocks, the last of them short: each of up to 6 ranks has a share.
ORDER = 131


def random(shape, dtype="float64", seed=0):
    generator = np.random.default_rng(seed)
    values = generator.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * generator.standard_normal(shape)
    return values.astype(dtype)


def entries_of(a):
    return lambda rows, columns: a[np.ix_(rows, columns)]


def solve(a, b, comm=WORLD, **keywords):
    return tw.mpi.solve(comm, len(a), entries_of(a), b, **keywords)


def backward_error(a, b, x):
    """The worst column's, in the units of the promise."""
    eps = np.finfo(x.dtype).eps
    a, b, x = (np.asarray(each, np.clongdouble).reshape(len(a), -1) for each in (a, b, x))
    scale = np.abs(a).sum(0).max() * np.abs(x).sum(0) * np.sqrt(len(a)) * eps
    return (np.abs(b - a @ x).sum(0) / scale).max()


def assert_same_on_all(value):
    assert WORLD.allgather(value) == [value] * WORLD.size


def assert_all_raise(kind, words, call):
    with pytest.raises(kind, match=words) as caught:
        call()
    assert_same_on_all((type(caught.value).__name__, str(caught.value)))
    return caught.value


def assert_all_warn(words, call):
    with pytest.warns(tw.AccuracyWarning, match=words) as caught:
        x = call()
    assert_same_on_all([str(each.message) for each in caught])
    return x
