"""Users' own kernels. Compiling and the checks of arguments need no GPU."""

import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import towline as tw

pytestmark = pytest.mark.cuda_build

SOURCE = """
namespace blas {
template <class T> __global__ void axpy(int n, T a, const T* __restrict__ x, T* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
template __global__ void axpy<float>(int, float, const float*, float*);
}
extern "C" __global__ void mix(unsigned char c, bool b, long long l, double2 z, float f,
                               double2* out) {
  out[0] = {c + b + l + z.x, z.y + f};
}
"""
PTX = b"""
.version 8.0
.target sm_75
.address_size 64
.visible .entry put(.param .u64 out, .param .f32 value) {
  .reg .b64 %rd<2>;
  .reg .f32 %f<2>;
  ld.param.u64 %rd1, [out];
  ld.param.f32 %f1, [value];
  st.f32 [%rd1], %f1;
  ret;
}
"""


@pytest.fixture(scope="module")
def axpy():
    return tw.Kernel(SOURCE, "blas::axpy<float>")


@pytest.fixture(scope="module")
def mix():
    return tw.Kernel(SOURCE, "mix")


@pytest.fixture(scope="module", params=["ptx", "cubin"])
def image(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvcc")
    (folder / "k.cu").write_text(SOURCE)
    nvcc = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
    target = "".join(map(str, tw.devices()[0].capability)) if tw.devices() else "75"
    command = [nvcc, f"-{request.param}", f"-arch=sm_{target}", "k.cu", "-o", "image"]
    subprocess.run(command, cwd=folder, check=True, timeout=120)
    return (folder / "image").read_bytes()


def test_the_compilers_messages_come_back_whole():
    body = "".join(f"  missing_{k} = 1;\n" for k in range(80))
    with pytest.raises(tw.CompileError, match=r'(?s)kernel.cu\(2\).*"missing_0".*"missing_79"'):
        tw.Kernel(f"__global__ void k() {{\n{body}}}", "k")
    assert "never referenced" in tw.Kernel("__global__ void k() { int unused; }", "k").log


@pytest.mark.source
def test_flags_reach_the_compiler_and_headers_are_found():
    source = (
        "#include <cuda/std/complex>\n__global__ void k(cuda::std::complex<PART>* z, WORDS n) {}"
    )
    kernel = tw.Kernel(source, "k", flags=["-DPART=float", "-DWORDS=unsigned short"])
    with pytest.raises(TypeError, match=r"complex<float>\*, unsigned short\) takes 2 arguments"):
        kernel.launch(1, 1)
    with pytest.raises(tw.CompileError, match="--nonsense"):
        tw.Kernel("__global__ void k() {}", "k", flags=["--nonsense"])


@pytest.mark.parametrize(
    ("source", "name", "error", "words"),
    [
        ("__global__ void k() {}", "other", tw.CompileError, "other"),
        ("__device__ void k() {}", "k", tw.CompileError, "__global__"),
        ("__device__ int k;", "k", tw.CompileError, "__global__"),
        ("__global__ void k() {}", "k); //", ValueError, "not a kernel's name"),
        ("struct S { int a; }; __global__ void k(S s) {}", "k", TypeError, "parameter S"),
        ("__global__ void k(double** p) {}", "k", TypeError, r"double\*\*"),
        (PTX.decode(), "put", TypeError, "bytes"),
        (PTX, "put", ValueError, "give parameters"),
        (PTX, "get", tw.CompileError, "it has put"),
        (b"\0\1\2", "k", tw.CompileError, "neither PTX nor a cubin"),
    ],
)
def test_a_kernel_that_cannot_be_launched_is_refused(source, name, error, words):
    with pytest.raises(error, match=words):
        tw.Kernel(source, name)


X = np.ones(4, "f4")


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((4, 2.0, X), TypeError, "takes 4 arguments, not 3"),
        ((4.0, 2.0, X, X), TypeError, "argument 0 .* float64, but the parameter is int"),
        ((2**31, 2.0, X, X), ValueError, "argument 0 is 2147483648, which does not fit in int"),
        ((4, 1e300, X, X), ValueError, "does not fit in float"),
        ((4, 2j, X, X), TypeError, "argument 1"),
        ((4, X, X, X), TypeError, "give a number"),
        ((4, 2.0, 1.0, X), TypeError, "give an array"),
        ((4, 2.0, X.astype("f8"), X), TypeError, r"float64, but the parameter is float const\*"),
        ((4, 2.0, X, X.astype("i4")), TypeError, "argument 3"),
        ((4, 2.0, X, X.astype(">f4")), TypeError, "argument 3"),
    ],
)
def test_arguments_are_checked_and_never_reinterpreted(axpy, arguments, error, words):
    with pytest.raises(error, match=words):
        axpy.launch(1, 4, *arguments)


