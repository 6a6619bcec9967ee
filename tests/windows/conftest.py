import subprocess
from pathlib import Path

import pytest
from wine import WINE


@pytest.fixture(scope="session", autouse=True)
def wine_server():
    """Started apart, because it would otherwise hold the first program's pipes open."""
    Path(WINE["WINEPREFIX"]).mkdir(exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent=600"], env=WINE, **quiet)
    # A bundle's Wine has no programs of its own.
    if "WINEBOOTSTRAPMODE" not in WINE:
        subprocess.run(["wine", "wineboot"], env=WINE, timeout=600, check=True, **quiet)
    yield
    subprocess.run(["wineserver", "--kill"], env=WINE)
