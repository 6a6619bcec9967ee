"""Building from a git URL and from the source archive, with only a compiler on the path."""

import shutil
import sys
from pathlib import Path

import pytest
import users
from users import ROOT, SOLVE_IN_PYTHON, SOLVED, VERSION, run

COMPILER = ("cc", "c++", "gcc", "g++", "as", "ld", "ar", "ranlib", "strip", "sh", "uname", "git")


@pytest.fixture(scope="module")
def url(shared_folder: Path) -> str:
    """A repository of the working tree as it is, committed or not."""
    repository = shared_folder / "towline"
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    run("git", "init", "--initial-branch=main", cwd=repository)
    run("git", "add", ".", cwd=repository)
    run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "All", cwd=repository)
    return repository.as_uri()


def pip_install(what: str | Path, folder: Path, **variables: str) -> Path:
    (folder / "path").mkdir()
    for name in COMPILER:
        (folder / "path" / name).symlink_to(shutil.which(name, path="/usr/bin:/bin") or name)
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    pip = ["venv/bin/pip", "install", "-Cbuild-dir=" + str(folder / "built"), what]
    run(*pip, cwd=folder, PATH=folder / "path", CMAKE_BUILD_PARALLEL_LEVEL="2", **variables)
    return folder / "venv/bin/python"


def test_pip_builds_a_git_url_with_cuda_from_nvidias_wheels(url: str, folder: Path) -> None:
    python = pip_install(f"git+{url}", folder, CUDAARCHS="90-virtual")
    assert run(python, "-W", "error", "-c", SOLVE_IN_PYTHON, cwd=folder) == SOLVED
    assert "cuBLAS" in run(python, "-m", "towline", cwd=folder)
    assert "/nvidia/cu13/bin/nvcc\n" in (folder / "built/CMakeCache.txt").read_text()


def test_pip_builds_the_source_archive_and_says_if_it_lacks_cuda(folder: Path) -> None:
    archive = ROOT / f"build/dist/towline-{VERSION}.tar.gz"
    python = pip_install(archive, folder, CUDACXX="/bin/false")
    done = users.attempt(python, "-c", SOLVE_IN_PYTHON, cwd=folder)
    assert done.stdout == SOLVED
    assert "RuntimeWarning: THIS TOWLINE CANNOT USE A GPU" in done.stderr
    assert "false failed with status 1" in done.stderr


def test_fetch_content_gives_both_targets_and_fetches_openblas(url: str, folder: Path) -> None:
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    options = [f"-DTOWLINE_GIT={url}", f"-DPython_EXECUTABLE={folder}/venv/bin/python"]
    options += ["-DCMAKE_CUDA_ARCHITECTURES=90-virtual"]
    users.build_project(folder, ["C", "CXX", "Fortran"], *options)
    assert any((folder / "built").glob("_deps/*/openblas/scipy_openblas32"))
