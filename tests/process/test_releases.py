"""One binary serves CUDA 12 and 13, and takes the libraries that the driver and the GPUs allow."""

import re
import shutil
import subprocess

import cuda_headers as headers
import pytest

from scenarios import BUILD, ask

pytestmark = pytest.mark.source

OPTIONAL = {
    "cuDevResourceGenerateDesc",
    "cuDevSmResourceSplitByCount",
    "cuDeviceGetDevResource",
    "cuGreenCtxCreate",
    "cuGreenCtxDestroy",
    "cuGreenCtxStreamCreate",
    "cuKernelGetParamInfo",
}
FILES = {
    12: {"libcublas.so.12", "libcusolver.so.11", "libnvrtc.so.12"},
    13: {"libcublas.so.13", "libcusolver.so.12", "libnvrtc.so.13"},
}


def functions():
    """A message may name a function without its version, such as cuMemAlloc."""
    taken = headers.functions_taken()
    return {name for name in taken if not taken & {f"{name}_v2", f"{name}_v3"}}


@pytest.mark.cuda_build
def test_every_function_is_declared_alike_in_both():
    old, new = (headers.prototypes(headers.headers_of(release)) for release in (12, 13))
    taken = functions()
    assert {"cuMemAlloc_v2", "cublasGemmEx", "cusolverDnXgeev", "nvrtcGetCUBIN"} <= taken
    assert {name: old.get(name, "not in 12") for name in taken} == {
        name: new.get(name, "not in 13") for name in taken
    }


@pytest.mark.cuda_build
def test_every_constant_and_layout_is_the_same_in_both(tmp_path):
    types = headers.words_taken(r"\bCU[a-z]\w+(?<!_st)\b|\bCUDA_MEMCPY2D\b")
    constants = headers.words_taken(r"\b(?:CU|CUDA|CUBLAS|CUSOLVER|NVRTC)_\w+")
    constants -= {"CUDA_VERSION", *types}
    assert len(constants) > 60 and "CUlaunchConfig" in types
    fields = {
        "CUlaunchConfig": (
            "gridDimX",
            "blockDimX",
            "sharedMemBytes",
            "hStream",
            "attrs",
            "numAttrs",
        ),
        "CUlaunchAttribute": ("id", "value.clusterDim.x", "value.cooperative"),
        "CUdevResource": ("sm.smCount",),
        "CUDA_MEMCPY2D": (
            "srcDevice",
            "srcPitch",
            "dstDevice",
            "dstPitch",
            "WidthInBytes",
            "Height",
        ),
    }
    values = [*sorted(constants), *(f"sizeof({name})" for name in sorted(types))]
    values += [f"offsetof({name}, {field})" for name in fields for field in fields[name]]
    lines = "".join(f'printf("{value} %lld\\n", (long long)({value}));\n' for value in values)
    printed = []
    for release in (12, 13):
        program = tmp_path / str(release)
        source = f"{headers.HEADERS}#include <stddef.h>\nint main(void) {{{lines}}}"
        headers.compile_c(source, headers.headers_of(release), "-o", program)
        printed.append(subprocess.check_output(program, text=True).splitlines())
    assert printed[0] == printed[1]


@pytest.mark.cuda_build
def test_driver_525_has_every_function_but_the_optional_ones():
    taken = {name for name in functions() if re.match("cu[A-Z]", name)}
    assert taken - headers.driver_functions(12000) == OPTIONAL


@pytest.fixture(scope="module")
def describe(tmp_path_factory):
    """With a driver that has CUDA 12.0's functions alone, and stale libraries of both releases."""
    folder = tmp_path_factory.mktemp("releases")
    fake = (headers.ROOT / "tests/process/fake_driver.c").read_text()
    names = headers.driver_functions(12000) - set(re.findall(r"\bcu\w+", fake))
    source = fake + "int nothing(void) { return 0; }\n"
    source += "".join(f'int {name}(void) __attribute__((alias("nothing")));\n' for name in names)
    headers.compile_c(
        source, folder, "-DWITH_GPUS", "-shared", "-fPIC", "-o", folder / "libcuda.so.1"
    )
    for name in FILES[12] | FILES[13]:
        shutil.copy(BUILD / "lib/libfake_library.so", folder / name)

    def system_info(version, gpus):
        settings = {"FAKE_DRIVER_VERSION": version, "FAKE_DRIVER_GPUS": gpus}
        return ask("system_info", folder, LD_LIBRARY_PATH=folder, FAKE_DRIVER_STATUS=0, **settings)

    return system_info


def files_in(text):
    return set(re.findall(r"lib(?:cublas|cusolver|nvrtc)\.so\.\d+", text))


def built_by_cuda_12():
    return b"version 525 or later" in (BUILD / "lib/libtowline.so").read_bytes()


@pytest.mark.cuda_build
def test_driver_525_gets_cuda_12s_libraries_if_it_can_load_the_kernels(describe):
    text = describe(12000, 86)
    if not built_by_cuda_12():
        assert "supports CUDA 12.0, but this build of Towline needs 13.0" in text
        return
    assert "for CUDA 12.0" in text and "capability 8.6" in text
    assert files_in(text) == FILES[12]
    assert "need driver 580" in text


@pytest.mark.cuda_build
@pytest.mark.parametrize(("gpus", "release"), [(75, 13), (70, 12), (7090, 12), (6190, 13)])
def test_driver_580_gets_what_every_usable_gpu_allows(describe, gpus, release):
    text = describe(13000, gpus)
    assert "for CUDA 13.0" in text
    assert files_in(text) == FILES[release]
    assert ("need compute capability 7.5" in text and "towline[cuda12]" in text) == (release == 12)
