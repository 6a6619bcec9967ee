"""The bundle is small, and runs from wherever it is put."""

import os
import shutil
import subprocess

import pytest
from abi import LIBRARY, ROOT

pytestmark = pytest.mark.source


def run(*command, **environment):
    """Runs with nothing of the checkout in reach but its Python."""
    clean = {"PATH": f"{ROOT}/build/venv/bin:/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(
        command, env=clean | environment, capture_output=True, text=True, timeout=600
    )


def make(folder):
    script = "import bundle, pathlib, sys; bundle.make_bundle(*map(pathlib.Path, sys.argv[1:]))"
    matrices = {key: value for key, value in os.environ.items() if key == "TOWLINE_TEST_MATRICES"}
    build = LIBRARY.parents[1]
    return run("python", "-c", script, build, folder, PYTHONPATH=ROOT / "tests/runner", **matrices)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    result = make(folder / "made")
    assert result.returncode == 0, result.stderr
    yield (folder / "made").rename(folder / "moved here")
    shutil.rmtree(folder)


def test_it_packs_into_less_than_50_mib(bundle):
    archive = bundle.with_name("bundle.tar.gz")
    assert run("tar", "-I", "gzip -1", "-cf", archive, "-C", bundle, ".").returncode == 0
    assert archive.stat().st_size < 50 * 2**20


def test_it_loads_nothing_from_the_build_or_the_compiler(bundle):
    programs = [*bundle.glob("bin/*"), *bundle.glob("python/towline/*.so")]
    lines = run(bundle / "run", "exec", "ldd", *programs).stdout.splitlines()
    ours = [
        line for line in lines if any(n in line for n in ("libtowline", "libgfortran", "libgomp"))
    ]
    assert len(ours) > 3
    assert [line for line in ours if str(bundle) not in line] == []


def test_it_runs_tests_in_each_language(bundle):
    stages = ("capi", "fortran", "python", "-k", "capi cpu 1/|^fortran_|test_errors")
    result = run(bundle / "run", *stages, TOWLINE_TEST_REQUIRE_GPU="0")
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(f"ok   {stage}" in result.stdout for stage in stages[:3])


def test_it_fails_without_a_gpu(bundle):
    result = run(bundle / "run")
    assert result.returncode == 1
    assert "A GPU is required" in result.stderr


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/precious").touch()
    assert "neither empty nor a bundle" in make(tmp_path).stderr
    assert (tmp_path / "bin/precious").exists()
