"""Gives Towline the large calls of `numpy.linalg` and `scipy.linalg`, and on Linux of ``@``.

Run ``python -m towline.accel script.py``, or in a notebook ``%load_ext towline.accel``, or call
`install`.
"""

from . import _command, _workers

__all__ = ["install", "uninstall"]


def install() -> None:
    """Takes large calls from now on, here and in the Python processes that this one starts.

    It starts no GPU, and does not import SciPy. Calling it again does nothing.
    """
    from . import _hooks

    _hooks.install()
    _workers.include()


def uninstall() -> None:
    """Leaves every call to NumPy and SciPy again. Workers that have started are not affected."""
    from . import _hooks

    _hooks.uninstall()
    _workers.exclude()


def load_ipython_extension(shell: object) -> None:
    """What ``%load_ext`` calls."""
    install()


def unload_ipython_extension(shell: object) -> None:
    """What ``%unload_ext`` calls."""
    uninstall()


# Python imports all of towline on its way to __main__, and the command needs none of it.
if _command.is_being_looked_up():
    _command.main()
