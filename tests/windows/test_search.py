"""Where the DLL looks for NVIDIA's, and which release it takes. No GPU is needed."""

import re

import pytest
from wine import as_on_windows, place, run

pytestmark = pytest.mark.cuda_build

LIBRARIES = ("forwarders/{}/cu*.dll", "forwarders/{}/nvrtc*.dll")


def libraries(folder, release):
    return place(folder, *(pattern.format(release) for pattern in LIBRARIES))


@pytest.fixture
def found(tmp_path):
    """The files that towline-info opens, by the names that it gives them."""
    program = place(tmp_path / "program", "bin/towline*") / "towline-info.exe"

    def ask(cwd=tmp_path, **environment):
        text = run("wine", program, cwd=cwd, **environment)
        return dict(re.findall(r"(?m)^(cuBLAS|cuSOLVER|NVRTC): (.*)$", text)), text

    return ask


def test_nothing_is_taken_from_the_current_folder(found, tmp_path):
    here = place(tmp_path / "here", "forwarders/13/*")
    libraries(here / "bin", 13)
    paths, text = found(cwd=here, WINEPATH=".;bin;\\.;Z:bin", CUDA_PATH=".")
    assert paths == {}
    assert "nvcuda.dll, could not be loaded" in text
    assert "cublas64_13.dll was not found" in text


@pytest.mark.parametrize(
    ("variable", "below", "release"),
    [
        ("CUDA_PATH", "bin/x64", 13),
        ("CUDA_HOME", "bin/x86_64", 13),
        ("CUDA_PATH", "bin", 12),
        ("WINEPATH", "", 13),
    ],
)
def test_a_toolkit_is_found(found, tmp_path, variable, below, release):
    folder = libraries(tmp_path / "Программы" / below, release)
    paths, _ = found(**{variable: as_on_windows(tmp_path / "Программы")})
    assert len(paths) == 3
    assert {path.rpartition("\\")[0] for path in paths.values()} == {as_on_windows(folder)}


def test_the_newer_release_is_preferred(found, tmp_path):
    folders = [as_on_windows(libraries(tmp_path / str(release), release)) for release in (12, 13)]
    paths, _ = found(WINEPATH=";".join(folders))
    assert [path.startswith(folders[1]) for path in paths.values()] == [True] * 3


def test_releases_are_never_mixed(found, tmp_path):
    place(
        tmp_path / "program",
        "forwarders/12/cublas*",
        "forwarders/13/cusolver*",
        "forwarders/13/nvrtc*",
    )
    paths, text = found()
    assert list(paths) == ["cuBLAS"]
    assert "cusolver64_11.dll was not found" in text and "nvrtc64_120_0.dll was not found" in text
    assert "towline[cuda12]" in text
