"""The card that the GPU poses as, if any."""

import os

POSE = os.getenv("TOWLINE_TEST_POSE")
HAS_SLOW_DOUBLES = POSE in ("7.5", "8.6", "12.0")
