"""On Windows, loads the extension, which has no way to say where towline.dll is."""

import importlib
import os
import sys

if sys.platform == "win32":
    with os.add_dll_directory(os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")):
        importlib.import_module("._native", __package__)
