"""Each function of towline.h is called by each binding, or is listed here with the reason why not.

SWIG wraps a new function by itself, so this reads the layer that users call.
"""

import re
from collections.abc import Iterable

import abi
import pytest

pytestmark = pytest.mark.source

# Each binding's files, and what a use of a function looks like in them.
BINDINGS = {
    "C++": (["capi/include/towline/*.hpp"], r"(?:&|\b(?=tow_\w+\())(tow_\w+)"),
    "C#": (["bindings/csharp/Towline/*.cs"], r"\bNative\.(tow_\w+)\("),
    "Fortran": (
        ["bindings/fortran/*.f90", "bindings/fortran/*.inc"],
        r"(?<!function )\bc_(tow_\w+)\(",
    ),
    "Python": (
        ["bindings/python/towline/*.py", "bindings/python/glue/*pp", "bindings/python/native.i"],
        r"(?:_native\.|HANDLE\(\w+, |\b(?=tow_\w+\())(tow_\w+)",
    ),
}
COMMENT = re.compile(r"(?m)^\s*(//|#|!|/\*).*$")
OWNS_HANDLE = {"tow_buffer_find": "an array keeps its buffer's handle"}
OWN_VIEWS = dict.fromkeys(("tow_scalar", "tow_vector", "tow_matrix"), "it makes its own views")
LEFT_OUT = {
    "C++": OWNS_HANDLE,
    "C#": OWNS_HANDLE | OWN_VIEWS | {"tow_status_name": "the enum Status has names"},
    "Fortran": {
        "tow_evaluate_describe": "a formula assigns to arrays that the caller has",
        "tow_matrix": "it makes its own views",
        "tow_scalar": "it makes its own views",
        "tow_status_name": "a status is a named constant, and comes with its message",
    },
    "Python": OWNS_HANDLE | OWN_VIEWS | {"tow_status_name": "a status is an exception"},
}


def missing(binding: str, functions: Iterable[str]) -> set[str]:
    patterns, use = BINDINGS[binding]
    text = "".join(path.read_text() for each in patterns for path in abi.ROOT.glob(each))
    return set(functions) - set(re.findall(use, COMMENT.sub("", text)))


@pytest.mark.parametrize("binding", BINDINGS)
def test_no_function_is_missing(binding: str) -> None:
    assert len(abi.functions()) > 30
    assert missing(binding, abi.functions()) == set(LEFT_OUT[binding])


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_new_function_would_be_noticed(binding: str) -> None:
    assert missing(binding, ["tow_solve", "tow_solve_more"]) == {"tow_solve_more"}
