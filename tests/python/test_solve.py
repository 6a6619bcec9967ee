"""solve: results, shapes, types and outputs."""

import tracemalloc

import numpy as np
import pytest

import towline as tw
from problems import GPU_ORDER, B, M, N, X, assert_near, assert_solves, hankel, random, system


def test_a_small_system_has_its_known_answer(device, dtype, precision):
    x = tw.solve(M.astype(dtype), B.astype(dtype), device=device, precision=precision)
    assert type(x) is np.ndarray
    assert x.dtype == dtype
    assert_near(x, X)


@pytest.mark.parametrize(("n", "columns"), [(1, None), (17, 1), (130, 7), (GPU_ORDER, 40)])
@pytest.mark.parametrize("order", "CF")
def test_the_residual_is_small_and_the_inputs_unchanged(device, dtype, order, n, columns):
    a, b = (np.array(each, order=order) for each in system(n, columns, dtype))
    a_before, b_before = a.copy(), b.copy()
    assert_solves(a, b, tw.solve(a, b, device=device))
    assert np.array_equal(a, a_before)
    assert np.array_equal(b, b_before)


def test_1025_right_hand_sides_are_all_solved(device, precision):
    x = tw.solve(M, np.tile(B[:, None], 1025), device=device, precision=precision)
    assert_near(x, np.tile(X[:, None], 1025))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (0, 0), (2, 0)])
def test_empty_systems_give_empty_results(device, shape):
    assert tw.solve(np.eye(shape[0]), np.empty(shape), device=device).shape == shape


def test_a_slice_is_not_misread(device):
    assert_near(tw.solve(N[1:, 1:], [17, 26], device=device), X)


def test_the_other_byte_order_is_not_misread(device):
    x = tw.solve(M.astype(">f8"), B.astype(">f8"), device=device)
    assert x.dtype == np.float64
    assert_near(x, X)


def test_lists_of_integers_are_solved_in_float64(device):
    x = tw.solve([[2, 1], [0, 4]], (4, 8), device=device)
    assert x.dtype == np.float64
    assert_near(x, X)


def test_buffers_subclasses_and_host_dlpack_are_taken(device):
    class OnlyDLPack:
        __dlpack__ = staticmethod(M.copy().__dlpack__)
        __dlpack_device__ = staticmethod(M.__dlpack_device__)

    for a in (memoryview(M), M.view(np.recarray), OnlyDLPack()):
        assert_near(tw.solve(a, B, device=device), X)


def test_a_broadcast_right_hand_side_is_solved(device):
    a, b = system(50)
    for sides in (np.broadcast_to(b[:, None], (50, 3)), np.broadcast_to(b[:3], (50, 3))):
        assert_solves(a, sides, tw.solve(a, sides, device=device))


def test_a_matrix_whose_elements_overlap_is_never_overwritten(device):
    values = random((79,))
    a = np.lib.stride_tricks.as_strided(values, (40, 40), (8, 8))
    b = random((40,))
    assert_solves(hankel(40, "float64"), b, tw.solve(a, b, overwrite_a=True, device=device))


def test_offsets_past_2_to_the_31_elements_are_followed(device):
    # Only the pages that are touched take memory.
    parent = np.zeros((2, 2**31 + 8), np.float32)
    a, b, x = parent[:, :2], parent[:, 2], parent[:, 3]
    a[...], b[...] = M, B
    assert_near(tw.solve(a, b, out=x, device=device), X)


def test_arguments_may_be_interleaved_in_one_parent(device):
    a, b = system(30)
    parent = np.full((30, 64), 7.0)
    parent[:, 0:60:2], parent[:, 1] = a, b
    expected = parent.copy()
    expected[:, 3] = tw.solve(parent[:, 0:60:2], parent[:, 1], out=parent[:, 3], device=device)
    assert_solves(a, b, parent[:, 3])
    assert np.array_equal(parent, expected)


@pytest.mark.parametrize("layout", [np.s_[:, :], np.s_[::-1, ::-1], np.s_[::2, ::2]])
def test_numpy_makes_no_copy_of_a_native_array(device, layout):
    a = system(400)[0].repeat(2, 0).repeat(2, 1) + 9 * np.eye(800)
    a = a[layout]
    b, out = np.ones(len(a)), np.empty(len(a))
    tracemalloc.start()
    try:
        tw.solve(a, b, device=device)
        tw.solve(a.T, b, out=out, device=device)
        tw.factor(a, device=device).close()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < a.nbytes / 10


@pytest.mark.parametrize("byte_order", "<>")
def test_the_output_may_be_b(device, precision, byte_order):
    a, b = system(60, 3)
    x = b.astype(byte_order + "f8")
    assert tw.solve(a, x, out=x, device=device, precision=precision) is x
    assert_solves(a, b, x)


@pytest.mark.parametrize("overwrite_a", [False, True])
@pytest.mark.parametrize("where", [np.s_[::-1, -1], np.s_[:, 0], np.s_[3, 1:]])
def test_the_output_may_overlap_the_inputs(device, where, overwrite_a):
    a, b = system(20)
    both = np.asfortranarray(np.column_stack([a, b]))
    x = tw.solve(both[:, :-1], both[:, -1], out=both[where], overwrite_a=overwrite_a, device=device)
    assert_solves(a, b, x)


def test_overwriting_a_does_not_spoil_a_b_inside_it(device):
    a = np.asfortranarray(system(20)[0])
    x = tw.solve(a, a[:, 2], overwrite_a=True, device=device)
    np.testing.assert_allclose(x, np.eye(20)[2], atol=1e-14)


@pytest.mark.parametrize("order", "CF")
def test_overwrite_a_gives_the_answer_and_keeps_b(device, precision, order):
    a, b = system(200, 2, "complex128")
    sides = b.copy()
    x = tw.solve(a.copy(order), sides, overwrite_a=True, device=device, precision=precision)
    assert_solves(a, b, x)
    assert np.array_equal(sides, b)


def test_overwrite_a_spares_a_read_only_array(device):
    a, b = system(50)
    frozen = np.asfortranarray(a)
    frozen.flags.writeable = False
    assert_solves(a, b, tw.solve(frozen, b, overwrite_a=True, device=device))
    assert np.array_equal(frozen, a)


def test_scipys_short_word_for_general_is_taken():
    assert_near(tw.solve(M, B, assume_a="gen"), X)


@pytest.mark.gpu
def test_order_46400_pivots_in_its_last_columns():
    n = 46400
    x = (1 + np.arange(n) % 7).astype(np.float32)
    # An arrow keeps most pages untouched, and fills the corner that 32-bit offsets cannot reach.
    a = np.zeros((n, n), np.float32)
    np.fill_diagonal(a, 4)
    a[-3, :-3] = a[:-3, -3] = 2.0**-16
    a[-2:, -2:] = [[0, 2], [8, 1]]
    b = 4 * x.astype(float)
    b[:-3] += 2.0**-16 * x[-3]
    b[-3] += 2.0**-16 * x[:-3].sum(dtype=float)
    b[-2:] = a[-2:, -2:] @ x[-2:]
    np.testing.assert_allclose(tw.solve(a, b.astype(np.float32), device="cuda"), x, rtol=1e-3)
    tw.release_memory()
