"""Drawn matrices of any shape, rank and scale, and the measures that judge their decompositions."""

import numpy as np
from hypothesis import strategies as st

import towline as tw

TYPES = st.sampled_from(["f4", "f8", "c8", "c16"])
LENGTHS = st.integers(0, 7) | st.sampled_from([31, 33, 70])
STACKS = st.sampled_from([(), (), (), (1,), (3,), (2, 2), (0,)])


def noise(rng, shape, dtype):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values


def adjoint(a):
    return np.swapaxes(a, -1, -2).conj()


def wide(a):
    return np.asarray(a).astype(np.promote_types(a.dtype, np.float64))


@st.composite
def matrices(draw, square=False, stacks=STACKS, scaled=True):
    """A stack and the rank of its matrices, whose other singular values are exactly zero."""
    dtype, stack, m = np.dtype(draw(TYPES)), draw(stacks), draw(LENGTHS)
    n = m if square else draw(LENGTHS)
    rank = draw(st.just(min(m, n)) | st.integers(0, min(m, n)))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    # Repeating the rows and columns of a well-conditioned core rounds nothing.
    core = np.linalg.qr(noise(rng, (*stack, rank, rank), dtype))[0] * rng.uniform(1, 3, rank)
    if rank == min(m, n):
        tall = np.linalg.qr(noise(rng, (*stack, max(m, n), rank), dtype))[0] @ core
        a = tall if m >= n else adjoint(tall)
    elif rank == 0:
        a = np.zeros((*stack, m, n))
    else:
        a = core[..., rng.permutation(m) % rank, :][..., rng.permutation(n) % rank]
    reach = int(np.finfo(dtype).maxexp * 0.7)
    exponent = draw(st.sampled_from([0, 0, 0, reach, -reach])) if scaled else 0
    return np.asarray(a * 2.0**exponent, dtype, order=draw(st.sampled_from("CF"))), rank


def size(a):
    """Each matrix's largest modulus."""
    return np.abs(wide(a)).max(axis=(-2, -1), initial=0)


def tolerance(a):
    return 20 * max(*a.shape[-2:], 4) * np.finfo(a.dtype).eps


def assert_near(result, expected, a, scale=None):
    assert result.shape == expected.shape
    assert (size(result - expected) <= tolerance(a) * (size(a) if scale is None else scale)).all()


def assert_orthonormal(q):
    gram = adjoint(wide(q)) @ q
    assert_near(gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q, 1)


def assert_alike(result, reference):
    """The same kind of tuple, shapes and types."""
    if isinstance(reference, tuple):
        assert getattr(result, "_fields", None) == getattr(reference, "_fields", None)
        for ours, theirs in zip(result, reference, strict=True):
            assert_alike(ours, theirs)
    else:
        assert type(result) is type(reference)
        assert (result.shape, result.dtype) == (reference.shape, reference.dtype)


def on_host(result):
    if isinstance(result, tuple):
        return [on_host(each) for each in result]
    return result.numpy() if isinstance(result, tw.DeviceArray) else result