@pytest.mark.parametrize(
    ("grid", "block"), [(-1, 1), ((1, 65536), 1), (2**31, 1), (1, 0), (1, (33, 32)), ((), 1)]
)
def test_launch_limits_are_checked(axpy, grid, block):
    with pytest.raises(ValueError, match=r"grid|block"):
        axpy.launch(grid, block, 4, 2.0, X, X)


def test_without_a_gpu_it_compiles_and_a_launch_says_why_not(python):
    script = """
import towline as tw
kernel = tw.Kernel("__global__ void k() {}", "k")
for device in ("cpu", "auto"):
    try:
        kernel.launch(1, 1, device=device)
    except tw.DeviceError as error:
        print(error)
"""
    on_cpu, on_auto = python("-c", script, CUDA_VISIBLE_DEVICES="").stdout.splitlines()
    assert "needs a GPU" in on_cpu
    assert on_auto.startswith("cuda: the driver")


def test_a_closed_kernel_is_refused():
    with tw.Kernel(PTX, "put", parameters="float* out, float value") as kernel:
        pass
    with pytest.raises(ValueError, match="closed"):
        kernel.launch(1, 1, X, 1.0)


@pytest.mark.source
def test_an_image_from_nvcc_is_understood(image):
    with pytest.raises(TypeError, match=r"\(int, float, float const\*, float\*\) takes 4"):
        tw.Kernel(image, "blas::axpy<float>").launch(1, 1)
    if image.startswith(b"\x7fELF"):
        with pytest.raises(tw.CompileError, match="cut short"):
            tw.Kernel(image[:-10], "blas::axpy<float>")


@pytest.mark.gpu
@pytest.mark.source
def test_an_image_from_nvcc_runs(image):
    y = np.ones(4, "f4")
    tw.Kernel(image, "blas::axpy<float>").launch(1, 32, 4, 2, X, y)
    assert_array_equal(y, 3)
    out = np.zeros(1, complex)
    declared = "unsigned char, bool, long long l, double2 z, float, double2 *out"
    tw.Kernel(image, "mix", parameters=declared).launch(1, 1, 1, True, 1, 1j, 1, out)
    assert out == 3 + 2j


@pytest.mark.gpu
def test_the_driver_checks_ptx_and_declared_sizes():
    x = np.zeros(1, "f4")
    tw.Kernel(PTX, "put", parameters="float*, float").launch(1, 1, x, 2.0)
    assert x == 2
    with pytest.raises(TypeError, match=r"\(8, 4\) .* \(8, 8\)"):
        tw.Kernel(PTX, "put", parameters="float*, double").launch(1, 1, x, 2.0)
    with pytest.raises(tw.CompileError, match="nonsense"):
        tw.Kernel(PTX.replace(b"ret;", b"nonsense;"), "put", parameters="float*, float").launch(
            1, 1, x, 2.0
        )


@pytest.mark.gpu
def test_numbers_are_converted_to_their_parameters(mix):
    out = np.zeros(1, complex)
    mix.launch(1, 1, 255, True, np.int32(-7), 0.5 + 1j, 2.0, out)
    assert out == 249.5 + 3j


