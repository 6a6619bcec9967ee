"""The card that the GPU poses as, if any, and what it has room for."""

import os

import pytest

import towline as tw

POSE = os.getenv("TOWLINE_TEST_POSE")
HAS_SLOW_DOUBLES = POSE in ("7.5", "8.6", "12.0")


def require_room(needed):
    if (tw.Context().memory_limit or tw.devices()[0].memory) < 1.1 * needed:
        pytest.skip("the GPU, or its limit, has too little memory")
