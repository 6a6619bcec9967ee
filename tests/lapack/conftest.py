import os

# Several test processes share the cores. It is read when NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

import towline as tw

pytest.register_assert_rewrite("routines")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not tw.devices():
        (pytest.fail if os.getenv("TOWLINE_TEST_REQUIRE_GPU") == "1" else pytest.skip)("no GPU")
