"""Runs programs under Wine. TOWLINE_BUILD is a build of packaging/setup --windows --tests."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/windows")).resolve()
WINE = {
    # Linux's toolkit means nothing to the DLL.
    **{name: value for name, value in os.environ.items() if name not in ("CUDA_HOME", "CUDA_PATH")},
    "WINEDEBUG": "-all",
    # A crash must end the program, not wait in a debugger.
    "WINEDLLOVERRIDES": "winedbg.exe,mscoree,mshtml=d",
    "LC_ALL": "C.UTF-8",
}


def run(*command, status=0, cwd=None, **environment):
    done = subprocess.run(
        command, env=WINE | environment, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def as_on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def place(folder, *patterns):
    """Copies files of the build there."""
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in patterns:
        files = list(BUILD.glob(pattern))
        assert files, pattern
        for file in files:
            shutil.copy(file, folder)
    return folder
