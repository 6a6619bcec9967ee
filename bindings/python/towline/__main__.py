"""Prints the GPUs, driver and libraries found, and what to do about any that is missing."""

import os
import platform

import numpy as np

from . import _native

if __name__ == "__main__":
    print(_native.tow_system_info().rstrip())
    print(f"Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"Package: {os.path.dirname(__file__)}")
