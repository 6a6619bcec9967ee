"""matmul beside NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import towline as tw
from problems import M, random, wide

LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.copy("F"),
    "turned": lambda x: turned(turned(x, "T").copy(), "T"),
    "reversed": lambda x: np.flip(np.flip(x).copy()) if x.ndim else x,
    "stepped": lambda x: np.stack([x, x], axis=-1)[..., 0],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}
SHAPES = mutually_broadcastable_shapes(
    signature=np.matmul.signature, max_dims=3, min_side=0, max_side=6
)
TRANSPOSES = st.sampled_from("NTC")


def turned(array, trans):
    array = array.conj() if trans == "C" else array
    return array.mT if trans != "N" and array.ndim > 1 else array


def assert_product(found, a, b, alpha=1, addend=0):
    """Each entry is within netlib's bound for gemm."""
    found = np.asarray(found)
    expected = np.multiply(alpha, wide(a) @ wide(b)) + addend
    bound = abs(alpha) * (abs(wide(a)) @ abs(wide(b))) + abs(addend)
    assert found.shape == expected.shape
    assert np.all(abs(found - expected) <= 16 * np.finfo(found.dtype).eps * bound)


@given(
    SHAPES,
    st.tuples(*[st.sampled_from("fdFD")] * 2),
    st.tuples(*[st.sampled_from(list(LAYOUTS))] * 3),
    TRANSPOSES,
    TRANSPOSES,
    st.sampled_from([1, 0, -2.5, 1 + 2j]),
    st.sampled_from([None, 0, 1, 0.5]),
)
def test_any_product_is_numpys(device, shapes, types, layouts, trans_a, trans_b, alpha, beta):
    a, b = (random(shapes.input_shapes[i], types[i], i) for i in range(2))
    stored = LAYOUTS[layouts[0]](turned(a, trans_a)), LAYOUTS[layouts[1]](turned(b, trans_b))
    settings = {"alpha": alpha, "trans_a": trans_a, "trans_b": trans_b, "device": device}
    expected = np.multiply(alpha, a @ b)
    if beta is None:
        found = tw.matmul(*stored, **settings)
        assert (type(found), found.dtype) == (type(expected), expected.dtype)
        assert_product(found, a, b, alpha)
    else:
        old = random(shapes.result_shape, expected.dtype, 2)
        out = LAYOUTS[layouts[2]](old.copy() if beta else np.full_like(old, np.nan))
        assert tw.matmul(*stored, out, beta=beta, **settings) is out
        assert_product(out, a, b, alpha, beta * wide(old))
    assert tw.last_report().device == device


@given(SHAPES, st.tuples(*[st.sampled_from("?bBhiIlL")] * 2), st.integers(0, 62), TRANSPOSES)
def test_integers_give_numpys_exact_answer(device, shapes, types, bits, trans):
    rng = np.random.default_rng(bits)
    a, b = (
        rng.integers(-(2**bits), 2**bits, shape).astype(dtype)
        for shape, dtype in zip(shapes.input_shapes, types, strict=True)
    )
    found, expected = tw.matmul(turned(a, "N" if trans == "N" else "T"), b, trans_a=trans), a @ b
    assert (type(found), found.dtype) == (type(expected), expected.dtype)
    if found.dtype.kind == "f":  # which a signed type and uint64 come to
        assert_product(found, a, b)
    else:
        assert np.array_equal(tw.matmul(a, b, device=device), expected)
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("rows", [4, 5, 8, 9])
def test_stacks_of_each_tiny_size(device, dtype, rows):
    a, b = random((9, 7, rows), dtype), random((9, rows, 7), dtype, 1)
    found = tw.matmul(a, b, trans_a="C", trans_b="C", alpha=3, device=device)
    assert_product(found, turned(a, "C"), turned(b, "C"), 3)


def test_other_types_follow_numpys_casting(device):
    with tw.Context(device=device):
        assert tw.matmul([[1, 2]], [3, 4], alpha=0.5).tolist() == [5.5]
        assert tw.matmul([[1, 2]], [3, 4], np.array([5]), alpha=2, beta=-1).tolist() == [17]
        half = tw.matmul(M.astype("e"), M.astype("e"))
        assert (half.dtype, half.tolist()) == (np.float16, (M @ M).tolist())
        for dtype in "fD":
            assert np.array_equal(tw.matmul(M, M, np.ones((2, 2), dtype), beta=3), M @ M + 3)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ((2.0, M), {}, ValueError, "a is a scalar"),
        ((M, np.ones(3)), {}, ValueError, "inner length"),
        ((np.ones((2, 2, 2)), np.ones((3, 2, 2))), {}, ValueError, "broadcast"),
        ((M, M, np.ones(2)), {}, ValueError, "out has shape"),
        ((M, M, np.ones((2, 2), int)), {}, TypeError, "out has type"),
        ((M, M, np.ones((2, 2))), {"alpha": 1j}, TypeError, "out has type"),
        ((M, M, M), {}, ValueError, "read-only"),
        ((M, M), {"beta": 1}, ValueError, "beta"),
        ((M, M), {"alpha": "2"}, TypeError, "alpha"),
        ((M, M), {"trans_b": "H"}, ValueError, "trans_b"),
        ((M, M.astype(str)), {}, TypeError, "b has type"),
    ],
)
def test_a_wrong_argument_is_named(arguments, keywords, error, words):
    with pytest.raises(error, match=words):
        tw.matmul(*arguments, **keywords)


def test_special_values_spread_as_in_numpy(device):
    a, b = random((5, 4)), random((4, 6), seed=1)
    a[1, 2], b[0, 3] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(tw.matmul(a, b, device=device), a @ b, atol=1e-14)


@pytest.mark.parametrize("shape", [(300, 300), (40, 9, 9)])
def test_out_may_be_both_inputs(device, shape):
    a = random(shape)
    out = a.copy()
    tw.matmul(out, out, out, beta=1, trans_a="T", device=device)
    assert_product(out, a.mT, a, addend=a)


@pytest.mark.parametrize("shapes", [[(310, 290), (290, 330)], [(2, 90000), (90000, 3)]])
def test_under_a_limit_a_product_goes_in_slabs(device, dtype, shapes):
    a, b = (random(shape, dtype, len(shape)) for shape in shapes)
    with tw.Context(device=device, memory_limit=a.nbytes // 2) as context:
        assert_product(tw.matmul(a, b), a, b)
        assert context.memory_kept <= a.nbytes // 2
    assert (tw.last_report().device, tw.last_report().method) == (device, "slab matmul")


def test_a_small_product_stays_on_the_cpu():
    tw.matmul(M, M, device="auto")
    assert "too small" in tw.last_report().reason


@pytest.mark.gpu
@pytest.mark.parametrize("shapes", [[(4500, 2100), (2100, 2300)], [(70000, 8, 8), (8, 8)]])
def test_large_products_of_host_and_device_arrays(shapes):
    a, b = (random(shape, "complex64", seed) for seed, shape in enumerate(shapes))
    for left, right in (a, b), (tw.to_device(a), b), (tw.to_device(a), tw.to_device(b)):
        found = tw.matmul(left, right, device="cuda")
        assert type(found) is type(left)
        assert_product(np.asarray(found)[::97], a[::97], b)
