"""How a new interpreter inherits the accelerator: it finds _startup/sitecustomize.py."""

import os

PROFILE = "_TOWLINE_ACCEL_PROFILE"
_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_startup")


def _others() -> list[str]:
    path = os.environ.get("PYTHONPATH")
    return [entry for entry in path.split(os.pathsep) if entry != _STARTUP] if path else []


def include() -> None:
    """Makes the Python processes that start from now on install the accelerator."""
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *_others()])


def exclude() -> None:
    """Undoes `include`."""
    if others := _others():
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    else:
        os.environ.pop("PYTHONPATH", None)
