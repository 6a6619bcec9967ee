"""What LAPACK and the BLAS promise, and netlib's programs do not check or are too small for."""

import ctypes
import itertools
import os

import numpy as np
import pytest
import scipy.linalg
from routines import (
    DROP_IN,
    DTYPES,
    PADDING,
    ROUTINES,
    call,
    cholesky_factor,
    example,
    is_cholesky_of,
    is_lu_of,
    is_product,
    lu_factors,
    op,
    padded,
    padding_is_intact,
    positive_definite,
    random,
    triangle,
    with_other_triangle,
)

import towline as tw

pytestmark = pytest.mark.parametrize("letter", "sdcz")


@pytest.fixture
def run(device, letter, monkeypatch):
    """Calls a routine, and sees that the device ran it and that no padding changed."""
    monkeypatch.setitem(os.environ, "TOWLINE_LAPACK_MIN_SIZE", "0")
    library = ctypes.CDLL(DROP_IN)

    def checked(routine, *arguments, works=True):
        tw.evaluate("x + 1", x=np.ones(1), device="cpu")
        before = tw.last_report().method
        with tw.Context(device=device, threads=4):
            info = call(library, letter + routine, *arguments)
        assert (tw.last_report().method != before) == works
        assert tw.last_report().device == (device if works else "cpu")
        assert all(padding_is_intact(each) for each in arguments if np.ndim(each) == 2)
        return info

    return checked


def scalar(letter, value):
    return np.array(value if letter in "cz" else np.real(value), DTYPES[letter])


def room_for_pivots(count):
    return np.full(count + 1, PADDING, np.int32)


@pytest.mark.parametrize(("n", "nrhs"), [(1, 1), (70, 0), (70, 3), (300, 40)])
def test_gesv_leaves_the_factors_the_pivots_and_the_solution(run, letter, n, nrhs):
    a, b, pivots = random(letter, n, n), random(letter, n, nrhs, 1), room_for_pivots(n)
    (lu, lda), (x, ldb) = padded(a), padded(b, 5)
    assert run("gesv", n, nrhs, lu, lda, pivots, x, ldb) == 0
    assert is_lu_of(a, lu, pivots) and pivots[n] == PADDING
    assert nrhs == 0 or is_product(b, a, x)


def test_gesv_divides_by_a_subnormal_pivot(run, letter):
    tiny = np.finfo(DTYPES[letter]).smallest_normal / 4
    a, b = (np.array(each, DTYPES[letter]) * tiny for each in ([[2, 1], [1, 3]], [[3], [4]]))
    (lu, lda), (x, ldb) = padded(a), padded(b)
    assert run("gesv", 2, 1, lu, lda, room_for_pivots(2), x, ldb) == 0
    np.testing.assert_allclose(x, 1, rtol=1e-6)
    np.testing.assert_array_equal(lu, [[2 * tiny, tiny], [0.5, 2.5 * tiny]])


def test_a_large_matrix_is_copied_and_factored_in_parts(run, letter):
    a, pivots, probe = random(letter, 1500, 1500), room_for_pivots(1500), random(letter, 1500, 1)
    lu, lda = padded(a)
    assert run("getrf", 1500, 1500, lu, lda, pivots) == 0
    assert is_product(probe, a, scipy.linalg.lu_solve((lu, pivots[:-1] - 1), probe))


@pytest.mark.parametrize(("m", "n"), [(300, 70), (70, 300), (1, 9), (9, 1)])
def test_getrf_takes_any_shape(run, letter, m, n):
    a, pivots = random(letter, m, n), room_for_pivots(min(m, n))
    lu, lda = padded(a)
    assert run("getrf", m, n, lu, lda, pivots) == 0
    assert is_lu_of(a, lu, pivots) and pivots[-1] == PADDING


