"""A DeviceArray behaves as a NumPy array of the same values does."""

import gc
import math
import operator
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import towline as tw
from problems import random
from towline import _native, _views

KINDS = ["f4", "f8", "c8", "c16", "i4", "i8"]
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


@pytest.fixture(params=["posing host", pytest.param("gpu", marks=pytest.mark.gpu)])
def put(request, monkeypatch):
    """to_device. Without a GPU, host memory is passed off as one's, and the CPU does the work."""
    if request.param == "posing host":
        allocate, describe, posing = _native.tow_allocate, _native.tow_buffer_view, set()

        def allocate_on_host(context, code, shape, order, memory, options):
            buffer = allocate(context, code, shape, order, _native.TOW_MEMORY_HOST, None)
            is_device = memory == _native.TOW_MEMORY_DEVICE
            (posing.add if is_device else posing.discard)(id(buffer))
            return buffer

        monkeypatch.setattr(_native, "tow_allocate", allocate_on_host)
        monkeypatch.setattr(
            _native,
            "tow_buffer_view",
            lambda buffer: (*describe(buffer)[:-1], 0 if id(buffer) in posing else -1),
        )
    return tw.to_device


def counting(shape, kind="f8"):
    values = np.arange(1, math.prod(shape) + 1).reshape(shape)
    return np.asarray(values - 0.5j * values if kind[0] == "c" else values).astype(kind)


def assert_same(ours, theirs, ulps=0):
    """An array is a DeviceArray, and a scalar is NumPy's own."""
    assert type(ours) is (tw.DeviceArray if isinstance(theirs, np.ndarray) else type(theirs))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    tolerance = ulps * np.finfo(theirs.dtype).eps if theirs.dtype.kind in "fc" else 0
    if tolerance:
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=tolerance)
    else:
        np.testing.assert_array_equal(np.asarray(ours), theirs)


def address(array):
    return array.__cuda_array_interface__["data"][0]


@st.composite
def views(draw):
    """A shape, and a function that takes some view of an array of that shape."""
    shape = draw(SHAPES)
    key = draw(arrays.basic_indices(shape, allow_newaxis=True, max_dims=5))
    key = key if isinstance(key, tuple) else (key,)
    key = key if ... in key else (*key, ...)
    axes = draw(st.permutations(range(np.empty(shape)[key].ndim)))
    return shape, lambda array: array[key].transpose(axes)


# ---- Views ----


@given(st.data())
def test_an_index_selects_what_it_does_in_numpy(put, data):
    host = counting(data.draw(SHAPES))
    key = data.draw(arrays.basic_indices(host.shape, allow_newaxis=True, max_dims=6))
    assert_same(put(host)[key], host[key])


@given(views(), st.data())
def test_an_assignment_to_a_view_reaches_its_base(put, view, data):
    shape, part = view
    host = counting(shape)
    there = put(host)
    whole = part(host).shape
    form = [n if data.draw(st.booleans()) else 1 for n in whole[data.draw(st.integers(0, 5)) :]]
    value = -counting(form)
    part(host)[...] = value
    part(there)[...] = put(value) if data.draw(st.booleans()) else value
    assert_same(there, host)


@given(views(), st.sampled_from("CF"), st.data())
def test_reshape_gives_a_view_exactly_when_numpy_does(put, view, order, data):
    shape, part = view
    host = counting(shape)
    there, left, lengths = put(host), part(host).size, []
    for _ in range(data.draw(st.integers(0, 3))):
        lengths.append(data.draw(st.sampled_from([k for k in range(1, 26) if left % k == 0])))
        left //= lengths[-1]
    lengths.insert(data.draw(st.integers(0, len(lengths))), -1)
    ours, theirs = (part(each).reshape(lengths, order=order) for each in (there, host))
    assert_same(ours, theirs)
    ours[...] = theirs[...] = 0
    assert_same(there, host)


def test_the_spellings_of_transposes_and_shapes(put):
    host = counting((2, 3, 4))
    for change in (
        lambda a: a.T,
        lambda a: a.transpose(),
        lambda a: a.transpose(1, -1, 0),
        lambda a: a[0, 0].transpose(0),
        lambda a: a.reshape(6, 4),
        lambda a: a.reshape(-1),
        lambda a: a[:1, :1, 0].reshape(()),
    ):
        assert_same(change(put(host)), change(host))
    assert_same(put(host).mT, host.swapaxes(1, 2))
    assert put(host).T.copy().strides == host.T.copy().strides
    assert put(host).copy("F").strides == host.copy("F").strides


