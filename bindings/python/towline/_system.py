"""The machine: its GPUs, and where NVIDIA's libraries are."""

import os
import sys
import warnings
from dataclasses import dataclass

from . import _native
from ._errors import text


@dataclass(frozen=True)
class Device:
    """A GPU. It can be given as any ``device=``, and prints as ``cuda:<index>``."""

    index: int
    name: str
    memory: int
    """Bytes."""
    capability: tuple[int, int]
    multiprocessors: int

    def __str__(self) -> str:
        return f"cuda:{self.index}"


def devices() -> list[Device]:
    """Lists the GPUs; there are none without a usable driver.

    This starts the driver, after which a forked child cannot use the GPU.
    """
    described = map(_native.tow_device_describe, range(_native.tow_device_count()))
    return [
        Device(index, text(name), memory, capability, multiprocessors)
        for index, (name, memory, capability, multiprocessors) in enumerate(described)
    ]


def device_name(call: str, device: object) -> str | None:
    """A ``device=`` argument as the library spells it."""
    if device is None:
        return None
    if not isinstance(device, str | Device):
        raise TypeError(f'{call}: device must be a name such as "cuda:0", not {device!r}')
    return str(device)


def add_wheel_folders() -> None:
    """Tells the library where pip has put NVIDIA's libraries, without loading any."""
    newer, older = ("bin/x86_64", "bin") if sys.platform == "win32" else ("lib", "lib")
    # CUDA 13's wheels share a folder, and each of CUDA 12's has its own.
    parts = ("cublas", "cuda_nvrtc", "cusolver", "cusparse", "nvjitlink")
    places = [f"cu13/{newer}", *(f"{part}/{older}" for part in parts)]
    for entry in sys.path:
        if not isinstance(entry, str) or not os.path.isdir(os.path.join(entry, "nvidia")):
            continue
        for place in places:
            folder = os.path.join(entry, "nvidia", place)
            if os.path.isdir(folder):
                _native.tow_add_library_folder(os.fsencode(os.path.abspath(folder)))


def repeat_build_warning() -> None:
    """Warns if the package was built without CUDA, and no one had asked for that."""
    note = os.path.join(os.path.dirname(__file__), "without_cuda.txt")
    if os.path.exists(note):
        with open(note, errors="replace") as file:
            warnings.warn(file.read(), RuntimeWarning, stacklevel=3)
