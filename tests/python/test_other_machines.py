"""A GPU without NVIDIA's libraries, and one that poses as another card, in new processes."""

import sys
from pathlib import Path

import numpy as np
import pytest

import towline as tw
from problems import assert_solves, random

pytestmark = pytest.mark.gpu
HIDDEN = {"TOWLINE_TEST_HIDE_LIBRARIES": "1"}


def assert_is_product(a, b, product):
    probe = random(b.shape[-1:], a.dtype, 9)[:, None]
    bound = abs(a) @ (abs(b) @ abs(probe))
    assert (abs(product @ probe - a @ (b @ probe)) < 10 * np.finfo(a.dtype).eps * bound).all()


def six_operations():
    for dtype in "fdFD":
        for shape in (2100, 2100), (5, 200, 200):
            n = shape[-1]
            a = random(shape, dtype) + np.eye(n, dtype=dtype) * 2 * n**0.5
            b = random((*shape[:-1], 130), dtype, 1)
            last = (-1,) * (len(shape) - 2)
            with tw.Context("cuda"):
                assert_solves(a[last], b[last], tw.solve(a, b)[last])
                assert_solves(a[last], b[last], tw.factor(a).solve(b)[last])
                assert_is_product(a, tw.inv(a), np.eye(n))
                np.testing.assert_allclose(tw.slogdet(a)[1], np.linalg.slogdet(a)[1], rtol=1e-5)
                adjoint = a.conj().swapaxes(-1, -2)
                definite = tw.matmul(a, adjoint)
                assert_is_product(a, adjoint, definite)
                lower = tw.cholesky(definite)
                assert_is_product(lower, lower.conj().swapaxes(-1, -2), definite)


def without_libraries():
    six_operations()
    assert "libcublas" not in Path("/proc/self/maps").read_text()
    a = random((600, 600), "d")
    with pytest.raises(tw.DeviceError, match="libcusolver"):
        tw.svd(a, device="cuda")
    tw.svd(a)
    assert tw.last_report().device == "cpu"


def as_a_desktop_card():
    a, b = random((1100, 1100), "d"), random((1100,), "d", 1)
    assert_solves(a, b, tw.solve(a, b))
    assert (tw.last_report().device, tw.last_report().method) == ("cuda:0", "mixed lu")
    with tw.Context(threads=16):
        tw.qr(a)
    assert tw.last_report().reason == "the GPU is slow in double precision"
    members = random((5000, 3, 3), "d").repeat(700, 0)  # more than a display allows in one launch
    values = tw.svd(members, compute_uv=False, device="cuda")
    assert tw.last_report().method == "batched svd"
    np.testing.assert_allclose(values[::700], np.linalg.svd(members[::700])[1], atol=1e-13)
    with pytest.raises(MemoryError):
        tw.empty((7 << 27,), memory="device")


def with_little_memory():
    a, b = random((4000, 4000), "D"), random((4000, 200), "D", 1)
    with tw.Context("cuda", memory_limit=a.nbytes * 3 // 4):
        assert_solves(a, b, tw.solve(a, b))
        assert tw.last_report().method == "slab lu"
        assert_is_product(a, a, tw.matmul(a, a))
        assert tw.last_report().method == "slab matmul"


def needs_hopper():
    if tw.devices()[0].capability != (9, 0):
        pytest.skip("only a GPU of capability 9.0 can pose")


def test_the_driver_alone_is_enough(python):
    python(__file__, "without_libraries", **HIDDEN)


@pytest.mark.parametrize("card", ["7.0", "7.5", "8.6", "12.0"])
@pytest.mark.parametrize("libraries", [{}, HIDDEN], ids=["libraries", "alone"])
def test_six_operations_in_each_pose(python, card, libraries):
    needs_hopper()
    python(__file__, "six_operations", TOWLINE_TEST_POSE=card, **libraries)


def test_a_desktop_card_gets_its_own_choices_and_limits(python):
    needs_hopper()
    python(__file__, "as_a_desktop_card", TOWLINE_TEST_POSE="7.5")


def test_a_desktop_card_emulates_its_products_in_slabs(python):
    needs_hopper()
    python(__file__, "with_little_memory", TOWLINE_TEST_POSE="8.6")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