@pytest.mark.parametrize("kind", KINDS)
def test_parts_and_conjugates(put, kind):
    host = counting((3, 4), kind)
    there = put(host)
    for part in (
        operator.attrgetter("real"),
        operator.attrgetter("imag"),
        lambda a: a.conj(),
        lambda a: a.T[::-2].conj().imag,
    ):
        assert_same(part(there), part(host))
    for each in (there, host):
        each[1].real = 7
        each.real[:, 0] += 2
        if kind[0] == "c":
            each.imag = each.real
    assert_same(there, host)


@pytest.mark.parametrize("kind", ["f8", "c8"])
def test_a_value_may_overlap_its_target(put, kind):
    host = counting((300, 300), kind) / 1024
    there = put(host)
    for a in (there, host):
        a[1:] = a[:-1]
        a[...] = a.T
        a[:, ::-1] = a
        a[2:] += a[:-2]
        a -= a.T
        a += a[7]
        a[...] = a[:, 3]
        a[0, 1:] = a[0, :-1].real
        a += a
    assert_same(there, host)


def test_a_view_keeps_the_memory_and_not_its_base(put):
    host = counting((400, 400), "c16")
    there = put(host)
    base, view = weakref.ref(there), there.T[5::3].imag
    del there
    gc.collect()
    others = [put(np.zeros_like(host)) for _ in range(3)]
    assert base() is None and others
    assert_same(view, host.T[5::3].imag)


def test_work_on_any_view_waits_for_those_to_whom_one_was_exported(put):
    there = put(counting((4, 4)))
    row = there[0]
    assert _views.stream_of(row._view()) != _views.ANY_STREAM
    there[1].__dlpack__()
    assert _views.stream_of(row._view()) == _views.stream_of(there._view()) == _views.ANY_STREAM


@given(views(), st.booleans())
@settings(max_examples=50)
def test_both_protocols_describe_a_view(put, view, versioned):
    shape, part = view
    host = counting(shape, "c16")
    there = put(host)
    ours, theirs = part(there).imag, part(host).imag
    capsule = ours.__dlpack__(max_version=(1, 0) if versioned else None)
    by_dlpack = _views.View(*_native.describe_dlpack(capsule))
    by_interface = SimpleNamespace(__cuda_array_interface__=ours.__cuda_array_interface__)
    for described in (by_dlpack, _views.foreign_view("a", by_interface)):
        assert (described.shape, described.dtype) == (theirs.shape, theirs.dtype)
        if theirs.size:
            assert described.address - address(there) == theirs.ctypes.data - host.ctypes.data
            copy = np.empty_like(theirs)
            _native.tow_copy(None, described, copy, None)
            assert np.array_equal(copy, theirs)


@pytest.mark.gpu("cupy", "torch")
def test_other_libraries_share_a_view_and_keep_it_alive():
    import cupy
    import torch

    host = counting((300, 200), "c16")
    for take in (cupy.from_dlpack, cupy.asarray, torch.from_dlpack, torch.as_tensor):
        there = tw.to_device(host)
        theirs = take(there.T[3::2, 5:].imag)
        theirs += 1
        assert_same(there.imag.T[3::2, 5:], host.imag.T[3::2, 5:] + 1)
        there[0] = theirs[0, 0]
        there[1, :4] = theirs[0, :4]
        assert_same(there[1, :4].real, host.imag[5:9, 3] + 1)
        del there
        tw.zeros(host.shape, complex, memory="device")
        assert theirs.tolist() == (host.imag.T[3::2, 5:] + 1).tolist()
    assert np.array_equal(cupy.asarray(tw.to_device(host)[::-1]).get(), host[::-1])


def test_operations_read_and_write_views(put):
    host = random((40, 50)) + 9 * np.eye(40, 50)
    there = put(host)
    tw.solve(there[:, :40].T, there[:, -1], out=there[::-1, -2])
    np.testing.assert_allclose(host[:, :40].T @ there[::-1, -2].numpy(), host[:, -1], atol=1e-13)
    tw.evaluate("a = 2*a", a=there[::2, 0])
    assert_same(there[:, 0], host[:, 0] * np.tile([2, 1], 20))


