"""netlib's own test programs, unchanged, with the drop-in preloaded and made to take every size.

They exit with 0 whatever they find, so their reports are read. The log shows who ran each call.
"""

import os
import re
import subprocess
import tarfile
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOWLINE_BUILD", ROOT / "build/dev")).resolve()
LOGGED = re.compile(r"towline: (\w+)(?: \w+=\d+)+: (?:taken, (.*), \S+ s|(.*))")
NO_WORK = "no work for a device"
COMPLAINT = re.compile(r"\*\*\*|FAIL|FATAL|SUSPECT|ABANDONED|failed|error code", re.I)

pytestmark = pytest.mark.parametrize("letter", "sdcz")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=[pytest.mark.gpu, pytest.mark.large])])
def device(request):
    if request.param != "cpu" and os.environ.get("TOWLINE_TEST_REQUIRE_GPU") != "1":
        info = subprocess.check_output([BUILD / "bin/towline-info"], text=True)
        if "\ncuda:0: " not in info:
            pytest.skip("no GPU")
    return request.param


@pytest.fixture(scope="session")
def netlib(tmp_path_factory):
    """The folder above Debian's blas and lapack, which a bundle carries in an archive."""
    if not (BUILD / "netlib.tar.xz").exists():
        return next(Path("/usr/lib").glob("*/lapack/xlintstz")).parents[1]
    folder = tmp_path_factory.mktemp("netlib")
    with tarfile.open(BUILD / "netlib.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def run(netlib, program, lines, device, folder):
    """Gives all that the program reported, and how many calls of each routine ran where."""
    path = [netlib / "blas", netlib / "lapack", netlib, os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {
        "LD_LIBRARY_PATH": ":".join(map(str, filter(None, path))),
        "LD_PRELOAD": str(BUILD / "lib/libtowline_lapack.so.0"),
        "TOWLINE_LAPACK_MIN_SIZE": "0",
        "TOWLINE_DEVICE": device,
        "TOWLINE_LOG": "1",
    }
    log = folder / "log"
    with log.open("w") as errors:
        done = subprocess.run(
            [netlib / program],
            input="".join(f"{line}\n" for line in lines),
            cwd=folder,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    with log.open() as errors:
        calls = Counter((m[1], m[2] or m[3]) for line in errors if (m := LOGGED.match(line)))
    log.unlink()
    assert done.returncode == 0, done.stdout
    report = done.stdout + "".join(summary.read_text() for summary in folder.glob("*.out"))
    print(*re.findall(r".*passed.*", report, re.I), dict(calls), sep="\n")
    assert not COMPLAINT.search(report), report
    assert {place for _, place in calls} <= {device, NO_WORK}
    return report, calls


def only(routines, lines):
    """Switches off the tests of the other routines."""
    return [
        line
        if re.match(rf"({'|'.join(routines)}) ", line, re.I)
        else line.replace(" T PUT", " F PUT")
        for line in lines
    ]


def check_blas(netlib, program, data, routines, device, folder):
    lines = only(routines, (netlib / data).read_text().splitlines())
    report, calls = run(netlib, program, lines, device, folder)
    for name in routines:
        assert re.search(rf"{name} +PASSED THE TESTS OF ERROR-EXITS", report, re.I), report
        made = re.findall(
            rf"{name} +PASSED THE .*COMPUTATIONAL TESTS \( *(\d+) CALLS", report, re.I
        )
        assert len(made) == (2 if name.startswith("cblas") else 1), report
        assert calls[name, device] + calls[name, NO_WORK] == sum(map(int, made))
        assert calls[name, device] > sum(map(int, made)) / 3


def test_gemm_and_trsm(netlib, letter, device, tmp_path):
    routines = [f"{letter}gemm", f"{letter}trsm"]
    check_blas(netlib, f"blas/xblat3{letter}", f"blas/{letter}blat3.in", routines, device, tmp_path)


def test_cblas_gemm_and_syrk(netlib, letter, device, tmp_path):
    routines = [f"cblas_{letter}gemm", f"cblas_{letter}syrk"]
    check_blas(netlib, f"blas/x{letter}cblat3", f"blas/{letter}in3", routines, device, tmp_path)


def test_general_and_positive_definite_matrices(netlib, letter, device, tmp_path):
    lines = (netlib / f"lapack/{letter}test.in").read_text().splitlines()
    paths = [f"{letter.upper()}GE", f"{letter.upper()}PO"]
    lines = [line for line in lines if line[:3] in paths or not re.match(r"[A-Z]\w\w\b", line)]
    report, calls = run(netlib, f"lapack/xlintst{letter}", lines, device, tmp_path)
    for path in paths:
        for kind in ("routines", "drivers"):
            assert f"{path} {kind} passed the tests of the error exits" in report, report
            assert re.search(rf"All tests for {path} {kind} +passed the threshold", report), report
    for name in ("gesv", "getrf", "getrs", "getri", "posv", "potrf", "potrs"):
        assert calls[letter + name, device] >= 40, calls