def test_a_singular_matrix_is_still_factored_and_nothing_is_solved(run, letter):
    a, b, pivots = random(letter, 90, 90), random(letter, 90, 2), room_for_pivots(90)
    a[:, [40, 77]] = 0
    (lu, lda), (x, ldb) = padded(a), padded(b)
    assert run("gesv", 90, 2, lu, lda, pivots, x, ldb) == 41
    assert is_lu_of(a, lu, pivots) and (x == b).all()
    factors, work = lu.copy(), np.empty(90, a.dtype)
    assert run("getri", 90, lu, lda, pivots, work, 90, works=False) == 41
    assert (lu == factors).all()
    assert run("getrs", "N", 90, 2, lu, lda, pivots, x, ldb) == 0
    assert not np.isfinite(x[77]).any()


@pytest.mark.parametrize("trans", "NTC")
def test_getrs_solves_what_a_last_pivot_of_zero_leaves(run, letter, trans):
    lu, pivots = lu_factors(random(letter, 9, 9))
    lu[8, 8] = 0
    x, ldb = padded(random(letter, 9, 2))
    assert run("getrs", trans, 9, 2, *padded(lu), pivots, x, ldb) == 0
    assert not np.isfinite(x).all(axis=0).any()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_passes_through(run, letter, value):
    a, b, pivots = random(letter, 60, 60), random(letter, 60, 3), room_for_pivots(60)
    spoilt_a, spoilt_b = a.copy(), b.copy()
    spoilt_a[20:22, 30:32] = spoilt_b[7, 1] = value
    x, ldb = padded(b)
    assert run("gesv", 60, 3, *padded(spoilt_a), pivots, x, ldb) == 0
    assert np.isnan(x).any(axis=0).all()
    assert all(row < pivot <= 60 for row, pivot in enumerate(pivots[:60]))
    x, ldb = padded(spoilt_b)
    assert run("gesv", 60, 3, *padded(a), pivots, x, ldb) == 0
    assert not np.isfinite(x[:, 1]).all() and is_product(b[:, ::2], a, x[:, ::2])


@pytest.mark.parametrize("trans", "NTCntc")
def test_getrs_takes_anyones_factors_and_leaves_them(run, letter, trans):
    a, b = random(letter, 130, 130), random(letter, 130, 50)
    factors, pivots = lu_factors(a)
    (lu, lda), (x, ldb) = padded(factors), padded(b)
    assert run("getrs", trans, 130, 50, lu, lda, pivots, x, ldb) == 0
    assert is_product(b, op(a, trans), x) and (lu == factors).all()


def test_new_factors_at_the_same_address_are_read_afresh(run, letter):
    lu, lda = padded(random(letter, 40, 40))
    pivots, b = np.empty(40, np.int32), random(letter, 40, 1)
    assert run("getrf", 40, 40, lu, lda, pivots) == 0
    other = random(letter, 40, 40, 9)
    lu[...], pivots[...] = lu_factors(other)
    x, ldb = padded(b)
    assert run("getrs", "N", 40, 1, lu, lda, pivots, x, ldb) == 0
    assert is_product(b, other, x)


def test_getri_answers_a_query_and_then_inverts(run, letter):
    a, size = random(letter, 150, 150), np.zeros(1, DTYPES[letter])
    factors, pivots = lu_factors(a)
    inverse, lda = padded(factors)
    assert run("getri", 150, inverse, lda, pivots, size, -1, works=False) == 0
    assert size[0].real >= 150 and (inverse == factors).all()
    work = np.empty(int(size[0].real), a.dtype)
    assert run("getri", 150, inverse, lda, pivots, work, len(work)) == 0
    assert is_product(np.eye(150, dtype=a.dtype), inverse, a)


