"""The site builds with no warning, and its reference is whole."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from samples import PAGES, ROOT

import towline as tw

pytestmark = pytest.mark.source


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Strictness makes a page outside the menu, or a broken link or anchor, an error."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", str(folder)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return folder


def test_the_python_reference_has_each_public_name(site: Path) -> None:
    page = (site / "reference/python.html").read_text()
    names = [*tw.__all__, "mpi.solve", "Factorization.solve", "Report.reason"]
    assert [name for name in names if f'id="towline.{name}"' not in page] == []


@pytest.mark.parametrize("header", ["capi/include/towline.h", "bindings/mpi/include/towline_mpi.h"])
def test_the_c_reference_has_each_function_and_constant(site: Path, header: str) -> None:
    text, page = (ROOT / header).read_text(), (site / "reference/c.html").read_text()
    functions = set(re.findall(r"\b(tow_\w+)\(", text))
    headings = set(re.findall(r"tow_\w+", " ".join(re.findall(r"<h3.*", page))))
    assert functions and functions <= headings
    assert set(re.findall(r"(TOW_\w+) = ", text)) <= set(re.findall(r"TOW_\w+", page))


def test_a_link_to_an_example_shows_it(site: Path) -> None:
    assert 'href="source/examples/formula.html"' in (site / "formulas.html").read_text()
    assert "tow_evaluate" in (site / "source/examples/formula.html").read_text()


def test_the_readmes_links_lead_to_pages_and_plots() -> None:
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    assert links and {ROOT / link for link in links} <= {*PAGES, *ROOT.glob("docs/plots/*.svg")}
