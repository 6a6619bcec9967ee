import subprocess

import pytest
from wine import WINE


@pytest.fixture(scope="session", autouse=True)
def wine_server(tmp_path_factory):
    """Started apart, because it would otherwise hold the first program's pipes open."""
    # Its end would also end the programs of any other run that shared it.
    WINE["WINEPREFIX"] = str(tmp_path_factory.mktemp("wine"))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent=600"], env=WINE, **quiet)
    # A bundle's Wine has no programs of its own.
    if "WINEBOOTSTRAPMODE" not in WINE:
        subprocess.run(["wine", "wineboot"], env=WINE, timeout=600, check=True, **quiet)
    yield
    subprocess.run(["wineserver", "--kill"], env=WINE)
