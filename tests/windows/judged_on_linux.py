"""A pytest plugin for Linux, whose `towline` evaluates each formula in Windows's Python.

There NumPy is no reference: its long double is double, and its complex functions are wrong at the
ends of the range. As a program, this file is the side under Wine.
"""

import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest


def send(stream, message):
    pickle.dump(message, stream)
    stream.flush()


def serve():
    import towline as tw

    while sys.stdin.buffer.peek(1):
        text, names = pickle.load(sys.stdin.buffer)
        value = tw.evaluate(text, **names)
        send(sys.stdout.buffer, (value, names, tw.last_report().device))


class Remote:
    def __init__(self):
        command = ["wine", os.environ["WINDOWS_PYTHON"], __file__]
        environment = os.environ | {"PYTHONPATH": os.environ["WINDOWS_PYTHONPATH"]}
        self._wine = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def evaluate(self, text, **names):
        send(self._wine.stdin, (text, names))
        value, afterwards, self._device = pickle.load(self._wine.stdout)
        for name, array in names.items():
            if isinstance(array, np.ndarray):
                array[...] = afterwards[name]
        return value

    def last_report(self):
        return SimpleNamespace(device=self._device)


def pytest_configure():
    sys.modules["towline"] = Remote()


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return request.param


@pytest.fixture
def device():
    return "cpu"


if __name__ == "__main__":
    serve()
