"""Any layout and any mixture of types, against NumPy and SciPy."""

import numpy as np
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import towline as tw
from problems import assert_solves, system

FLOATING = st.sampled_from(["f4", "f8", "c8", "c16"])
NUMERIC = FLOATING | st.sampled_from([">f4", ">f8", ">c8", ">c16", "i1", "u2", "i4", ">i4", "i8"])
ORDERS = st.integers(0, 9) | st.sampled_from([31, 33, 64, 65, 129])
COLUMNS = st.none() | st.integers(0, 5)
SEEDS = st.integers(0, 1000)
PRECISIONS = st.sampled_from(["auto", "full", "mixed"])
GUARD = 0x5A


class Placed:
    """A copy of an array in a drawn layout, among guard bytes."""

    def __init__(self, data, values, writable=False):
        strides, span = [0] * values.ndim, values.itemsize
        offset = data.draw(st.sampled_from([16, 17, 20, 24]))
        for axis in data.draw(st.permutations(range(values.ndim))):
            # Gaps of a whole element make stepped slices, and others make record fields.
            step = span + data.draw(st.sampled_from([0, 0, 3, values.itemsize]))
            backwards = data.draw(st.booleans())
            strides[axis] = -step if backwards else step
            offset += step * max(values.shape[axis] - 1, 0) * backwards
            span = step * max(values.shape[axis], 1)
        self.bytes = np.full(span + 48, GUARD, np.uint8)
        self.array = np.ndarray(values.shape, values.dtype, self.bytes, offset, strides)
        self.array[...] = values
        self.array.flags.writeable = writable or data.draw(st.booleans())
        self.before = self.bytes.copy()

    def is_unchanged(self):
        return np.array_equal(self.bytes, self.before)

    def guards_are_intact(self):
        self.array[...] = np.frombuffer(bytes([GUARD] * 16), self.array.dtype)[0]
        return (self.bytes == GUARD).all()


def assert_agrees(x, reference):
    """The systems' condition numbers are below 100."""
    assert (x.shape, x.dtype) == (reference.shape, reference.dtype)
    bound = 1000 * np.finfo(x.dtype).eps * np.abs(reference).max(initial=0)
    assert np.abs(x - reference).max(initial=0) <= bound


@given(st.data(), ORDERS, COLUMNS, FLOATING, PRECISIONS, SEEDS)
def test_solve_reads_and_writes_any_layout(device, data, n, columns, kind, mode, seed):
    a, b = system(n, columns, kind, seed)
    matrix, sides, out = Placed(data, a), Placed(data, b), Placed(data, 0 * b, writable=True)
    tw.solve(matrix.array, sides.array, out=out.array, device=device, precision=mode)
    assert_solves(a, b, out.array)
    assert_agrees(out.array, np.linalg.solve(a, b))
    assert matrix.is_unchanged()
    assert sides.is_unchanged()
    assert out.guards_are_intact()


@given(st.data(), ORDERS, COLUMNS, FLOATING, PRECISIONS, SEEDS)
def test_solving_in_place_stays_inside_the_views(device, data, n, columns, kind, mode, seed):
    a, b = system(n, columns, kind, seed)
    matrix, x = Placed(data, a, writable=True), Placed(data, b, writable=True)
    tw.solve(matrix.array, x.array, out=x.array, overwrite_a=True, device=device, precision=mode)
    assert_solves(a, b, x.array)
    assert matrix.guards_are_intact()
    assert x.guards_are_intact()


@given(st.data(), ORDERS.filter(bool), FLOATING, PRECISIONS, st.integers(0, 2), st.booleans())
def test_a_factorization_agrees_with_scipys(device, data, n, kind, mode, trans, overwrite_a):
    a, b = system(n, 2, kind)
    matrix, sides = Placed(data, a), Placed(data, b)
    factors = tw.factor(matrix.array, overwrite_a=overwrite_a, device=device, precision=mode)
    x = factors.solve(sides.array, "NTC"[trans])
    assert_agrees(x, scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b, trans))
    assert (overwrite_a and matrix.array.flags.writeable) or matrix.is_unchanged()


@given(st.integers(1, 6), COLUMNS, NUMERIC, NUMERIC | st.just("?"), st.booleans(), SEEDS)
def test_types_and_shapes_follow_numpy(device, n, columns, a_kind, b_kind, as_list, seed):
    rng = np.random.default_rng(seed)
    a = (rng.integers(0, 5, (n, n)) + 40 * np.eye(n)[::-1]).astype(a_kind)
    b = rng.integers(0, 9, (n,) if columns is None else (n, columns)).astype(b_kind)
    if a.dtype.kind == "c":
        a += 1j * rng.integers(0, 3, a.shape)
    if as_list:
        b = b.tolist()
    assert_agrees(tw.solve(a, b, device=device), np.linalg.solve(a, b))
