"""towline.hpp needs only C++17, and no more than the standard library."""

import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.source

ROOT = Path(__file__).resolve().parents[2]
FLAGS = ("-pedantic-errors", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")


def compile_with(*flags: str, text: str) -> str:
    command = ["g++", *FLAGS, *flags, "-fsyntax-only", f"-I{ROOT}/capi/include", "-x", "c++", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=120).stderr


def test_it_compiles_strictly_as_cpp17() -> None:
    program = (ROOT / "tests/packages/project/solve.cpp").read_text()
    assert compile_with("-std=c++17", text=program) == ""


@pytest.mark.parametrize("kind", ["std::vector<std::vector<double>>", "std::vector<unsigned>"])
def test_a_container_that_it_cannot_view_does_not_compile(kind: str) -> None:
    text = f"#include <towline.hpp>\n{kind} given;\ntowline::View view = given;\n"
    assert "error: conversion from" in compile_with("-std=c++17", text=text)
