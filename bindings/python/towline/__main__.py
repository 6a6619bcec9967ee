"""Prints the GPUs, driver and libraries found, and what to do about any that is missing."""

import argparse
import os
import platform

import numpy as np

from . import _native

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m towline", description=__doc__)
    parser.add_argument(
        "--prefix",
        action="store_true",
        help="print the folder that holds include/ and lib/, for C, C++ and Fortran builds",
    )
    package = os.path.dirname(os.path.abspath(__file__))
    if not parser.parse_args().prefix:
        print(_native.tow_system_info().rstrip())
        print(f"Python {platform.python_version()}, NumPy {np.__version__}")
        print(f"Package: {package}")
    elif os.path.isdir(os.path.join(package, "include")):
        print(package)
    else:
        parser.error("this package was not installed by pip; use the prefix of cmake --install")
