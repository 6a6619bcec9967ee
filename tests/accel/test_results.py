"""A call gives what the original would, whether it is taken or not."""

import inspect
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.linalg as sl

import towline as tw

nl = np.linalg
N = 70


@contextmanager
def accelerated(device, **settings):
    tw.accel.install()
    try:
        with tw.Context(device=device, **settings):
            yield
    finally:
        tw.accel.uninstall()


def ran_on(call):
    """The result, and the device of Towline's last operation in it, if there was one."""
    tw.evaluate("x + 1", x=np.ones(1), device="cpu")
    before = tw.last_report().method
    result = call()
    return result, tw.last_report().device if tw.last_report().method != before else None


def random(dtype, *shape, order="C"):
    parts = np.random.default_rng(shape).uniform(-1, 1, (2, *shape))
    values = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return values.astype(dtype, order)


def problem(dtype, order="C", stack=()):
    """A general, a Hermitian positive definite and a tall matrix, and right-hand sides."""
    a = random(dtype, *stack, N, N) / N + np.diag(np.linspace(0.5, 1.5, N)).astype(dtype)
    h = (a + a.conj().swapaxes(-1, -2)) / 2
    arrays = a, h, random(dtype, *stack, N, 30), random(dtype, *stack, N, 5)
    return [np.asarray(each, order=order) for each in arrays]


def hidden(h):
    """Its upper triangle is wrong."""
    return np.where(np.tri(N, dtype=bool), h, 3).astype(h.dtype)


def sized(*arrays):
    """For vectors whose signs and phases are free."""
    return tuple(np.abs(each) for each in arrays)


def in_order(values, vectors):
    order = np.argsort((values.real + values.imag / 100).astype(float), -1)
    return np.take_along_axis(values, order, -1), np.abs(
        np.take_along_axis(vectors, order[..., None, :], -1)
    )


def first(values):
    return in_order(values, values[..., None, :])[0]


