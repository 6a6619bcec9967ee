"""A Factorization as a pickle."""

import copy
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import towline as tw
from problems import B, M, X, assert_near, assert_solves, random
from structured import FLOATING, ORDERS, STACKS, each, only_half, structured

# Written by Towline 0.2.0, and never to be written again: every later release must read it.
SAMPLE = Path(__file__).with_name("factorizations_1.pickle")
GENERAL = np.array([[1, 2j, 0], [4, 1, 1], [0, 3, 1 - 1j]])
POSITIVE = np.array([[4, 2j], [-2j, 5]])


def loaded(state):
    factors = tw.Factorization.__new__(tw.Factorization)
    factors.__setstate__(state)
    return factors


@settings(max_examples=80)
@given(
    STACKS,
    ORDERS,
    FLOATING,
    st.sampled_from(["gen", "sym", "pos"]),
    st.booleans(),
    st.sampled_from(["full", "mixed"]),
    st.sampled_from(["full", "none"]),
    st.integers(0, pickle.HIGHEST_PROTOCOL),
)
def test_a_factorization_comes_back(device, stack, n, kind, assume_a, lower, mode, check, protocol):
    a, b = structured(assume_a, stack, n, kind), random((*stack, n, 2), kind)
    given_a = a if assume_a == "gen" else only_half(a, lower)
    with tw.Context(device=device):
        with tw.factor(
            given_a, assume_a=assume_a, lower=lower, precision=mode, check=check
        ) as made:
            stored, determinant = pickle.dumps(made, protocol), made.slogdet()
        factors = pickle.loads(stored)
    for one, side, x in each(a, b, factors.solve(b)):
        assert_solves(one, side, x)
    assert tw.last_report().device == device
    assert np.array_equal(factors.slogdet(), determinant)
    if a.size:
        ratios = factors.rcond() * np.linalg.cond(a, 1)
        assert np.all((ratios > 0.99) & (ratios < 10))


def test_format_1_still_loads(device):
    with tw.Context(device=device):
        sample = pickle.loads(SAMPLE.read_bytes())
    for name, a in [("lu", GENERAL), ("lower", POSITIVE), ("upper", POSITIVE)]:
        assert_solves(a, a[0], sample[name].solve(a[0]))
    status = np.empty(3, np.int32)
    x = sample["stack"].solve(B, status=status)
    assert (x.dtype, status.tolist()) == (np.float32, [0, -5, 0])
    assert_near(x[::2], [X, X / 2])


def test_the_state_is_as_documented():
    state = tw.factor(GENERAL).__getstate__()
    lu, piv = scipy.linalg.lu_factor(GENERAL)
    factors, pivots = state.pop("factors"), state.pop("pivots")
    np.testing.assert_allclose(np.frombuffer(factors, "<c16"), lu.ravel("F"), 1e-14)
    assert pivots == piv.astype("<i4").tobytes()
    assert state == {
        "format": 1,
        "kind": "lu",
        "type": "complex128",
        "shape": (3, 3),
        "checked": True,
        "crc32": zlib.crc32(b"lu,complex128,1,3,3" + factors + pivots),
    }


@pytest.mark.parametrize("assume_a", ["gen", "pos"])
def test_failures_and_warnings_come_back(device, assume_a):
    a = np.array([np.eye(2), np.zeros((2, 2)), np.full((2, 2), np.nan), np.diag([1, 1e-20])])
    before, after = np.empty((2, 4), np.int32)
    with tw.Context(device=device):
        factors = copy.deepcopy(tw.factor(a, assume_a=assume_a, status=before))
    x = factors.solve(B, status=after)
    assert after.tolist() == before.tolist() == [0, -5 if assume_a == "gen" else -15, -4, 1]
    assert_near(x[0], B)
    assert np.isnan(factors.inv(status=after)[1:3]).all()
    assert after.tolist() == before.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "has format 3, but this Towline reads only formats 1 and 2; upgrade"),
        ({"format": None}, "no format version"),
        ({"kind": "qr"}, "its kind is 'qr'"),
        ({"kind": "cholesky lower"}, "length"),
        ({"type": "object"}, "its type 'object'"),
        ({"type": "complex64"}, "checksum"),
        ({"shape": (2, 3)}, "its shape is"),
        ({"shape": (-2, -2)}, "its shape is"),
        ({"shape": (10**9, 10**9)}, "length"),
        ({"checked": False}, "checksum"),
        ({"factors": None}, "'factors' is missing"),
        ({"factors": bytearray(32)}, "checksum"),
        ({"pivots": bytearray(b"\0\0\0\0\7\0\0\0")}, "checksum"),
    ],
)
def test_an_unknown_or_damaged_state_is_refused(change, message):
    state = tw.factor(M).__getstate__()
    assert_near(loaded(state).solve(B), X)
    with pytest.raises(pickle.UnpicklingError, match=message):
        loaded(state | change)


def test_a_closed_factorization_cannot_be_pickled():
    with tw.factor(M) as factors:
        pass
    with pytest.raises(ValueError, match="closed"):
        pickle.dumps(factors)
