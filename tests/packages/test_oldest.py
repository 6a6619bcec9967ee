"""The oldest tools that are claimed, in brief. slow/test_sources.py builds the whole with them."""

import json
import re
import sys
from pathlib import Path

import pytest
from users import BUILD, OLDEST, OLDEST_LIST, ROOT, SYSTEM_CMAKE, TOOLS, check_accelerator, run

pytestmark = pytest.mark.source


def test_the_versions_that_are_tried_are_those_that_are_claimed() -> None:
    project = (ROOT / "pyproject.toml").read_text()
    claimed = dict(re.findall(r'"(numpy|scikit-build-core)>=([\d.]+)"', project))
    tried = re.findall(r"(?m)^(\S+)==(\S+?)(?:\.0)*$", OLDEST_LIST.read_text())
    assert dict(tried) == claimed


@pytest.mark.cuda_build
def test_the_systems_cmake_compiles_a_kernel_from_a_preset(folder: Path) -> None:
    nvcc = re.findall(r"TOWLINE_WORKING_NVCC:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())
    options = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja", "-DTOWLINE_MPI=OFF"]
    options += ["--preset", "default", "-S", str(ROOT), "-B", str(folder), "-DTOWLINE_CUDA=ON"]
    options += [f"-DPython_EXECUTABLE={sys.executable}"]
    run(SYSTEM_CMAKE, *options, cwd=folder, CUDACXX=nvcc[0], CUDAARCHS="75-virtual")
    run(TOOLS / "ninja", "kernels/CMakeFiles/towline_kernels.dir/swap.cu.o", cwd=folder)


def test_the_systems_ctest_finds_the_same_tests(folder: Path) -> None:
    (folder / "CTestTestfile.cmake").write_text(f'subdirs("{BUILD}")')
    old, new = (
        [
            test["name"]
            for test in json.loads(run(ctest, "--show-only=json-v1", cwd=folder))["tests"]
        ]
        for ctest in (SYSTEM_CMAKE.with_name("ctest"), TOOLS / "ctest")
    )
    assert sorted(old) == sorted(new)
    assert "python/test_solve" in old and "capi cpu: pins are counted" in old


def test_every_operation_runs_with_the_oldest_numpy(folder: Path) -> None:
    path = f"{OLDEST}:{BUILD}/python"
    program = "import numpy; print(numpy.__file__)"
    assert run(sys.executable, "-c", program, cwd=folder, PYTHONPATH=path).startswith(str(OLDEST))
    names = ("masks", "replacing", "errors", "device_arrays")
    files = [ROOT / f"tests/python/test_{name}.py" for name in names]
    tests = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", "not gpu", *files]
    assert " passed" in run(*tests, cwd=folder, PYTHONPATH=path)


def test_the_accelerator_works_with_the_oldest_numpy(folder: Path) -> None:
    check_accelerator(sys.executable, folder, PYTHONPATH=f"{OLDEST}:{BUILD}/python")