# Each call, and what of its result is determined.
CALLS = {
    "numpy solve": (lambda a, h, t, b: nl.solve(a, b), None),
    "numpy solve, a vector": (lambda a, h, t, b: nl.solve(a, np.ones(N, "f")), None),
    "numpy inv": (lambda a, h, t, b: nl.inv(a), None),
    "numpy det": (lambda a, h, t, b: nl.det(a), None),
    "numpy slogdet": (lambda a, h, t, b: nl.slogdet(a), None),
    "numpy cholesky": (lambda a, h, t, b: nl.cholesky(hidden(h)), None),
    "numpy qr": (lambda a, h, t, b: nl.qr(t), sized),
    "numpy qr, complete": (lambda a, h, t, b: nl.qr(t, "complete"), lambda q, r: sized(r)),
    "numpy qr, r": (lambda a, h, t, b: nl.qr(t, "r"), sized),
    "numpy eigh": (lambda a, h, t, b: nl.eigh(hidden(h)), sized),
    "numpy eigvalsh": (lambda a, h, t, b: nl.eigvalsh(h, "U"), None),
    "numpy eig": (lambda a, h, t, b: nl.eig(a), in_order),
    "numpy eigvals": (lambda a, h, t, b: nl.eigvals(a), first),
    "numpy svd": (lambda a, h, t, b: nl.svd(t, False), sized),
    "numpy pinv": (lambda a, h, t, b: nl.pinv(t), None),
    "numpy cond": (lambda a, h, t, b: nl.cond(a), None),
    "numpy matrix_rank": (lambda a, h, t, b: nl.matrix_rank(t), None),
    "numpy product": (lambda a, h, t, b: a @ t, None),
    "numpy product with a transpose": (lambda a, h, t, b: t.swapaxes(-1, -2) @ t, None),
    "scipy solve": (lambda a, h, t, b: sl.solve(a, b), None),
    "scipy solve, pos": (lambda a, h, t, b: sl.solve(hidden(h), b, True, assume_a="pos"), None),
    "scipy solve, sym": (lambda a, h, t, b: sl.solve(a, b, assume_a="sym"), None),
    "scipy inv": (lambda a, h, t, b: sl.inv(a=a), None),
    "scipy det": (lambda a, h, t, b: sl.det(a), None),
    "scipy lu_factor": (lambda a, h, t, b: sl.lu_factor(a), None),
    "scipy lu_solve": (lambda a, h, t, b: sl.lu_solve((a, np.full(N, N - 1)), b, 2), None),
    "scipy cholesky": (lambda a, h, t, b: sl.cholesky(h), None),
    "scipy cho_factor": (lambda a, h, t, b: sl.cho_factor(hidden(h), True), None),
    "scipy cho_solve": (lambda a, h, t, b: sl.cho_solve((hidden(h), True), b), None),
    "scipy solve_triangular": (lambda a, h, t, b: sl.solve_triangular(a, b, "C"), None),
    "scipy qr": (lambda a, h, t, b: sl.qr(t, mode="economic"), sized),
    "scipy eigh": (lambda a, h, t, b: sl.eigh(hidden(h), h + np.eye(N, dtype="f")), sized),
    "scipy eigh, a part": (lambda a, h, t, b: sl.eigh(h, subset_by_index=[3, 9]), sized),
    "scipy eigvalsh": (lambda a, h, t, b: sl.eigvalsh(h), None),
    "scipy eig": (lambda a, h, t, b: sl.eig(a), in_order),
    "scipy svd": (lambda a, h, t, b: sl.svd(t, False), sized),
    "scipy pinv": (lambda a, h, t, b: sl.pinv(t), None),
    "scipy lstsq": (lambda a, h, t, b: sl.lstsq(t, b), None),
}
OF_ONE_MATRIX = {
    "numpy lstsq": (lambda a, h, t, b: nl.lstsq(t, b), None),
    "numpy dot product": (lambda a, h, t, b: np.dot(a, t), None),
    "numpy matrix": (lambda a, h, t, b: nl.inv(a.view(np.matrix)), None),
    "numpy masked array": (lambda a, h, t, b: nl.solve(a, np.ma.array(b)), None),
    "scipy matrix": (lambda a, h, t, b: sl.solve(a.view(np.matrix), b.view(np.matrix)), None),
    "scipy solve, a vector": (lambda a, h, t, b: sl.solve(a, np.arange(N)), None),
    "scipy lstsq, a vector": (lambda a, h, t, b: sl.lstsq(t, b[:, 0]), None),
    "scipy lstsq, wide": (lambda a, h, t, b: sl.lstsq(t.T, b[:30]), None),
    "scipy lstsq, of low rank": (lambda a, h, t, b: sl.lstsq(t[:, [0, 1, 0]], b, 1e-4), None),
    "scipy eigvalsh, a part": (lambda a, h, t, b: sl.eigvalsh(h, subset_by_value=(0, 0.8)), None),
}
EVERY_CALL = CALLS | OF_ONE_MATRIX


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def form(result):
    """Everything but the values."""

    def of(part):
        by_columns = np.ndim(part) == 2 and part.strides[0] < part.strides[1]
        return type(part), np.shape(part), np.asarray(part).dtype, by_columns

    return type(result), [of(part) for part in parts(result)]


def assert_taken_and_alike(name, arrays, device):
    call, determined = EVERY_CALL[name]
    theirs = call(*arrays)
    copies = [each.copy() for each in arrays]
    with accelerated(device):
        ours, place = ran_on(lambda: call(*arrays))
    assert place == device and form(ours) == form(theirs)
    assert all((each == copy).all() for each, copy in zip(arrays, copies, strict=True))
    if determined:
        ours, theirs = determined(*parts(ours)), determined(*parts(theirs))
    # Vectors are as sensitive as their values are close.
    tolerance = np.finfo(arrays[0].dtype).eps * (2e4 if determined else 500)
    for mine, other in zip(parts(ours), parts(theirs), strict=True):
        np.testing.assert_allclose(mine, other, tolerance, tolerance)


