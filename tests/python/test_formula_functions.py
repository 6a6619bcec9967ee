"""Each function and operator against NumPy, on special values and random ones."""

import numpy as np
import pytest
import scipy.special

import formulas
import towline as tw
from formulas import disagreement, evaluate_all, random_values, show, special_values, type_of

# NumPy's own versions of these lose digits, or overflow early, so its extremes judge nothing.
NAIVE_IN_NUMPY = ("expm1", "log1p", "exp2", "sign", "square")


def test_functions_agree_with_numpy_on_special_values_and_branch_cuts(device, dtype):
    is_complex = dtype.startswith("complex")
    ordinary = [special_values(dtype), random_values(np.random.default_rng(1), dtype, 3001)]
    x = np.concatenate([*ordinary, special_values(dtype, extreme=True)])
    names = formulas.COMPLEX_FUNCTIONS + formulas.REAL_FUNCTIONS * (not is_complex)
    with np.errstate(all="ignore"):
        wanted = [formulas.function(name)(x) for name in names]
    texts = [f"{name}(x)" for name in names]
    types = [each.dtype for each in wanted]
    assert [type_of(text, x=x) for text in texts] == types
    problems = []
    for name, a, w in zip(names, evaluate_all(texts, types, device, x=x), wanted, strict=True):
        # C leaves open the signs that go with a NaN, or with an angle that is infinite.
        signs = np.isfinite(x) if is_complex else ~np.isnan(x)
        slack = 0.0
        if is_complex and name in ("log1p", "expm1"):
            slack = 4 * np.finfo(dtype).eps
        if name == "erfc" or (is_complex and name == "exp2"):  # the reference rounds its exponent
            with np.errstate(all="ignore"):
                slack = np.nan_to_num(np.finfo(dtype).eps * np.abs(x * x * w), posinf=0)
        wrong = disagreement(a, w, slack, signs=signs)
        if w.dtype.kind == "c":
            open_sign = np.isinf(formulas.parts_of(w)).any(axis=0) & np.isnan(w)
            wrong &= ~(open_sign & ~disagreement(unsigned(a), unsigned(w)))
            wrong[sum(map(len, ordinary)) :] &= name not in NAIVE_IN_NUMPY
        if wrong.any():
            problems += show(name, wrong, x, a, w)
    assert not problems, "\n".join(problems)


def unsigned(values):
    return np.abs(values.view(np.finfo(values.dtype).dtype)).view(values.dtype)


@pytest.mark.parametrize(
    "kind", ["float32", "float64", "complex64", "complex128", "int32", "int64"]
)
def test_operators_agree_with_numpy_on_every_pair_of_special_values(device, kind):
    is_complex, is_integer = kind.startswith("complex"), kind.startswith("int")
    if is_integer:
        limits = np.iinfo(kind)
        values = np.array([0, 1, -1, 2, -2, 3, 7, -7, 40, limits.max, limits.min], kind)
    elif is_complex:
        parts = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, np.inf, -np.inf, np.nan]
        values = np.array([complex(re, im) for re in parts for im in parts], kind)
    else:
        values = special_values(kind, extreme=True)
    x, y = (each.ravel() for each in np.meshgrid(values, values))
    texts = [f"x {symbol} y" for symbol in formulas.OPERATORS]
    texts += ["-x", "x**2", "x**3", "x**4", "x**0", "x**1", "x**0.5", "x**half", "x**-1.0", "2**y"]
    texts += ["x**-1"] * (not is_integer)
    if not is_complex:
        texts += [f"x {symbol} y" for symbol in formulas.REAL_OPERATORS]
        texts += [f"{name}(x, y)" for name in formulas.REAL_PAIRS]
    if is_integer:
        texts = [each.replace("** y", "** (y & 63)").replace("**y", "**(y & 63)") for each in texts]
        texts += ["x & y", "x | y", "~x", "abs(x)", "sign(x)", "floor(x)", "x < 2**40"]
    names = {"x": x, "y": y, "half": 0.5}
    with np.errstate(all="ignore"):
        wanted = [eval(text, dict(vars(np)), names) for text in texts]
    types = [each.dtype for each in wanted]
    assert [type_of(text, **names) for text in texts] == types
    problems = []
    for text, a, w in zip(texts, evaluate_all(texts, types, device, **names), wanted, strict=True):
        # NumPy's choice between 0 and -0 depends on the processor.
        signs = not text.startswith(("minimum", "maximum")) and not (is_complex and "**" in text)
        wrong = disagreement(a, w, signs=signs)
        if is_complex and "**" in text:
            wrong &= ~(np.isnan(w) & ~disagreement(unsigned(a), unsigned(w)))
        if wrong.any():
            problems += show(text, wrong, x, y, a, w)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_bessel_functions_agree_with_scipy(device, kind):
    x = np.concatenate([np.geomspace(1e-6, 1e4, 2000), [0, -1, -30, np.nan]]).astype(kind)
    names = ["j0", "j1", "y0", "y1"]
    results = evaluate_all([f"{name}(x)" for name in names], [kind] * 4, device, x=x)
    for name, actual in zip(names, results, strict=True):
        wanted = getattr(scipy.special, name)(x.astype(float))
        # CUDA promises an absolute error of 5e-12 above 8.
        np.testing.assert_allclose(actual, wanted, rtol=16 * np.finfo(kind).eps, atol=5e-12)
    assert tw.evaluate("j0(x) + y1(x)", x=np.array([np.inf]), device=device) == 0
