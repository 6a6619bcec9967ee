"""Building from source with nothing of packaging/setup: with the system's tools, and the oldest."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import users
from users import OLDEST_LIST, ROOT, SOLVE_IN_PYTHON, SOLVED, SYSTEM_CMAKE, VERSION, run

COMPILER = ("cc", "c++", "gcc", "g++", "as", "ld", "ar", "ranlib", "strip", "sh", "uname", "git")
CORES = str(len(os.sched_getaffinity(0)))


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


def pip_install(what: str | Path, folder: Path, **variables: str | Path) -> Path:
    run("/usr/bin/python3", "-m", "venv", "venv", cwd=folder)
    pip = ["venv/bin/pip", "install", f"--config-settings=build-dir={folder}/built", what]
    run(*pip, cwd=folder, CMAKE_BUILD_PARALLEL_LEVEL=CORES, **variables)
    return folder / "venv/bin/python"


def only_a_compiler(folder: Path) -> Path:
    (folder / "path").mkdir()
    for name in COMPILER:
        (folder / "path" / name).symlink_to(shutil.which(name, path="/usr/bin:/bin") or name)
    return folder / "path"


def test_pip_builds_a_git_url_with_the_systems_cmake_and_nvidias_wheels(
    url: str, folder: Path
) -> None:
    hosted = url.replace("file://", "file://localhost")  # Debian 12's pip wants a host in a URL
    python = pip_install(f"towline[cuda] @ git+{hosted}", folder, CUDAARCHS="90-virtual")
    assert run(python, "-W", "error", "-c", SOLVE_IN_PYTHON, cwd=folder) == SOLVED
    assert f"cuBLAS: {folder}/venv/" in run(python, "-m", "towline", cwd=folder)
    cache = (folder / "built/CMakeCache.txt").read_text()
    assert "/nvidia/cu13/bin/nvcc\n" in cache
    assert re.search(r"CMAKE_COMMAND:INTERNAL=(/usr)?/bin/cmake\n", cache)


def test_the_manuals_cmake_recipe_works_with_the_systems_tools(url: str, folder: Path) -> None:
    (recipe,) = re.findall(r"`(cmake -B .*?)`", (ROOT / "docs/installing.md").read_text())
    run("git", "clone", url, "towline", cwd=folder)
    recipe = recipe.replace("PREFIX", "../prefix")
    toolkit = {"CUDA_HOME": os.environ["CUDA_HOME"], "CUDAARCHS": "90-virtual"}
    run("sh", "-c", recipe, cwd=folder / "towline", **toolkit)
    shutil.rmtree(folder / "towline")
    prefix = folder / "prefix"
    assert "cuBLAS" in run(prefix / "bin/towline-info", cwd=folder)
    options = f"-DCMAKE_PREFIX_PATH={prefix}"
    users.build_project(folder, ["C", "CXX", "Fortran"], options, program=SYSTEM_CMAKE)


def test_pip_builds_the_source_archive_and_says_if_it_lacks_cuda(folder: Path) -> None:
    archive = ROOT / f"build/dist/towline-{VERSION}.tar.gz"
    oldest = {"PATH": only_a_compiler(folder), "PIP_CONSTRAINT": OLDEST_LIST}
    python = pip_install(archive, folder, CUDACXX="/bin/false", **oldest)
    assert "numpy==1.26.0" in run(python, "-m", "pip", "freeze", cwd=folder)
    done = users.attempt(python, "-c", SOLVE_IN_PYTHON, cwd=folder)
    assert done.stdout == SOLVED
    assert "RuntimeWarning: THIS TOWLINE CANNOT USE A GPU" in done.stderr
    assert "false failed with status 1" in done.stderr


def test_fetch_content_gives_both_targets_and_fetches_openblas(url: str, folder: Path) -> None:
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    options = [f"-DTOWLINE_GIT={url}", f"-DPython_EXECUTABLE={folder}/venv/bin/python"]
    options += ["-DCMAKE_CUDA_ARCHITECTURES=90-virtual"]
    users.build_project(folder, ["C", "CXX", "Fortran"], *options, program=SYSTEM_CMAKE)
    assert any((folder / "built").glob("_deps/*/openblas/scipy_openblas32"))
