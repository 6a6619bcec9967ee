"""Seeded random formulas against NumPy, over arrays of every type that hold special values."""

import numpy as np
import pytest

from formulas import (
    RandomFormula,
    disagreement,
    evaluate_all,
    random_values,
    show,
    special_values,
    type_of,
)

COUNT = 601
TYPES = {"x": "f8", "y": "f8", "f": "f4", "z": "c16", "w": "c16", "c": "c8"}
TYPES |= {"k": "i4", "m": "i8", "b": "?"}


def random_names(rng):
    names = {name: random_values(rng, dtype, COUNT) for name, dtype in TYPES.items()}
    for values in names.values():
        if values.dtype.kind in "fc":
            places = rng.random(COUNT) < 0.3
            values[places] = rng.choice(special_values(values.dtype), places.sum())
    return names | {"s": float(rng.normal()), "n": int(rng.integers(1, 6))}


@pytest.mark.parametrize("seed", range(20))
def test_random_formulas_agree_with_numpy(device, seed):
    rng = np.random.default_rng(seed)
    names = random_names(rng)
    trees = [RandomFormula(rng, names, 3) for _ in range(15)]
    texts, types = [tree.text for tree in trees], [tree.value.dtype for tree in trees]
    assert {text: type_of(text, **names) for text in texts} == dict(zip(texts, types, strict=True))
    problems, judged = [], 0
    for tree, actual in zip(trees, evaluate_all(texts, types, device, **names), strict=True):
        slack, unstable = tree.sensitivity(rng)
        wrong = disagreement(actual, tree.value, slack) & ~unstable
        judged += np.count_nonzero(~unstable)
        if wrong.any():
            children = [child.value for child in tree.children]
            problems += show(tree.text, wrong, *children, actual, tree.value)
    assert not problems, "\n".join(problems)
    assert judged > 0.8 * COUNT * len(trees)
