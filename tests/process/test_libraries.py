"""A missing, stale or mismatched driver or library is named, and auto goes on with the CPU."""

import shutil

import pytest

from scenarios import BUILD, ask, solve

CUBLAS = ("libcublas.so.13", "libcublasLt.so.13")


def assert_named_and_survived(words, **environment):
    refused = solve("small", "cuda", **environment)
    fallen_back = solve("large", **environment)
    assert refused.status == "TOW_ERROR_DEVICE"
    assert (fallen_back.status, fallen_back.device) == ("TOW_OK", "cpu")
    for text in (refused.error, fallen_back.reason, ask("system_info", **environment)):
        assert [word for word in words if word not in text] == [], text


@pytest.mark.cuda_build
@pytest.mark.parametrize("fake", ["unreadable", "library"])
def test_a_driver_that_cannot_be_loaded(first_on_path, fake):
    environment = first_on_path(fake, "libcuda.so.1")
    assert_named_and_survived(["libcuda.so.1", "install NVIDIA's driver"], **environment)
    assert ask("gpus", **environment) == "0\n"


@pytest.mark.cuda_build
@pytest.mark.parametrize(
    ("version", "status", "words"),
    [
        pytest.param(11080, 0, ["11.8", "install NVIDIA's driver"], id="too old"),
        pytest.param(13000, 803, ["kernel module", "reboot"], id="unlike its kernel module"),
        pytest.param(13000, 100, ["no GPU"], id="without a GPU"),
        pytest.param(13000, 34, ["stub"], id="a stub"),
        pytest.param(13000, 999, ["cuInit"], id="failing"),
    ],
)
def test_a_driver_that_is(first_on_path, version, status, words):
    environment = first_on_path("driver", "libcuda.so.1")
    environment |= {"FAKE_DRIVER_VERSION": version, "FAKE_DRIVER_STATUS": status}
    assert_named_and_survived(words, **environment)
    assert ask("gpus", **environment) == "0\n"


@pytest.mark.gpu
def test_hidden_gpus():
    assert_named_and_survived(["CUDA_VISIBLE_DEVICES"], CUDA_VISIBLE_DEVICES="")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("fake", "names"),
    [
        ("library", CUBLAS),
        ("library", CUBLAS[1:]),
        ("unreadable", CUBLAS),
        ("library", ["libnvJitLink.so.13"]),
    ],
)
def test_a_stale_library_first_on_the_path_is_avoided_or_named(
    first_on_path, tmp_path, fake, names
):
    outcome = solve("large", **first_on_path(fake, *names))
    assert outcome.status == "TOW_OK"
    assert outcome.device == "cuda:0" or str(tmp_path) in outcome.reason


@pytest.mark.cuda_build
def test_system_info_names_a_stale_library_in_an_added_folder(first_on_path, tmp_path):
    first_on_path("library", *CUBLAS)
    assert str(tmp_path / CUBLAS[0]) in ask("system_info", tmp_path)


def test_a_library_without_its_openblas_says_so(tmp_path):
    shutil.copy(BUILD / "lib/libtowline.so", tmp_path)
    with pytest.raises(AssertionError, match=r"libtowline_blas\.so"):
        ask(tmp_path / "libtowline.so", "cpu", program="scenario_unload")