@pytest.mark.gpu
def test_arrays_are_moved_for_the_call(axpy):
    parent = np.ones(2000, "f4")
    x = np.arange(1000, dtype="f4")
    axpy.launch(4, 256, 1000, 2.0, x[::-1], parent[::2])
    assert_array_equal(parent.reshape(-1, 2).T, [1 + 2 * x[::-1], np.ones(1000)])
    assert (tw.last_report().device, tw.last_report().method) == ("cuda:0", "kernel")
    y = tw.to_device(x)
    axpy.launch(4, 256, 1000, 1.0, np.broadcast_to(np.float32(5), 1000), y)
    assert_array_equal(y.numpy(), x + 5)
    axpy.launch(0, 256, 0, 1.0, x[:0], x[:0])
    with pytest.raises(ValueError, match="shares memory"):
        axpy.launch(4, 256, 999, 1.0, x[1:], x[:-1])
    x.flags.writeable = False
    axpy.launch(4, 256, 1000, 1.0, parent[:1000], x)
    assert_array_equal(x, np.arange(1000))


@pytest.mark.gpu
def test_shared_memory_and_three_dimensions():
    source = """__global__ void k(int* out) {
      extern __shared__ int shared[];
      if (threadIdx.x + threadIdx.y + threadIdx.z == 0) shared[15999] = 1;
      __syncthreads();
      atomicAdd(out, shared[15999]);
    }"""
    kernel, out = tw.Kernel(source, "k"), np.zeros((), "i4")
    kernel.launch((2, 3, 4), (5, 6, 7), out, shared_bytes=64000)
    assert out == 5040
    with pytest.raises(ValueError, match="shared memory"):
        kernel.launch(1, 1, out, shared_bytes=1 << 20)


@pytest.mark.gpu
def test_threads_share_a_kernel(axpy):
    ys = np.zeros((8, 4), "f4")
    threads = [threading.Thread(target=axpy.launch, args=(1, 4, 4, k, X, ys[k])) for k in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(ys.T, [np.arange(8)] * 4)


@pytest.mark.gpu
def test_printf_appears_in_order_and_a_trap_leaves_the_cpu(python):
    script = r"""
import os, numpy as np, towline as tw
print("before")
tw.Kernel('__global__ void k(int n) { printf("kernel %d\\n", n); }', "k").launch(1, 1, 7)
os.write(1, b"after\n")
try:
    tw.Kernel("__global__ void k() { __trap(); }", "k").launch(1, 1)
except tw.DeviceError as error:
    print("lost" in str(error))
print(tw.solve([[2, 1], [0, 4]], [4, 8]), tw.evaluate("j0(x)", x=np.zeros(10**6))[-1])
print(tw.last_report().device)
"""
    printed = python("-c", script, PYTHONUNBUFFERED="").stdout
    assert printed == "before\nkernel 7\nafter\nTrue\n[1. 2.] 1.0\ncpu\n"


@pytest.mark.gpu
def test_kernels_and_formulas_outlast_a_device_reset(python):
    script = """
import ctypes, numpy as np, towline as tw
kernel, x = tw.Kernel("__global__ void k(double* x) { *x += 1; }", "k"), np.zeros(1)
for _ in range(2):
    kernel.launch(1, 1, x)
    tw.evaluate("x *= 2", x=x, device="cuda")
    assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0
print(x)
"""
    assert python("-c", script).stdout == "[6.]\n"


def test_compiling_leaves_signal_handlers_alone(python):
    script = r"""
import re, threading, towline as tw
def caught():
    return re.findall("Sig(?:Cgt|Ign).*", open("/proc/self/status").read())
tw.devices()
threading.Thread().start()  # the C library takes a signal of its own for the first thread
before = caught()
tw.Kernel("__global__ void k(double* x) { *x = sin(*x); }", "k")
assert caught() == before, (before, caught())
"""
    assert python("-c", script).stderr == ""