# ---- Arithmetic ----

BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]


def outcome(function, *operands):
    try:
        return function(*operands)
    except TypeError:
        return TypeError


# A GPU compiles a kernel for each pair of types, so it takes one of them for each operator.
@pytest.mark.parametrize(
    ("put", "name", "kind"),
    [("posing host", name, kind) for name in BINARY for kind in KINDS]
    + [pytest.param("gpu", *pair, marks=pytest.mark.gpu) for pair in zip(BINARY, cycle(KINDS))],
    indirect=["put"],
)
def test_operators_promote_and_broadcast_as_in_numpy_2(put, name, kind):
    plain, in_place = getattr(operator, name), getattr(operator, f"i{name}")
    others = [counting((3,), each) for each in ("f4", "c16", "i8")]
    others += [2, True, 1.5, 1 - 1j, np.float64(1.5), np.float32(3), np.int8(2), [1, 2, 3]]
    for host in (counting((3,), kind), counting((3, 2), kind).T):
        for other in others:
            theirs = put(other) if isinstance(other, np.ndarray) else other
            # As an array, a NumPy scalar has its say in the type under NumPy 1 too.
            strong = np.atleast_1d(other) if isinstance(other, np.generic) else other
            for function in (plain, lambda a, b: plain(b, a), in_place):
                expected = outcome(function, host.copy("K"), strong)
                there = put(host)
                result = outcome(function, there, theirs)
                if expected is TypeError:
                    assert result is TypeError
                else:
                    assert_same(result, expected, 40 if name == "pow" else 4)
                is_written = function is in_place and expected is not TypeError
                assert result is there if is_written else np.array_equal(there.numpy(), host)


@pytest.mark.parametrize(
    "change",
    [
        "p += 1",
        "p[1:][0] = 0",
        "p[::-1] = t",
        "p -= t",
        "p = p + t",
        "t += t",
        "t[0] = 5; x -= t",
        "u = 3.0 * p; p[...] = 0; x += u",
        "x += t; p *= 2; x /= t",
        "x = t - 3.0 * x",
        "v = t[1:]; v *= 2; x = x * t",
        "t = 0.5 * t; p[0] = 9",
        "tw.evaluate('p = -p', p=p)",
        "tw.solve(np.diag([2.0, 4, 8]), p, out=p)",
        "del p",
    ],
)
def test_a_multiple_has_the_values_that_its_vector_had(put, change):
    ours, theirs = {"tw": tw, "np": np}, {"tw": tw, "np": np}
    for names, place in ((ours, put), (theirs, np.array)):
        names.update(p=place([1.0, 2, 3]), x=place([0.3, 0.5, 0.7]))
        exec(f"t = np.float64(0.1) * p; {change}", names)
    for name in sorted(theirs.keys() & set("ptx")):
        assert_same(ours[name], theirs[name])


@pytest.mark.parametrize("exported_first", [False, True])
def test_a_multiple_is_safe_from_other_libraries(put, exported_first):
    p = put([1.0, 2.0])
    t = None if exported_first else 2.0 * p
    capsule = p.__dlpack__(max_version=(1, 0))
    t = 2.0 * p if exported_first else t
    _native.tow_copy(None, np.zeros(2), _views.View(*_native.describe_dlpack(capsule)), None)
    assert (list(p), list(t)) == ([0, 0], [2, 4])


def test_a_multiple_is_safe_from_a_thread_that_writes_its_vector(put):
    p, total = put(np.zeros(100_000)), put(np.zeros(100_000))
    with ThreadPoolExecutor(2) as pool:
        for _ in range(30):
            t = 2.0 * p
            steps = [pool.submit(operator.iadd, *pair) for pair in ((total, t), (p, 1.0))]
            assert all(step.result() is not None for step in steps)
    assert_same(total, np.full(100_000, 30.0 * 29))


def test_adding_a_multiple_takes_one_formula(put, monkeypatch):
    x, p, evaluate, calls = put([1.0, 2]), put([3.0, 4]), _native.tow_evaluate, []
    monkeypatch.setattr(_native, "tow_evaluate", lambda *each: calls.append(evaluate(*each)))
    x += np.float64(2) * p
    assert list(p - x * 0.5) == [-0.5, -1] and len(calls) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_signs_and_moduli(put, kind):
    host = counting((5, 4), kind) - 8
    for function in (operator.neg, operator.pos, abs):
        assert_same(function(put(host).T[1:]), function(host.T[1:]), 2)
    assert_same(put(host)[:, None] * put(host)[:2], host[:, None] * host[:2])