@pytest.mark.parametrize(("dtype", "order"), ["fC", "dF", "FF", "DC", "dC"])
@pytest.mark.parametrize("name", EVERY_CALL)
def test_a_taken_call_has_the_originals_form_and_values(name, dtype, order, device):
    assert_taken_and_alike(name, problem(dtype, order), device)


@pytest.mark.parametrize("name", CALLS)
def test_so_has_a_stack(name, device):
    assert_taken_and_alike(name, problem("D", stack=(2, 1)), device)


def outcome(call, arrays):
    """The result's bytes or the exception, and the warnings with the modules that they blame."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(*arrays)
            ending = form(result), [np.asarray(part).tobytes() for part in parts(result)]
        except Exception as error:
            ending = type(error), str(error), error.__context__ is None
    places = [(each.filename, each.lineno) if each.filename == __file__ else () for each in caught]
    return ending, [(each.category, str(each.message)) for each in caught], places


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", EVERY_CALL)
def test_a_nan_or_an_infinity_gets_the_originals_own_answer(name, value, device):
    if value == np.inf and name in ("numpy svd", "numpy pinv", "numpy lstsq"):
        value = np.nan  # LAPACK's own iteration may never end on an infinity
    call, arrays = EVERY_CALL[name][0], problem("d")
    for each in arrays:
        each[2, 2] = value
    theirs = outcome(call, arrays)
    with accelerated(device):
        assert outcome(call, arrays) == theirs


def singular():
    return problem("d")[0] * (np.arange(N) != 9)


def badly_scaled():
    return problem("d")[0] * np.logspace(0, -30, N)[:, None]


def with_nan_above():
    return np.where(np.tri(N, dtype=bool), problem("d")[1], np.nan)


DOUBTFUL = {
    "numpy solve, singular": lambda: nl.solve(singular(), np.ones(N)),
    "numpy inv, ill-conditioned": lambda: nl.inv(sl.hilbert(N)),
    "numpy det, overflow": lambda: nl.det(1e10 * problem("d")[0]),
    "numpy slogdet, singular": lambda: nl.slogdet(singular()),
    "numpy cholesky, indefinite": lambda: nl.cholesky(-problem("d")[1]),
    "numpy solve, shapes": lambda: nl.solve(problem("d")[0], np.ones(N + 1)),
    "numpy inv, float16": lambda: nl.inv(np.eye(3, dtype="e")),
    "numpy lstsq, rank by rounding": lambda: nl.lstsq(np.ones((N, 9)), np.ones(N), -1),
    "scipy solve, singular": lambda: sl.solve(singular(), np.ones(N)),
    "scipy solve, ill-conditioned": lambda: sl.solve(sl.hilbert(N), np.ones(N)),
    "scipy solve, badly scaled": lambda: sl.solve(badly_scaled(), np.ones(N)),
    "scipy solve, masked": lambda: sl.solve(np.ma.array(problem("d")[0]), np.ones(N)),
    "scipy solve, no such keyword": lambda: sl.solve(np.eye(N), np.ones(N), upper=True),
    "scipy solve, NaN unread": lambda: sl.solve(with_nan_above(), np.ones(N), True, assume_a="pos"),
    "scipy solve, NaN unchecked": lambda: sl.solve(
        with_nan_above(), np.ones(N), check_finite=False
    ),
    "scipy inv, ill-conditioned": lambda: sl.inv(sl.hilbert(N)),
    "scipy lu_factor, singular": lambda: sl.lu_factor(singular()),
    "scipy lu_solve, singular": lambda: sl.lu_solve((np.zeros((N, N)), np.arange(N)), np.ones(N)),
    "scipy cholesky, NaN unread": lambda: sl.cholesky(with_nan_above(), True),
    "scipy solve_triangular, singular": lambda: sl.solve_triangular(singular(), np.ones(N)),
    "scipy eigh, no such driver": lambda: sl.eigh(problem("d")[1], driver="new"),
    "scipy eigh, b indefinite": lambda: sl.eigh(problem("d")[1], -np.eye(N)),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_call_gets_the_originals_bits_errors_and_warnings(name, device):
    theirs = outcome(DOUBTFUL[name], ())
    with accelerated(device):
        assert outcome(DOUBTFUL[name], ()) == theirs


def test_a_filter_for_numpys_module_still_silences_numpy():
    with accelerated("cpu"), warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", module="numpy.linalg")
        assert np.isinf(DOUBTFUL["numpy det, overflow"]())


def test_pinv_does_not_take_towlines_rounding_for_a_singular_value(device):
    a = random("d", N, 3) @ random("d", 3, N)
    theirs = nl.pinv(a)
    with accelerated(device):
        np.testing.assert_allclose(nl.pinv(a), theirs, atol=1e-12 * np.abs(theirs).max())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: sl.solve(a, b, overwrite_a=True, overwrite_b=True, assume_a="gen"),
        lambda a, b: sl.lu_factor(a, overwrite_a=True)[0],
        lambda a, b: sl.cholesky(a, overwrite_a=True),
        lambda a, b: sl.inv(a, overwrite_a=True),
        lambda a, b: sl.solve_triangular(a, b, overwrite_b=True),
    ],
)
def test_results_are_left_in_the_arrays_where_scipy_leaves_them(call, order, device):
    def run():
        _, a, _, b = problem("d", order)
        result = call(a, b)
        return [np.shares_memory(result, each) for each in (a, b)], (result, a, b)

    shared, arrays = run()
    with accelerated(device):
        (also_shared, ours), place = ran_on(run)
    assert place == device and also_shared == shared
    for mine, other in zip(ours, arrays, strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-12)


@pytest.mark.parametrize("name", EVERY_CALL)
def test_whatever_fails_on_the_device_goes_to_the_original(name, device):
    call, arrays = EVERY_CALL[name][0], problem("D")
    theirs = outcome(call, arrays)
    # A GPU that is not there, or one without room.
    with accelerated("cuda:99" if device == "cpu" else device, memory_limit=1):
        assert outcome(call, arrays) == theirs


def test_threads_call_at_once(device):
    a, _, _, b = problem("D")

    def work(scale):
        with tw.Context(device=device):
            x, place = ran_on(lambda: (nl.solve, sl.solve)[scale % 2](scale * a, b))
            return place, np.abs(scale * a @ x - b).max()

    with accelerated(device), ThreadPoolExecutor(4) as pool:
        for place, error in pool.map(work, range(1, 17)):
            assert place == device and error < 1e-13


def test_functions_keep_their_identity_or_at_least_their_looks():
    numpys, scipys = nl.solve, sl.solve
    with accelerated("cpu"):
        assert nl.solve is numpys and sl.solve is not scipys
        assert (sl.solve.__name__, sl.solve.__doc__) == ("solve", scipys.__doc__)
        assert pickle.loads(pickle.dumps(sl.solve)) is sl.solve
        assert inspect.signature(sl.solve) == inspect.signature(scipys)
        assert inspect.isroutine(sl.solve) and repr(sl.solve) == repr(scipys)
        assert np.ones((1, 1)).view(type("Own", (np.ndarray,), {"det": sl.det})).det() == 1
    assert sl.solve is scipys


def test_after_uninstalling_nothing_is_taken_even_through_a_kept_name():
    a = problem("d")[0]
    with tw.Context(device="cpu"):
        for _ in range(2):
            tw.accel.install()
            tw.accel.install()
            calls = [sl.inv, nl.inv, lambda a: a @ a]
            assert [ran_on(lambda f=f: f(a))[1] for f in calls] == ["cpu"] * 3
            tw.accel.uninstall()
            assert [ran_on(lambda f=f: f(a))[1] for f in calls] == [None] * 3
    tw.accel.uninstall()