@pytest.mark.parametrize(
    ("uplo", "n", "other"), [("U", 75, 5), ("l", 75, 5), ("u", 300, np.nan), ("L", 300, np.nan)]
)
def test_cholesky_neither_reads_nor_writes_the_other_triangle(run, letter, uplo, n, other):
    a, b = positive_definite(letter, n), random(letter, n, 4)
    given = with_other_triangle(a, uplo, other)
    given += np.eye(n, dtype=a.dtype) * scalar(letter, 3j)
    (alone, lda), (factor, _) = padded(given), padded(given)
    (x, ldb), (again, _) = padded(b), padded(b)
    assert run("potrf", uplo, n, alone, lda) == 0
    assert run("posv", uplo, n, 4, factor, lda, x, ldb) == 0
    assert run("potrs", uplo, n, 4, *padded(cholesky_factor(a, uplo)), again, ldb) == 0
    for each in (alone, factor):
        assert is_cholesky_of(a, each, uplo) and (np.diag(each).imag == 0).all()
        assert np.array_equal(each, with_other_triangle(each, uplo, other), equal_nan=True)
    assert is_product(b, a, x) and is_product(b, a, again)


@pytest.mark.parametrize("uplo", "UL")
@pytest.mark.parametrize("place", [0, 1, 140])
def test_a_failed_pivot_leaves_the_factor_up_to_it(run, letter, uplo, place):
    a, b = positive_definite(letter, 200), random(letter, 200, 2)
    pivot = scipy.linalg.cholesky(a)[place, place].real ** 2
    part = a[: place + 1, : place + 1].copy()
    a[place, place] -= 2 * pivot
    for routine in ("potrf", "posv"):
        (factor, lda), (x, ldb) = padded(with_other_triangle(a, uplo, 5)), padded(b)
        arguments = (factor, lda) if routine == "potrf" else (2, factor, lda, x, ldb)
        assert run(routine, uplo, 200, *arguments) == place + 1
        assert (x == b).all() and (factor == with_other_triangle(factor, uplo, 5)).all()
        assert factor[place, place] == pytest.approx(-pivot, rel=1e-3)
        factor[place, place] = np.sqrt(-factor[place, place].real)
        assert is_cholesky_of(part, factor[: place + 1, : place + 1], uplo)


@pytest.mark.parametrize("uplo", "UL")
def test_potrf_stops_at_a_nan_and_potrs_does_not_at_a_zero(run, letter, uplo):
    a = positive_definite(letter, 50)
    factor = cholesky_factor(a, uplo)
    a[30, 4] = a[4, 30] = np.nan
    assert run("potrf", uplo, 50, *padded(a)) == 31
    assert run("posv", uplo, 50, 1, *padded(a), *padded(random(letter, 50, 1))) == 31
    factor[9, 9] = 0
    x, ldb = padded(random(letter, 50, 1))
    assert run("potrs", uplo, 50, 1, *padded(factor), x, ldb) == 0
    assert not np.isfinite(x[9]).any()


@pytest.mark.parametrize(("transa", "transb"), [*itertools.product("NtC", "nTc")])
def test_gemm_accumulates(run, letter, transa, transb):
    a, b, c = random(letter, 210, 130), random(letter, 130, 170), random(letter, 210, 170)
    alpha, beta = scalar(letter, 0.7 - 0.2j), scalar(letter, -1.3 + 1j)
    out, ldc = padded(c)
    operands = (*padded(op(a, transa)), *padded(op(b, transb)))
    run("gemm", transa, transb, 210, 170, 130, alpha, *operands, beta, out, ldc)
    assert is_product(out, np.hstack([alpha * a, beta * c]), np.vstack([b, np.eye(170)]))


def test_gemm_reads_nothing_that_is_multiplied_by_zero(run, letter):
    a, b, c = random(letter, 40, 30), random(letter, 30, 20), random(letter, 40, 20)
    zero, one, two = (scalar(letter, value) for value in range(3))
    out, ldc = padded(c * np.nan)
    run("gemm", "N", "N", 40, 20, 30, one, *padded(a), *padded(b), zero, out, ldc)
    assert is_product(out, a, b)
    spoilt = (*padded(a * np.nan), *padded(b * np.nan))
    for k, alpha, beta, start in [
        (30, zero, two, c),
        (0, one, two, c),
        (30, zero, zero, c * np.nan),
    ]:
        out, ldc = padded(start)
        run("gemm", "N", "N", 40, 20, k, alpha, *spoilt, beta, out, ldc, works=False)
        assert (out == beta * c).all()


