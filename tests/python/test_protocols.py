"""DLPack and __cuda_array_interface__ on host memory, with NumPy as the other library."""

from types import SimpleNamespace

import numpy as np
import pytest

import towline as tw
from problems import B, M, X, assert_near, assert_solves, system
from towline import _native, _views


def by_interface(array, **changes):
    interface = {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "data": (array.ctypes.data, not array.flags.writeable),
        "strides": None if array.flags.c_contiguous else array.strides,
    }
    return SimpleNamespace(__cuda_array_interface__=interface | changes, array=array)


def by_dlpack(array, versioned=True):
    """Claims to be managed memory, whose address decides where it is."""

    def export(stream, **keywords):
        assert stream == 1
        if keywords and not versioned:
            raise TypeError("unexpected keyword argument")
        return array.__dlpack__(**keywords)

    return SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: (13, 0), dtype=array.dtype)


@pytest.mark.parametrize("wrap", [by_interface, by_dlpack])
@pytest.mark.parametrize("layout", [np.s_[:, :], np.s_[::-1, :], np.s_[:, ::-1]])
def test_foreign_arrays_are_read_and_written_where_they_lie(device, dtype, wrap, layout):
    a, b = system(20, 6, dtype)
    x = np.zeros((3, 40), dtype).T[::2]
    tw.solve(wrap(a[layout]), wrap(b[:, ::2]), out=wrap(x), device=device)
    assert_solves(a[layout], b[:, ::2], x)


@pytest.mark.parametrize("wrap", [by_interface, by_dlpack])
def test_foreign_types_are_converted_or_refused(wrap):
    assert_near(tw.solve(wrap(M.astype(np.int32)), B, out=np.empty(2)), X)
    with pytest.raises(TypeError, match="solve: a has type float16"):
        tw.solve(wrap(M.astype(np.float16)), B)


@pytest.mark.parametrize("wrap", [by_interface, by_dlpack])
def test_a_read_only_foreign_array_is_no_output(wrap):
    with pytest.raises(ValueError, match="out is read-only"):
        tw.solve(M, B, out=wrap(X))


def test_a_capsule_without_a_version_is_never_written():
    a, b = system(50)
    given = np.asfortranarray(a)
    x = tw.solve(by_dlpack(given, versioned=False), b, out=np.empty(50), overwrite_a=True)
    assert_solves(a, b, x)
    assert np.array_equal(given, a)


def test_a_refused_capsule_falls_back_to_the_interface():
    def refuse(**keywords):
        raise BufferError("on another GPU")

    a = SimpleNamespace(__dlpack__=refuse, __dlpack_device__=lambda: (2, 0))
    with pytest.raises(BufferError, match="on another GPU"):
        tw.solve(a, B)
    vars(a).update(vars(by_interface(M)))
    assert_near(tw.solve(a, B), X)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"mask": by_interface(M)}, ValueError, "masked"),
        ({"strides": (8,)}, ValueError, "2 axes, but 1 strides"),
        ({"shape": (2, -2)}, ValueError, "solve: a"),
        ({"typestr": ">f8"}, TypeError, "solve: a has type >f8"),
    ],
)
def test_a_bad_interface_is_refused(changes, error, message):
    with pytest.raises(error, match=message):
        tw.solve(by_interface(M, **changes), B)


@pytest.mark.parametrize(
    ("interfaces", "stream"),
    [
        ([{"stream": 77}, {"stream": 77}, {}], 77),
        ([{"stream": 77}, {"stream": 2}], _views.ANY_STREAM),
        ([{"stream": 77}, {"version": 2}], _views.ANY_STREAM),
    ],
)
def test_a_call_waits_for_the_one_stream_named_or_else_for_the_device(interfaces, stream):
    views = [_views.foreign_view("a", by_interface(M, **each)) for each in interfaces]
    assert _views.stream_of(B, *views) == stream


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize("kind", ["f4", "f8", "c8", "c16", "i4", "i8"])
def test_an_exported_buffer_is_shared_and_outlives_its_first_owner(kind, versioned):
    values = np.arange(300_000).reshape(600, 500)
    array = tw.empty(values.shape, kind, "F")
    array[...] = values
    address, capsule = array.ctypes.data, _native.export_dlpack(array.base.buffer, versioned, False)
    del array
    imported = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **keywords: capsule))
    assert (imported.ctypes.data, imported.dtype) == (address, kind)
    assert np.array_equal(imported, values)
    with pytest.raises(BufferError, match="no unused capsule"):
        _native.describe_dlpack(capsule)