@pytest.mark.parametrize("source", KINDS)
def test_astype_and_assignment_convert_as_numpy_does(put, source):
    host = (counting((4, 3), source) * 1.3 - 7).astype(source).T
    there = put(host)
    for target in KINDS:
        room = put(np.empty((2, 3, 4), target))
        if source[0] == "c" and target[0] != "c":
            with pytest.warns(np.exceptions.ComplexWarning):
                result, room[:] = there.astype(target), there
            expected = host.real.astype(target)
        else:
            result, room[:], expected = there.astype(target), there, host.astype(target)
        assert_same(result, expected)
        assert_same(room[1], expected)
        assert result.strides == expected.strides
    assert there.astype(source, copy=False) is there
    assert address(there.astype(source)) != address(there)


@given(views(), st.booleans(), st.data())
@settings(max_examples=40)
def test_sums_along_any_axes(put, view, keepdims, data):
    shape, part = view
    host = counting(shape)
    axis = data.draw(st.none() | arrays.valid_tuple_axes(part(host).ndim))
    expected = part(host).sum(axis, keepdims=keepdims)
    assert_same(part(put(host)).sum(axis, keepdims=keepdims), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_long_sums(put, kind):
    host = counting((700, 300), kind)
    wide = host.astype(np.promote_types(kind, "i8"))
    there = put(host)
    for function in (np.sum, lambda a: a.sum(0), lambda a: a.sum(-1), lambda a: a[::2, 1:].sum()):
        assert_same(function(there), function(wide).astype(function(host).dtype), 4)


def test_the_keywords_of_a_sum(put):
    host = counting((5, 4), "f4") / 3
    there = put(host)
    for wanted in ("f8", "i4", "c8"):
        assert_same(there.sum(1, wanted), host.sum(1, wanted), 4)
    assert there.sum(0, out=there[2]).shape == (4,)
    assert_same(there[2], host.sum(0), 4)
    there = put(host)
    assert np.sum(there, where=host > 2, initial=1) == np.sum(host, where=host > 2, initial=1)
    assert np.array_equal(np.sum(there, 0, out=np.empty(4)), host.sum(0, out=np.empty(4)))


@pytest.mark.parametrize("kinds", [("f8", "f8"), ("f4", "c8"), ("c16", "i4"), ("i8", "i4")])
def test_products(put, kinds):
    a, b = counting((2, 4, 3), kinds[0]), counting((3, 4), kinds[1])
    for product in (
        lambda a, b: a @ b,
        lambda a, b: b.T[1:] @ a[0].T,
        lambda a, b: a[1] @ b[:, 2],
        lambda a, b: a[1, ::-1, 0] @ b.T,
        lambda a, b: a[0, 0].conj() @ b[::-1, 1],
        lambda a, b: a[0, :, :0] @ b[0, :0],
        lambda a, b: a @ [1, 2, 3],
        lambda a, b: [[1, 2, 3]] @ b,
    ):
        assert_same(product(put(a), put(b)), product(a, b))
    square = put(a[0, :3])
    square @= square.T
    assert_same(square, a[0, :3] @ a[0, :3].T)


def test_with_a_numpy_array_the_result_is_numpys(put):
    host = counting((3, 3))
    there = put(host)
    for name in ("sub", "matmul", "eq", "lt"):
        function = getattr(operator, name)
        for result in (function(there, host), function(host, there)):
            assert type(result) is np.ndarray and np.array_equal(result, function(host, host))
    assert np.array_equal(np.exp(there), np.exp(host))
    total = np.zeros((3, 3))
    total += there
    there[...] += total[0]
    assert_same(there, host + host[0])


def test_what_programs_for_0_2_0_rely_on(put):
    host = counting((2, 3), "complex128")
    there, twin = put(host), put(host)
    assert there and [twin, there].index(there) == 1 and there != twin
    for call in (np.real, np.imag, np.transpose, np.shape, np.iscomplexobj, np.sum):
        assert type(call(there)) is type(call(host))
        assert np.array_equal(call(there), call(host))
    assert type(np.sum(a=there, axis=0)) is type(np.reshape(there, -1)) is np.ndarray
    assert np.array_equal(np.concatenate([there, twin]), np.concatenate([host, host]))
    with pytest.raises(TypeError):
        np.copyto(there, host)
    square = host.T @ host
    for result, expected in [
        (operator.iadd(there, host), 2 * host),
        (operator.imatmul(there, square), host @ square),
    ]:
        assert type(result) is np.ndarray and np.array_equal(result, expected)
    assert_same(there, host)


@pytest.mark.parametrize(
    "statement",
    [
        "z = y.max(), y.argmin(axis=1), y.mean(0), y.round(1), y.tolist(), y.dot(y.T), y.flatten()",
        "z = y[y > 3], y[[1, 0]], y[:, np.array([2, 0])], y[0][place(np.array([2, 1]))]",
        "z = str(y), f'{y}'",
        "y[y > 3] = 0",
        "y[::-1][[0], 1:] = y[0, :2]",
        "y[:, ::-1].sort(); y[0].fill(7)",
    ],
)
def test_a_multiple_by_numpys_scalar_serves_as_the_numpy_array_that_0_2_0_gave(put, statement):
    def outcome(place):
        names = {"np": np, "place": place, "y": np.sqrt(2) * place(counting((2, 3))), "z": ()}
        exec(statement, names)
        return np.asarray(names["y"]), names["z"]

    np.testing.assert_equal(outcome(put), outcome(np.asarray))


def test_comparisons_and_numbers(put):
    host = counting((2, 3))
    there = put(host)
    assert np.array_equal(there > 2, host > 2) and np.array_equal(there != 1, host != 1)
    assert np.array_equal(there <= there[0], host <= host[0])
    assert there not in (None, "text") and {there: 1}[there] == 1
    number = tw.matmul(there[0], there[0])
    assert isinstance(number, tw.DeviceArray) and 13 < number <= 14 and number
    assert (float(number), int(number), complex(number), number.item()) == (14,) * 4
    assert f"{number:.1f}" == "14.0" and "abc"[put(np.int32(1))] == "b"
    assert len(there) == 2 and [list(row) for row in there] == host.tolist()


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("a[2]", IndexError, "index 2 is out of bounds for axis 0 with size 2"),
        ("a[0, -4] = 1", IndexError, "out of bounds for axis 1"),
        ("a[0, 0, 0]", IndexError, "2 axes, but 3"),
        ("a[..., ...]", IndexError, "one ellipsis"),
        ("a[[0, 2]] = 0", IndexError, "index 2 is out of bounds"),
        ("a.ravel()[0] = 0", ValueError, "read-only"),
        ("a[True]", IndexError, "integers, slices"),
        ("a[1.0]", IndexError, "integers, slices"),
        ("a[::0]", ValueError, "zero"),
        ("a[(None,) * 7]", ValueError, "at most 8"),
        ("a[0] = [1, 2]", ValueError, r"shape \(2,\) cannot be assigned to one of shape \(3,\)"),
        ("a[0] = a", ValueError, "cannot be assigned"),
        ("a[0] = 1j", TypeError, "complex"),
        ("a[0] = np.ma.masked_equal([1, 2, 3], 2)", TypeError, "masked"),
        ("a.imag = 1", TypeError, "no imaginary part"),
        ("a.reshape(4, -1)", ValueError, "6 elements cannot take"),
        ("a.reshape(-1, -1)", ValueError, "cannot take"),
        ("a.reshape(-2, -3)", ValueError, "cannot take"),
        ("a.reshape(6, order='K')", ValueError, "order must be"),
        ("a.transpose(0)", ValueError, "2 axes"),
        ("a.transpose(0, 0)", ValueError, "twice"),
        ("a[0].mT", np.exceptions.AxisError, "out of bounds"),
        ("a.sum(2)", np.exceptions.AxisError, "out of bounds"),
        ("a.sum(0, out=a[:, 0])", ValueError, "out has shape"),
        ("a.astype(bool)", TypeError, "must be one of"),
        ("a + a.T", ValueError, "do not broadcast"),
        ("a[0] += a", ValueError, "broadcast"),
        ("a *= 1j", TypeError, "cannot hold"),
        ("a + None", TypeError, "unsupported operand"),
        ("a @ a[:, 0]", ValueError, "do not match"),
        ("a @ 2", TypeError, "unsupported operand"),
        ("float(a)", TypeError, "not a number"),
        ("list(a[0, 0, ...])", TypeError, "no length"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(put, statement, error, message):
    there = put(counting((2, 3)))
    with pytest.raises(error, match=message):
        exec(statement, {"a": there, "np": np})
    assert_same(there, counting((2, 3)))


# ---- One script for every machine ----


@pytest.mark.parametrize("kind", KINDS)
def test_zeros(put, kind):
    for shape, order in [((300, 70), "F"), ((3, 4, 5), "C"), ((), "C"), ((0, 2), "C")]:
        put(np.ones(shape, kind))  # whose memory comes round again
        assert_same(tw.zeros(shape, kind, order, memory="device"), np.zeros(shape, kind))
        for memory in ("host", "pinned"):
            host = tw.zeros(shape, kind, order, memory)
            assert (host.shape, host.dtype) == (shape, kind) and not host.any()
            assert host.flags[order]


def test_auto_memory_is_the_gpus_if_there_is_one(device):
    entries = tw.Operator("index(0) + 0.5*index(1)", (2, 3))
    for asked in ["cpu", "auto"] if device == "cpu" else ["auto", device]:
        wanted = tw.DeviceArray if asked != "cpu" and tw.devices() else np.ndarray
        with tw.Context(device=asked):
            made = [tw.empty(3, memory="auto"), tw.zeros(3, memory="auto")]
            made += [tw.to_device(each, memory="auto") for each in ([1, 2], entries)]
        made.append(tw.zeros(3, memory="auto", device=asked))
        assert {type(each) for each in made} == {wanted}
        values = [np.asarray(each).tolist() for each in made[1:4]]
        assert values == [[0, 0, 0], [1, 2], [[0, 0.5, 1], [1, 1.5, 2]]]


def test_auto_memory_is_the_hosts_when_the_gpu_has_no_room_unless_that_was_asked_for():
    with tw.Context(device="auto", memory_limit=1000):
        assert type(tw.zeros(1000, memory="auto")) is np.ndarray
        with pytest.raises(tw.DeviceError):
            tw.zeros(1000, memory="auto", device="cuda")
    with pytest.raises(ValueError, match="memory must be one of 'device', 'auto'"):
        tw.to_device([1], memory="host")


def conjugate_gradients(a, b):
    x = tw.zeros(b.shape, b.dtype, memory="auto")
    r, p = b.copy(), b.copy()
    first = squared = (r.conj() @ r).real
    while squared > 1e-24 * first:
        q = a @ p
        step = squared / (p.conj() * q).sum().real
        x += step * p
        r -= step * q
        squared, before = (r.conj() @ r).real, squared
        p = r + squared / before * p
    return x


def positive_definite(n, dtype):
    a = random((n, n), dtype)
    return a + a.conj().T + 4 * np.sqrt(n) * np.eye(n), random((n,), dtype, 1)


@pytest.mark.parametrize("kind", ["f8", "c16"])
def test_conjugate_gradients_run_on_this_machine(kind):
    a, b = positive_definite(200, kind)
    x = conjugate_gradients(*(tw.to_device(each, memory="auto") for each in (a, b)))
    assert np.linalg.norm(b - a @ np.asarray(x)) < 2e-12 * np.linalg.norm(b)


@pytest.mark.parametrize("kind", ["f8", "c16"])
def test_conjugate_gradients_move_only_scalars_across_the_bus(put, kind, request, monkeypatch):
    a, b = positive_definite(200, kind)
    there, on_host, places = (put(a), put(b)), [], set()

    def watched(function):
        def call(*arguments):
            names = [v for each in arguments if isinstance(each, dict) for v in each.values()]
            for each in (*arguments, *names):
                is_host = isinstance(each, np.ndarray) or getattr(each, "device", 0) < 0
                on_host.extend([math.prod(each.shape)] if is_host else [])
            function(*arguments)
            places.add(tw.last_report().device)

        return call

    for name in ("tow_copy", "tow_evaluate", "tow_matmul"):
        monkeypatch.setattr(_native, name, watched(getattr(_native, name)))
    x = conjugate_gradients(*there)
    assert set(on_host) == {1}
    assert places == {"cuda:0" if request.node.get_closest_marker("gpu") else "cpu"}
    assert np.linalg.norm(b - a @ x.numpy()) < 2e-12 * np.linalg.norm(b)
