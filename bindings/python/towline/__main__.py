"""Prints the GPUs, driver and libraries found, and what to do about any that is missing."""

import argparse
import ctypes
import os
import platform
import signal
import sys

import numpy as np

from . import _native

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m towline", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--check",
        action="store_true",
        help="also run checked solves and formulas on each device, for under a minute",
    )
    choice.add_argument(
        "--prefix",
        action="store_true",
        help="print the folder that holds include/ and lib/, for C, C++ and Fortran builds",
    )
    arguments = parser.parse_args()
    package = os.path.dirname(os.path.abspath(__file__))
    if not arguments.prefix:
        print(_native.tow_system_info().rstrip())
        print(f"Python {platform.python_version()}, NumPy {np.__version__}")
        print(f"Package: {package}", flush=True)
    elif os.path.isdir(os.path.join(package, "include")):
        print(package)
    else:
        parser.error("this package was not installed by pip; use the prefix of cmake --install")
    if arguments.check:
        # This is the C of towline-info, during which Python would only make a note of Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sys.exit(ctypes.CDLL(_native.__file__).towline_check())
