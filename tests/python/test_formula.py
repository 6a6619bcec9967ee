"""What a formula may say, and the arrays that it takes."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import towline as tw

GREEN = "r = hypot(x - xt, y - yt); where(r > 0, exp(-1j*k*r)/r, 0)"


@pytest.fixture
def run(device):
    def evaluate(text, **names):
        result = tw.evaluate(text, device=device, **names)
        assert tw.last_report().device == device
        return result

    return evaluate


def test_an_assignment_writes_into_its_array(run):
    z = np.array([1 + 1j])
    assert run("z = z*z", z=z) is None
    assert z == 2j


def test_the_greens_function_fills_a_matrix(run):
    x, y = np.random.default_rng(0).random((2, 700))
    r = np.hypot(x[:, None] - x, y[:, None] - y)
    wanted = np.exp(-2j * r) / np.where(r > 0, r, np.inf)
    g = run(GREEN, x=x[:, None], xt=x, y=y[:, None], yt=y, k=2.0)
    assert_allclose(g, wanted, rtol=1e-14, strict=True)
    assert g.flags.c_contiguous


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("1d0 + 1e0 + 1.D+1 + .5 + 5. + 2.5_dp + 1E-1", 20.1),
        ("1j * 2J + 1.5e0j", -2 + 1.5j),
        ("EXP(0) + Sqrt(4) + BESSEL_J0(0) + ArcTan2(0, 1)", 4.0),
        ("-2**2 + 2**3**2 + 2**-1", 508.5),
        ("1/2 + 7//2 + -7 % 3", 5.5),
        ("10**20", 1e20),
        ("2**62 + 1", 2**62 + 1),
        ("a = 2\n\n  a *= 3  # a comment\r\n a **= 2;; a /= 4; (a +\n 1);", 10.0),
        ("1 < 2 .AND. .not. 2 .lt. 1 .or. .false.", True),
        ("(1 /= 1) or not 1.eq.1 || True && (2 >= 3)", False),
        ("merge(1, 2, 1 > 0) + aimag(conjg((1, -2))) + dble(sign(3, -1)) + modulo(-1, 3)", 2.0),
        ("max(1, 5, 3) + min(4, 2) + clip(9, 0, 1) + int(-2.7) + real(cmplx(3, 4))", 9.0),
        ("θ = pi; cos(θ)", -1.0),
        ("1e999 == inf", True),
    ],
)
def test_what_fortran_and_python_users_type_is_accepted(text, wanted):
    result = tw.evaluate(text)
    assert result == pytest.approx(wanted, rel=1e-15, abs=0)
    assert type(result.item()) is type(wanted)


@pytest.mark.parametrize(
    ("text", "error", "column", "words"),
    [
        ("x^2", tw.CompileError, 2, "**"),
        ("1 + sqr(x)", tw.CompileError, 5, "did you mean sqrt?"),
        ("x + omgea", tw.CompileError, 5, "did you mean omega?"),
        ("X = 1", tw.CompileError, 1, "did you mean x?"),
        ("t = x", tw.CompileError, 1, "no effect"),
        ("θ = 1; 2x", tw.CompileError, 9, "2*x"),
        ("exp(x", tw.CompileError, 4, "never closed"),
        ("x)", tw.CompileError, 2, "expected an operator"),
        ("x +", tw.CompileError, 4, "the end"),
        ("x; x", tw.CompileError, 1, "not used"),
        ("0 < x < 1", tw.CompileError, 7, "chained"),
        ("x > 0 & x < 1", TypeError, 7, "parentheses"),
        ("np.exp(x)", tw.CompileError, 3, "exp(x)"),
        ("x[0:1]", tw.CompileError, 4, "slices"),
        ("x(1)", tw.CompileError, 1, "subscripts"),
        ("hypot(x)", tw.CompileError, 1, "2 arguments, not 1"),
        ("mod(x, 2)", tw.CompileError, 1, "fmod"),
        ("index(x)", tw.CompileError, 1, "axis"),
        ("1_000", tw.CompileError, 2, "underscore"),
        ("2*j", tw.CompileError, 3, "1j"),
        ('x"; } //', tw.CompileError, 2, "no meaning"),
        ("j0(1j*x)", TypeError, 1, "complex128"),
        ("1j*x < 1", TypeError, 6, "complex128"),
        ("x = 1j*x", TypeError, 1, "real()"),
        ("n = x", TypeError, 1, "int()"),
        ("omega = x", ValueError, 1, "is a number"),
        ("n + 2**40", ValueError, 3, "int32"),
        ("n**-1", ValueError, 2, "negative"),
    ],
)
def test_an_error_points_at_its_column(text, error, column, words):
    x = np.ones(3)
    with pytest.raises(error) as caught:
        tw.evaluate(text, x=x, n=np.ones(3, "i4"), omega=2.0)
    message, line, mark = str(caught.value).split("\n")
    assert message.startswith(f"evaluate: column {column}: ")
    assert words in message
    assert (line, mark) == (f"  {text}", " " * (column + 1) + "^")
    assert_array_equal(x, 1)


def test_an_error_in_a_longer_text_gives_its_line():
    with pytest.raises(tw.CompileError, match=r"line 2, column 3: .*\n  a \$\$\n"):
        tw.evaluate("a = 1\na $$\na")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x+" * 10**7 + "x", "longer than 16384"),
        ("(" * 8000 + "x", "100 deep"),
        ("-" * 8000 + "x", "100 deep"),
        ("x**" * 5000 + "x", "100 deep"),
        ("x+" * 2001 + "x", "2000 operations"),
        (" ; ", "empty"),
    ],
    ids=lambda each: each[:12],
)
def test_the_limits_are_stated(text, words):
    with pytest.raises(tw.CompileError, match=words):
        tw.evaluate(text, x=np.ones(1))


def test_a_formula_at_the_limits_runs_on_a_small_stack(run):
    results = []
    names = {f"a{k}": np.full(5, k) for k in range(127)}
    threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(
            target=lambda: results.extend(
                [
                    run("abs(" * 100 + "x" + ")" * 100, x=-np.ones(3)),
                    run("+".join(f"x*{k}" for k in range(660)), x=np.ones(3)),
                    run("+".join(f"sin(x+{k})" for k in range(100)), x=np.zeros(3)),
                    run("+".join(names), **names),
                ]
            )
        )
        thread.start()
    finally:
        threading.stack_size(0)
    thread.join()
    wanted = [1, sum(range(660)), np.sin(np.arange(100)).sum(), sum(range(127))]
    assert [each[0] for each in results] == pytest.approx(wanted, rel=1e-13)


def test_python_numbers_are_weak_and_numpys_are_not():
    x = np.ones(2, "f4")
    for k in (2, 2.0, 2j, True, np.float64(2), np.int32(2), np.array(2.0), np.True_, 10**30):
        result = tw.evaluate("x * (k + 1)", x=x, k=k)
        assert_array_equal(result, x * (k + 1), strict=True)


def test_other_element_types_and_lists_are_converted(run):
    swapped, mask = np.array([1.0, 2.0], ">f8"), np.zeros(2, bool)
    small = np.array([200, 100], "u1")
    total = run("s = s*2; mask = s > 3; small + l", s=swapped, mask=mask, small=small, l=[100, 1])
    assert (swapped.tolist(), mask.tolist(), total.tolist()) == ([2, 4], [False, True], [300, 101])
    assert_array_equal(run("~mask", mask=mask), np.array([True, False]), strict=True)
    longer = [np.ones(2, "g")] * (np.finfo("g").bits > 64)  # on Windows it is double
    for bad in (np.ones(2, "u8"), *longer, "text", None, np.ma.ones(2)):
        with pytest.raises(TypeError, match="evaluate: x"):
            run("x + 1", x=bad)


def test_what_cannot_be_written_is_refused(run):
    x = np.arange(6.0)
    for target in ([0.0] * 6, np.broadcast_to(x, (6,)), np.float64(1)):
        with pytest.raises(ValueError, match="y is read-only"):
            run("y = x", x=x, y=target)
    with pytest.raises(ValueError, match=r"y is a vector of 1, but .* a vector of 6"):
        run("y = x", x=x, y=np.ones(1))
    with pytest.raises(ValueError, match="y is a vector of 5 and x is a vector of 6"):
        run("x + y", x=x, y=np.ones(5))
    with pytest.raises(ValueError, match="share memory"):
        run("a = 1; b = 2", a=x[1:], b=x[:-1])
    with pytest.raises(ValueError, match=r"index\(1\) names no axis"):
        run("x = index(1)", x=x)
    with pytest.raises(ValueError, match="null"):
        run("x\0 + 1", x=x)
    assert_array_equal(x, np.arange(6))


def test_out_receives_the_last_expression(run):
    for out in (np.zeros((2, 3), "f4"), np.zeros((2, 3), ">c16")):
        assert run("10*index(0) + index(-1) + x", x=0.5, out=out) is out
        assert_array_equal(out, [[0.5, 1.5, 2.5], [10.5, 11.5, 12.5]])


def test_every_name_is_read_before_any_is_written(run):
    a, b = np.arange(300001.0), -np.arange(300001.0)
    run("t = a; a = b; b = t", a=a, b=b)
    assert_array_equal(a, -np.arange(300001))
    run("a = b", a=b[1:], b=b[:-1])
    assert_array_equal(b[1:], np.arange(300000))
    m = np.arange(360000.0).reshape(600, 600)
    wanted = m + m.T - m[0]
    run("m = m + t - first", m=m, t=m.T, first=m[0])
    assert_array_equal(m, wanted)


def test_interleaved_outputs_are_apart(run):
    z = np.arange(1000) * (1 + 2j)
    run("t = re; re = -im; im = t", re=z.real, im=z.imag)
    assert_array_equal(z, np.arange(1000) * (1 + 2j) * 1j)


def test_a_later_statement_reads_the_value_as_it_was_stored(run):
    x = np.zeros(1, "f4")
    assert run("x = y; float64(x)", x=x, y=np.array([0.1])) == np.float32(0.1)


def test_empty_arrays_and_scalars(run):
    assert run("x + y", x=np.ones((0, 1)), y=np.ones(3)).shape == (0, 3)
    x = np.array(3.0)
    assert run("x = x*2; x + 1", x=x) == 7
    assert x == 6


def test_a_result_takes_the_order_of_its_inputs(run):
    x = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    result = run("x + y", x=x, y=x[0])
    assert result.flags.f_contiguous
    assert_array_equal(result, x + x[0])


def scattered(data, shape):
    """An array of zeros with its axes in any order, step and direction, at any alignment."""
    order = data.draw(st.permutations(range(len(shape))))
    steps = [data.draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
    whole = [shape[axis] * abs(steps[axis]) for axis in order]
    offset = data.draw(st.sampled_from([0, 0, 0, 3]))
    parent = np.zeros(8 * int(np.prod(whole)) + offset, "u1")[offset:].view("f8").reshape(whole)
    return parent.transpose(np.argsort(order))[
        (..., *(slice(None, None, s) for s in steps))
    ], parent


@settings(max_examples=60)
@given(
    shapes=arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=5, max_side=9),
    data=st.data(),
)
def test_any_layouts_broadcast(run, shapes, data):
    (x, _), (y, _) = (scattered(data, shape) for shape in shapes.input_shapes)
    out, parent = scattered(data, shapes.result_shape)
    x[...], y[...] = (1 + np.arange(each.size).reshape(each.shape) for each in (x, y))
    index = "index(0)" if out.ndim else "0"
    run(f"out = x + 1e5*y + 1e10*{index}", x=x, y=y, out=out)
    assert_array_equal(out, x + 1e5 * y + 1e10 * (np.indices(out.shape)[0] if out.ndim else 0))
    assert np.count_nonzero(parent) == out.size


def test_threads_and_places_do_not_change_the_bits():
    x = np.random.default_rng(0).normal(size=300007)
    with tw.Context(device="cpu", threads=1):
        alone = tw.evaluate("exp(1j*x) * log(abs(x))", x=x)
    with tw.Context(device="cpu", threads=3):
        assert_array_equal(tw.evaluate("exp(1j*x) * log(abs(x))", x=x[3:]), alone[3:])


def test_many_threads_at_once(run):
    def work(k):
        for _ in range(5):
            results[k] = run("x*k + index(0)", x=np.ones(200000), k=k)

    results = [None] * 8
    threads = [threading.Thread(target=work, args=(k,)) for k in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(results, np.arange(8)[:, None] + np.arange(200000))


def test_a_small_formula_never_starts_the_gpu():
    tw.evaluate("j0(x)", x=np.ones(1000), device="auto")
    assert (tw.last_report().device, tw.last_report().method) == ("cpu", "formula")
