"""The command line. It becomes the interpreter that the user would have started.

So the script has its own ``sys.argv``, ``sys.path``, tracebacks and exit status, and may still set
variables such as ``OMP_NUM_THREADS`` before it imports NumPy.
"""

import os
import sys
from typing import NoReturn

from . import _workers

_USAGE = "usage: python -m towline.accel [--profile] (script.py | -m module | -c code) [arguments]"
_HELP = f"""{_USAGE}

Runs a program, and gives Towline its large calls of numpy.linalg and scipy.linalg, and on Linux
its large matrix products.

  --profile   print at the end where each call ran and why, and how much else there was to do"""


def is_being_looked_up() -> bool:
    """Whether the interpreter is importing this package for the sake of its own ``-m``."""
    is_early = sys.argv[:1] == ["-m"] and len(sys.orig_argv) > len(sys.argv)
    return is_early and sys.orig_argv[-len(sys.argv)] == __package__


def _refuse(problem: str) -> NoReturn:
    print(f"{_USAGE}\ntowline.accel: {problem}", file=sys.stderr)
    sys.exit(2)


def _interpreter_options() -> list[str]:
    """Those before ``-m towline.accel``, whose m may be joined to them or to the name."""
    *options, last = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1] or [""]
    flags = (options.pop() if last == __package__ else last).partition("m")[0]
    return [*options, flags] if len(flags) > 1 else options


def main() -> NoReturn:
    """Everything from the script or module on is passed to it untouched, which argparse cannot."""
    words = sys.argv[1:]
    if words[:1] == ["--profile"]:
        os.environ[_workers.PROFILE] = words.pop(0)
    if not words:
        _refuse("name a script, or a module after -m")
    if words[0] in ("-h", "--help"):
        print(_HELP)
        sys.exit()
    if words[0].startswith("-") and words[0] not in ("-", "--") and words[0][1] not in "mc":
        _refuse(f"unknown option {words[0]}; those of Python itself go before -m towline.accel")
    if sys.flags.ignore_environment or sys.flags.no_site:
        _refuse("it cannot work under -E, -I or -S; call towline.accel.install() in the script")
    _workers.include()
    command = [sys.executable, *_interpreter_options(), *words]
    if os.name != "posix":  # where exec would not wait
        import subprocess

        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
