"""What needs a process of its own. Run as: scenarios.py FUNCTION [ARGUMENT...]"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from problems import GPU_ORDER, B, M, X, assert_near, assert_solves, hankel, system

MIB = 2**20
kept = []


@contextlib.contextmanager
def raises(error, words=""):
    try:
        yield
    except error as raised:
        assert words in str(raised), raised
    else:
        raise AssertionError(f"{error} was not raised")


def status_field(name):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def solve_large(device=None, order=GPU_ORDER):
    """Solves a system that auto would give to the GPU, and tells where that ran."""
    a, b = system(order)
    assert_solves(a, b, tw.solve(a, b, device=device))
    return tw.last_report().device


def assert_gpu_is_out_of_use():
    with raises(tw.DeviceError):
        tw.solve(M, B, device="cuda")
    assert solve_large() == "cpu"
    assert tw.last_report().reason


def handles(device):
    """A factorization, pinned memory that holds M, and on a GPU a device array."""
    with tw.Context(device=device):
        pinned = tw.empty((2, 2), memory="pinned")
        pinned[...] = M
        return tw.factor(M), pinned, None if device == "cpu" else tw.to_device(B)


def assert_ended(factors, there):
    uses = (there.numpy, there.__dlpack__, lambda: there.__cuda_array_interface__, factors.rcond)
    for use in (*uses, lambda: factors.solve(B), lambda: tw.solve(M, there)):
        with raises(tw.DeviceError):
            use()
    factors.close()


def exit_with_live_handles(device):
    tw.Context(device=device).__enter__()
    cycle = [*handles(device), tw.pin(np.ones(MIB))]
    cycle.append(cycle)
    kept.extend([*handles(device), cycle])
    solve_large()


def exit_during_calls(device):
    a, b = system(300)
    running = threading.Semaphore(0)

    def work(progress):
        while True:
            with contextlib.suppress(tw.DeviceError):
                tw.factor(a, device=device, progress=progress).solve(b)
            running.release()

    for progress in (None, None, lambda fraction: None, lambda fraction: time.sleep(0.001)):
        threading.Thread(target=work, args=[progress], daemon=True).start()
    for _ in range(20):
        running.acquire()


def solve_during_exit(device):
    class Late:
        def __del__(self, solve=tw.solve, a=M, b=B, fail=os._exit):
            try:
                assert abs(solve(a, b, device=device) - [1, 2]).max() < 1e-14
            except BaseException:
                fail(1)

    solve_large(device)
    atexit.register(Late)
    kept.append(Late())


def deleter_runs_without_python(device):
    """A consumer may drop an export on a thread of its own, or after the interpreter has gone."""
    api, libc, pointer = ctypes.pythonapi, ctypes.CDLL(None), ctypes.c_void_p
    api.PyCapsule_GetPointer.restype = pointer
    used = ctypes.create_string_buffer(b"used_dltensor_versioned")

    def consume():
        if device == "cpu":
            export = tw._native.export_dlpack(tw.empty(MIB).base.buffer, True, False)
        else:
            export = tw.empty(MIB, memory="device").__dlpack__(max_version=(1, 0))
        tensor = api.PyCapsule_GetPointer(ctypes.py_object(export), b"dltensor_versioned")
        api.PyCapsule_SetName(ctypes.py_object(export), used)
        return pointer.from_address(tensor + 16), pointer(tensor)

    with tw.Context(device=device) as context:
        thread = ctypes.c_ulong()
        assert libc.pthread_create(ctypes.byref(thread), None, *consume()) == 0
        # PyDLL keeps the GIL, so a deleter that wanted it would never return.
        assert ctypes.PyDLL(None).pthread_join(thread, None) == 0
        assert context.memory_in_use == 0
        assert libc["__cxa_atexit"](*consume(), None) == 0


def fork_after_use(device):
    solve_large("cpu")
    solve_large(device)
    factors, pinned, there = handles(device)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        signal.alarm(40)
        assert_near(tw.solve(pinned, B), X)
        assert solve_large("cpu") == "cpu"
        if device == "cpu":
            assert_near(factors.solve(B), X)
        else:
            assert_gpu_is_out_of_use()
            assert_ended(factors, there)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    assert_near(factors.solve(B), X)
    assert solve_large(device) == device


def undisposed_factorizations(device):
    def work(seed):
        a, b = system(24, seed=seed)
        with tw.Context(device=device):
            made = [tw.factor(a) for _ in range(100)]
        for factors in made:
            assert_solves(a, b, factors.solve(b))
        kept.extend(made[::2])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    gc.collect()


def small_stack(device):
    threading.stack_size(256 * 1024)
    with ThreadPoolExecutor(1) as pool:
        for dtype, precision in [("d", "full"), ("D", "full"), ("D", "mixed")]:
            a, b = system(1000, dtype=dtype)
            x = pool.submit(tw.solve, a, b, device=device, precision=precision).result()
            assert_solves(a, b, x)


def ctrl_c(device):
    # Either takes several times as long as the ticks and the wait for the signal together.
    n = 4000 if device == "cpu" else 24000
    a, b, x = hankel(n, complex), np.ones(n, complex), np.zeros(n, complex)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    solve_large(device)

    def tick_then_interrupt():
        for _ in range(10):
            time.sleep(0.005)
        if os.name == "nt":  # where os.kill ends the process
            signal.raise_signal(signal.SIGINT)
        else:
            os.kill(os.getpid(), signal.SIGINT)

    with tw.Context(device=device, threads=1), raises(KeyboardInterrupt):
        threading.Thread(target=tick_then_interrupt).start()
        tw.solve(a, b, out=x, precision="full")
    assert not x.any(), "the call ran to its end"
    assert_near(tw.solve(M, B, device=device), X)


def host_is_left_as_found(device):
    libm = ctypes.CDLL("libm.so.6")
    traps = 0x01 | 0x04 | 0x08  # invalid, division by zero and overflow on x86-64
    # The C library takes signals 32 and 33 for itself when it first starts a thread.
    handled = int(status_field("SigCgt"), 16) | 3 << 31
    a, b = system(GPU_ORDER)
    trapping = libm.feenableexcept(traps) != -1
    x = tw.solve(a, b, device=device, precision="mixed")
    with raises(tw.LinAlgError):
        tw.solve([[1e-200]], [1e200], device=device)
    assert libm.fedisableexcept(traps) == (traps if trapping else 0)
    assert_solves(a, b, x)
    assert int(status_field("SigCgt"), 16) | 3 << 31 == handled
    assert not any(hasattr(ctypes.CDLL(None), name) for name in ("dgemm_", "scipy_dgemm_"))
    if device != "cpu":
        current = ctypes.c_void_p(1)
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(current)) == 0
        assert current.value is None


def small_problems_never_start_the_gpu():
    a, b = system(200)
    with tw.Context():
        assert_solves(a, b, tw.solve(a, b, out=tw.empty(200)))
        assert_solves(a, b, tw.factor(a).solve(b))
        tw.release_memory()
    assert "libcuda" not in Path("/proc/self/maps").read_text()


def failed_allocation(device):
    n = 2**23  # a matrix larger than any address space
    with raises(MemoryError):
        tw.solve(np.broadcast_to(1.0, (n, n)), np.broadcast_to(1.0, n), device=device)
    for memory in ["host", "pinned"] + (["device"] if device != "cpu" else []):
        with raises(MemoryError):
            tw.empty((n, n), memory=memory, device=device)
    assert_near(tw.solve(M, B, device=device), X)


def pinned_memory_is_returned():
    def allocate():
        return tw.empty(600 * MIB // 8, memory="pinned")

    def pin_in_place():
        array = np.empty(600 * MIB // 8)
        tw.pin(array)
        return array

    kept.append(tw.empty(1, memory="pinned"))
    for make in (allocate, pin_in_place):
        before = int(status_field("VmRSS"))
        array = make()
        array[...] = 1
        assert 590 < (int(status_field("VmRSS")) - before) / 1024 < 640
        del array
        assert (int(status_field("VmRSS")) - before) / 1024 < 30


def no_gpu():
    assert tw.devices() == []
    assert_gpu_is_out_of_use()
    with raises(tw.DeviceError):
        tw.to_device(M)
    pinned = tw.empty((2, 2), memory="pinned")
    pinned[...] = M
    with tw.pin(B) as b:
        assert_near(tw.solve(pinned, b), X)


def full_gpu():
    from cupy.cuda import runtime

    a, b = system(4000)
    solve_large("cuda")
    tw.release_memory()
    taken = []
    for power in range(36, 20, -1):
        with contextlib.suppress(runtime.CUDARuntimeError):
            while True:
                taken.append(runtime.malloc(2**power))
    with raises(MemoryError):
        tw.solve(a, b, device="cuda")
    assert_solves(a, b, tw.solve(a, b))
    assert tw.last_report().device == "cpu"
    for address in taken:
        runtime.free(address)
    assert solve_large() == "cuda:0"


def lost_gpu():
    import cupy

    solve_large("cuda")
    factors, pinned, there = handles("cuda")
    trap = cupy.RawKernel('extern "C" __global__ void fault() { asm("trap;"); }', "fault")
    kept.append(trap)
    with raises(RuntimeError):
        trap((1,), (1,), ())
        cupy.cuda.runtime.deviceSynchronize()
    # auto is the first to meet the fault.
    assert solve_large() == "cpu"
    assert_gpu_is_out_of_use()
    for use in (there.numpy, lambda: factors.solve(B)):
        with raises(tw.DeviceError):
            use()
    assert_near(tw.solve(pinned, B), X)


def device_reset():
    for _ in range(2):
        solve_large("cuda")
        factors, pinned, there = handles("cuda")
        # What cudaDeviceReset does, without the need to find a CUDA runtime.
        assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0
        # This may well get the old array's address.
        fresh = tw.to_device(X)
        assert_ended(factors, there)
        del there
        assert np.array_equal(fresh.numpy(), X)
        assert_near(tw.solve(pinned, B, device="cuda"), X)
        assert solve_large() == "cuda:0"


def stale_library(path):
    order = 2100  # a smaller one does without cuBLAS
    try:
        solve_large("cuda", order)
    except tw.DeviceError as error:
        assert path in str(error), error
    solve_large(order=order)


def beside(name):
    """Both libraries solve in turn, whichever was imported and started first."""
    a, b = system(GPU_ORDER)
    solve_large("cuda")
    assert_solves(a, b, solve_with(name, a, b))
    assert solve_large() == "cuda:0"
    library = importlib.import_module(name)
    kept.append(library.from_dlpack(tw.solve(tw.to_device(a), b)))


def solve_with(name, a, b):
    library = importlib.import_module(name)
    where = {"device": "cuda"} if name == "torch" else {}
    return library.linalg.solve(library.asarray(a, **where), library.asarray(b, **where)).tolist()


if __name__ == "__main__":
    if first := os.getenv("FIRST_LIBRARY"):
        solve_with(first, *system(8))
    if os.getenv("HIDE_WHEELS"):
        sys.path = [entry for entry in sys.path if not Path(entry, "nvidia").is_dir()]
    import towline as tw

    warnings.filterwarnings("error", category=RuntimeWarning, module="__main__")
    globals()[sys.argv[1]](*sys.argv[2:])
    print("finished", flush=True)
