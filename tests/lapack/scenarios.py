"""Programs for the tests here, each of which needs a process of its own."""

import ctypes
import math
import mmap
import os
import resource
import sys
import threading

# NumPy and SciPy make the problems and judge the answers, and so must keep their own libraries.
sys.setdlopenflags(sys.getdlopenflags() | os.RTLD_DEEPBIND)

import numpy as np  # noqa: E402
from routines import DROP_IN, ROUTINES, call, example, padded, random  # noqa: E402

PROGRAM = ctypes.CDLL(None)


def arrays(arguments):
    """With their padding, and without getri's workspace."""
    return [
        each.base if each.ndim == 2 else each
        for each in arguments
        if isinstance(each, np.ndarray) and (each.ndim == 2 or each.dtype == np.int32)
    ]


def outputs(library, name, n=12):
    arguments = example(name, n)
    assert not call(library, name, *arguments)
    return arrays(arguments)


def agree(ours, theirs, tolerance):
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, other, tolerance, tolerance)


def each_routine(path, mode, tolerance):
    """Through the drop-in, and straight to a library that was opened later."""
    library = ctypes.CDLL(path, getattr(os, mode))
    for name in (letter + routine for letter in "dz" for routine in ROUTINES):
        agree(outputs(PROGRAM, name), outputs(library, name), float(tolerance))


def one_call(name, n, *paths):
    for path in paths:
        ctypes.CDLL(path)
    outputs(PROGRAM, name, int(n))


def factor_identities(path, *orders):
    """Prints the files that the process has mapped afterwards."""
    ctypes.CDLL(path)
    for n in map(int, orders):
        a, pivots = np.eye(n, dtype=complex, order="F"), np.zeros(n, np.int32)
        assert call(PROGRAM, "zgetrf", n, n, a, n, pivots) == 0
        assert (pivots == np.arange(1, n + 1)).all() and (a.diagonal() == 1).all()
    with open("/proc/self/maps") as file:
        print(file.read())


def one_column(path):
    ctypes.CDLL(path)
    a, b, pivots = np.eye(3000, order="F"), np.ones(3000), np.arange(1, 3001, dtype=np.int32)
    assert call(PROGRAM, "dgetrs", "N", 3000, 1, a, 3000, pivots, b, 3000) == 0


def library_comes_and_goes(path):
    expected = outputs(PROGRAM, "dgesv")
    print("opening", file=sys.stderr, flush=True)
    handle = ctypes.CDLL(path)._handle
    agree(outputs(PROGRAM, "dgesv"), expected, 1e-9)
    PROGRAM.dlclose(ctypes.c_void_p(handle))
    agree(outputs(PROGRAM, "dgesv"), expected, 1e-9)


def each_step_fails(*paths):
    for path in paths:
        ctypes.CDLL(path)
    countdown = ctypes.c_int.in_dll(PROGRAM, "operations_until_fault")
    for name, n in [*((f"z{routine}", 12) for routine in ROUTINES), ("zgetrf", 750)]:
        countdown.value = 0
        expected, steps = outputs(PROGRAM, name, n), -countdown.value
        assert steps > 0
        for step in range(1 if n == 12 else steps, steps + 1):
            countdown.value = step
            agree(outputs(PROGRAM, name, n), expected, 1e-6)
            print(name)


def spoilt(arguments):
    """Each flag and size is made wrong in turn, and then all at once."""
    wrong = {
        place: ["x"] if isinstance(value, str) else [-2] + [11] * (value > 12)
        for place, value in enumerate(arguments)
        if isinstance(value, str | int)
    }
    for place, values in wrong.items():
        for value in values:
            yield [*arguments[:place], value, *arguments[place + 1 :]]
    yield [wrong[place][0] if place in wrong else value for place, value in enumerate(arguments)]


def bad_arguments(path):
    library = ctypes.CDLL(path)
    for name in (letter + routine for letter in "sdcz" for routine in ROUTINES):
        good = example(name)
        for arguments in spoilt(good):
            print(call(library, name, *arguments), flush=True)
        agree(arrays(good), arrays(example(name)), 0)


def bad_cblas_arguments():
    a, one = np.ones(100), ctypes.c_double(1)
    address = ctypes.c_void_p(a.ctypes.data)
    for layout, lda, ldb, ldc in ((101, 4, 3, 3), (102, 2, 4, 2)):
        good = [layout, 111, 111, 2, 3, 4, one, address, lda, address, ldb, one, address, ldc]
        for place, value in enumerate(good):
            if isinstance(value, int):
                PROGRAM.cblas_dgemm(
                    *good[:place], -1 if place < 6 else value - 1, *good[place + 1 :]
                )
    assert (a == 1).all()


def wide_integers(path):
    ctypes.CDLL(path)
    a, b, n = random("d", 12, 12), random("d", 12, 1), np.array(12)
    lu, x, pivots, info = np.asfortranarray(a), b.copy(), np.full(12, -1), np.array(-1)
    arguments = (n, np.array(1), lu, n, pivots, x, n, info)
    PROGRAM.dgesv_(*(ctypes.c_void_p(each.ctypes.data) for each in arguments))
    assert info == 0 and pivots.min() >= 1 and pivots.max() == 12
    np.testing.assert_allclose(a @ x, b)


def many_threads(path):
    ctypes.CDLL(path)
    problems = [(name, example(name, n)) for n in (5, 60) for name in ["zgesv", "dposv"] * 4]
    threading.stack_size(256 << 10)
    threads = [threading.Thread(target=call, args=(PROGRAM, name, *a)) for name, a in problems]
    for thread in threads:
        thread.start()
    for thread, (name, arguments) in zip(threads, problems, strict=True):
        thread.join()
        agree(arrays(arguments), outputs(PROGRAM, name, len(arguments[-2])), 1e-10)


def no_memory(*paths):
    """The drop-in's copy does not fit in the address space."""
    for path in paths:
        ctypes.CDLL(path)
    outputs(PROGRAM, "dgetrf")
    (a, lda), pivots = padded(np.eye(4_000_000, 2)), np.zeros(2, np.int32)
    with open("/proc/self/statm") as file:
        limit = int(file.read().split()[0]) * os.sysconf("SC_PAGESIZE") + (20 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    assert call(PROGRAM, "dgetrf", len(a), 2, a, lda, pivots) == 0
    assert list(pivots) == [1, 2]


def larger_than_memory(path):
    """Its pages are never touched, because the first pivot fails."""
    ctypes.CDLL(path)
    n = math.isqrt(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 8) + 1
    no_reserve = 0x4000
    a = np.frombuffer(mmap.mmap(-1, 8 * n * n, mmap.MAP_PRIVATE | no_reserve))
    assert call(PROGRAM, "dpotrf", "U", n, a, n) == 1


def large_zgesv():
    """Prints the files that the process has mapped afterwards."""
    n = 6200
    a = np.asfortranarray(random("z", n, n))
    expected = random("z", n, 1)[:, 0]
    b = a @ expected
    assert call(ctypes.CDLL(DROP_IN), "zgesv", n, 1, a, n, np.zeros(n, np.int32), b, n) == 0
    np.testing.assert_allclose(b, expected, atol=1e-7)
    with open("/proc/self/maps") as file:
        print(file.read())


def fork_at_once():
    library = ctypes.CDLL(DROP_IN)
    if (child := os.fork()) == 0:
        outputs(library, "dgesv")
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    outputs(library, "dgesv")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
