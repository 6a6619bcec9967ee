"""The DLL on a GPU, through DLLs that forward to Linux's driver. See bundle.py for a node."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from wine import BUILD, as_on_windows, place, run

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module", params=[13, 12], ids=["driver580", "driver525"])
def programs(request, tmp_path_factory):
    if not (BUILD / "forwarders").exists():
        pytest.skip("no GPU")
    folder = place(tmp_path_factory.mktemp("gpu"), "bin/*", f"forwarders/{request.param}/*")
    info = run("wine", folder / "towline-info.exe")
    if request.param == 12 and "this build of Towline needs 13.0" in info:
        pytest.skip("CUDA 13 built it")
    if "cuda:0: " not in info:
        assert os.environ.get("TOWLINE_TEST_REQUIRE_GPU") != "1", info
        pytest.skip("no GPU")
    assert f"cublas64_{request.param}.dll\n" in info
    return folder


def test_the_c_interfaces_tests_pass(programs):
    capi = ("wine", programs / "capi_tests.exe")

    def run_cases(index, names):
        listing = programs / f"cases{index}"
        listing.write_text("".join(re.sub(r"([,\[\\])", r"\\\1", name) + "\n" for name in names))
        # Under a bundle's Wine, a prefix's second program would wait for wineboot.
        apart = {"WINEPREFIX": f"{listing}.wine"} if "WINEBOOTSTRAPMODE" in os.environ else {}
        text = run(*capi, "-f", as_on_windows(listing), **apart)
        assert re.search(rf"All tests passed \(\d+ assertions? in {len(names)} test case", text)

    # The status of a listing is its length.
    shared = run("sh", "-c", '"$@"; true', "-", *capi, "--list-test-names-only", "[gpu]~[alone]")
    names = shared.splitlines()
    assert len(names) > 30
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run_cases, range(6), [names[first::6] for first in range(6)]))


@pytest.mark.large
def test_the_c_interfaces_tests_of_the_whole_gpu_pass(programs):
    assert "All tests passed" in run("wine", programs / "capi_tests.exe", "[gpu][alone]")


def test_fortran_factors_and_solves_a_complex_matrix(programs):
    text = run("wine", programs / "fortran_complex_solve.exe", "cuda", "9000")
    assert text.count(" on cuda:0: ") == 3


@pytest.mark.parametrize("name", ["formulas", "compressed"])
def test_fortrans_tests_pass(programs, name):
    assert " 0 failed" in run("wine", programs / f"fortran_{name}.exe")


def test_it_is_loaded_used_and_unloaded_a_hundred_times(programs):
    text = run("wine", programs / "loading.exe", as_on_windows(programs / "towline.dll"),
               as_on_windows(programs / "late.dll"), TOWLINE_DEVICE="cuda")  # fmt: skip
    # At exit the driver may be gone, and it is too late to load OpenBLAS.
    assert text == "100 rounds on cuda:0\nrefused\nrefused\n"