def test_a_nan_in_gemm_reaches_its_own_row_alone(run, letter):
    a, b = random(letter, 40, 30), random(letter, 30, 20)
    a[11, 5] = np.nan
    out, ldc = padded(random(letter, 40, 20))
    one, zero = scalar(letter, 1), scalar(letter, 0)
    run("gemm", "N", "N", 40, 20, 30, one, *padded(a), *padded(b), zero, out, ldc)
    assert (np.isnan(out) == (np.arange(40) == 11)[:, None]).all()


def test_gemm_updates_one_block_of_a_matrix_from_its_neighbours(run, letter):
    a = random(letter, 100, 100)
    whole, ld = padded(a)
    left, top, rest = (whole[i:, j] for i, j in ((30, 0), (0, 30), (30, 30)))
    minus, one = scalar(letter, -1), scalar(letter, 1)
    run("gemm", "N", "N", 70, 70, 30, minus, left, ld, top, ld, one, rest, ld)
    assert is_product(whole[30:, 30:], a[30:], np.vstack([-a[:30, 30:], np.eye(70)]))
    assert (whole[:30] == a[:30]).all() and (whole[:, :30] == a[:, :30]).all()


@pytest.mark.parametrize(("side", "uplo", "diag"), [*itertools.product("Lr", "Ul", "Nu")])
def test_trsm_reads_one_triangle_and_no_unit_diagonal(run, letter, side, uplo, diag):
    b, order = random(letter, 150, 70), 150 if side == "L" else 70
    a = triangle(random(letter, order, order), uplo) / 8
    np.fill_diagonal(a, 1 if diag == "u" else scalar(letter, 2 - 1j))
    given = with_other_triangle(a, uplo, np.nan)
    if diag == "u":
        np.fill_diagonal(given, np.nan)
    for trans, value in zip("NTC", (1, 0.5 + 2j, 1), strict=True):
        alpha, (x, ldb) = scalar(letter, value), padded(b)
        run("trsm", side, uplo, trans, diag, 150, 70, alpha, *padded(given), x, ldb)
        assert is_product(alpha * b, *((op(a, trans), x) if side == "L" else (x, op(a, trans))))


def test_trsm_with_an_alpha_of_zero_reads_nothing(run, letter):
    nans = random(letter, 9, 9) * np.nan
    x, ldb = padded(nans)
    run("trsm", "L", "U", "N", "N", 9, 9, scalar(letter, 0), *padded(nans), x, ldb, works=False)
    assert (x == 0).all()


@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("spelling", ["{}_64_", "scipy_{}_64_", "scipy_{}_"])
def test_other_names_give_what_the_usual_one_does(run, device, letter, routine, spelling):
    expected, given = example(letter + routine), example(letter + routine)
    run(routine, *expected)
    integer = np.int64 if "64" in spelling else np.int32

    def converted(value):
        if isinstance(value, str):
            return np.frombuffer(value.encode(), np.uint8)
        return np.array(value, integer) if np.asarray(value).dtype.kind == "i" else value

    given, info = list(map(converted, given)), np.full(2, PADDING, integer)
    has_info = routine not in ("gemm", "trsm")
    function = getattr(ctypes.CDLL(DROP_IN), spelling.format(letter + routine))
    with tw.Context(device=device, threads=4):
        function(*(ctypes.c_void_p(each.ctypes.data) for each in given + [info] * has_info))
    assert list(info) == [0 if has_info else PADDING, PADDING]
    for ours, theirs in zip(given, expected, strict=True):
        np.testing.assert_array_equal(ours, converted(theirs))
