"""mypy --strict accepts the manual's Python, with the package as users have it."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from builds import BUILD
from samples import PAGES, ROOT, samples_in

pytestmark = pytest.mark.source

MISTAKEN = "```python\ntw.zeros(3, memory='device').T.conj().total()\n```\n"


def test_mypy_accepts_every_sample_and_not_a_mistake(tmp_path: Path) -> None:
    pages = {page.name: page.read_text() for page in PAGES} | {"mistaken": MISTAKEN}
    for name, text in pages.items():
        for sample in samples_in(name, text):
            if sample.language == "python":
                module = re.sub(r"\W", "_", sample.place)
                (tmp_path / f"{module}.py").write_text(sample.program)
    # On Python's path and not mypy's, the package counts only with its py.typed.
    spec = importlib.util.find_spec("towline")
    assert spec and spec.origin
    variables = os.environ | {"PYTHONPATH": str(Path(spec.origin).parents[1])}
    command = [sys.executable, "-m", "mypy", "--strict", f"--config-file={ROOT}/pyproject.toml"]
    command += [f"--cache-dir={BUILD}/mypy/samples", "--no-error-summary", "."]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert len(list(tmp_path.glob("*.py"))) > 20
    errors = done.stdout.splitlines()
    assert len(errors) == 1, done.stdout + done.stderr
    assert re.match(r'mistaken.*"DeviceArray" has no attribute "total"', errors[0])
