import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("users")


def scratch() -> Iterator[Path]:
    """Outside the checkout, and not kept as pytest's own folders are: some hold gigabytes."""
    path = Path(tempfile.mkdtemp(prefix="towline-"))
    yield path
    shutil.rmtree(path)


folder = pytest.fixture(scratch, name="folder")
shared_folder = pytest.fixture(scratch, name="shared_folder", scope="module")
