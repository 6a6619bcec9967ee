"""Times the operations other than solve on stacks beside their peers, and checks each answer.

The device suite needs CuPy: build/venv/bin/pip install cupy-cuda13x torch "jax[cuda13]"
"""

import argparse
import importlib.util
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np
import scipy.linalg
from formula_times import median_seconds, row
from libraries import load
from main import describe_machine

import towline as tw

DECOMPOSITIONS = ("eigh", "eigvalsh", "svd", "qr")
LIKE_NUMPY = (*DECOMPOSITIONS, "cholesky", "det", "inv")
OPERATIONS = (*LIKE_NUMPY, "factor", "lu_factor", "lu_solve", "solve_triangular", "matmul")
PEERS = ("PyTorch", "CuPy", "JAX")
SLOW_SECONDS = 0.025  # A decomposition that takes this long is timed on no more matrices.
Calls = dict[str, Callable[..., Any]]


def operands(xp: Any, dtype: str, n: int, count: int) -> dict[str, tuple[Any, ...]]:
    """Return each operation's arguments."""
    rng, kind = xp.random.default_rng(n), np.dtype(dtype)
    shapes = ((count, n, (2 if kind.kind == "c" else 1) * k) for k in (n, 1))
    a, b = ((rng.random(shape, np.finfo(kind).dtype) - 0.5).view(kind) for shape in shapes)
    hermitian = xp.ascontiguousarray(a + a.conj().swapaxes(1, 2))
    positive = hermitian + 2 * n * xp.eye(n, dtype=kind)
    return dict.fromkeys(OPERATIONS, (a,)) | {
        "eigh": (hermitian,),
        "eigvalsh": (hermitian,),
        "cholesky": (positive,),
        "lu_solve": (*(xp.asarray(each) for each in tw.lu_factor(a)), b),
        "solve_triangular": (positive, b),
        "matmul": (a, hermitian),
    }


def calls_of(library: str) -> Calls:
    """Return the library's operations on stacks. Those that it lacks are left out."""
    module = load(library)
    linalg = (
        module if library == "Towline" else (module.numpy if library == "JAX" else module).linalg
    )
    calls: Calls = {name: getattr(linalg, name) for name in LIKE_NUMPY}
    if library == "Towline":
        return calls | {
            "factor": tw.factor,
            "lu_factor": lambda a: tuple(tw.lu_factor(a)),
            "lu_solve": lambda lu, pivots, b: tw.lu_solve((lu, pivots), b),
            "solve_triangular": tw.solve_triangular,
            "matmul": tw.matmul,
        }
    calls["matmul"] = lambda a, b: a @ b
    if library == "CuPy":
        calls["solve_triangular"] = import_module("cupyx.scipy.linalg").solve_triangular
    elif library == "PyTorch":
        calls["factor"] = calls["lu_factor"] = linalg.lu_factor
        calls["lu_solve"] = linalg.lu_solve
        calls["solve_triangular"] = partial(linalg.solve_triangular, upper=True)
    else:
        like_scipy = import_module("jax.scipy.linalg") if library == "JAX" else scipy.linalg
        calls["factor"] = calls["lu_factor"] = like_scipy.lu_factor
        calls["lu_solve"] = lambda lu, pivots, b: like_scipy.lu_solve((lu, pivots), b)
        calls["solve_triangular"] = like_scipy.solve_triangular
    return {k: module.jit(f) for k, f in calls.items()} if library == "JAX" else calls


def converted(library: str, name: str, arrays: tuple[Any, ...]) -> list[Any]:
    """Return CuPy's arrays as the library's own."""
    if isinstance(arrays[0], np.ndarray) or library == "CuPy":
        return list(arrays)
    if library == "Towline":
        return [tw.to_device(each) for each in arrays]
    if library == "JAX":
        return [load("JAX").numpy.from_dlpack(each.copy(order="C")) for each in arrays]
    own = [load("PyTorch").from_dlpack(each) for each in arrays]
    # Its factors lie by columns, and its pivots count from 1.
    return [own[0].mT.contiguous().mT, own[1] + 1, own[2]] if name == "lu_solve" else own


def sample(array: Any) -> Any:
    """Return up to 32 members, from all over the stack, on the host."""
    if not isinstance(array, np.ndarray):
        array = load("CuPy").from_dlpack(
            array.resolve_conj() if hasattr(array, "is_conj") else array
        )
    picked = array[:: -(-len(array) // 32)]
    return picked if isinstance(picked, np.ndarray) else picked.get()


def product_of(lu: Any, pivots: Any) -> Any:
    """Return the matrices that have these factors."""
    n, members = lu.shape[-1], np.arange(len(lu))
    a = (np.tril(lu, -1) + np.eye(n)) @ np.triu(lu)
    for k in reversed(range(n)):
        a[members, k], a[members, pivots[:, k]] = a[members, pivots[:, k]], a[members, k]
    return a


def verify(name: str, given: list[Any], found: list[Any]) -> None:
    """Raise unless the backward error is within 100 n epsilons."""
    a, x = given[0], found[-1]
    sides: dict[str, Callable[[], tuple[Any, Any]]] = {
        "eigh": lambda: (x * found[0][:, None] @ x.conj().mT, a),
        "eigvalsh": lambda: (x, np.linalg.eigvalsh(a)),
        "svd": lambda: (found[0] * found[1][:, None] @ x, a),
        "qr": lambda: (found[0] @ np.triu(x), a),
        "cholesky": lambda: (x @ x.conj().mT, a),
        "det": lambda: (1 + (x / np.linalg.det(a) - 1) / np.linalg.cond(a), np.ones(1)),
        "inv": lambda: (a @ x @ a, a),
        "lu_factor": lambda: (product_of(found[0], x - (x[:, -1:] == a.shape[-1])), a),
        "lu_solve": lambda: (product_of(a, given[1]) @ x, given[2]),
        "solve_triangular": lambda: (np.triu(a) @ x, given[1]),
        "matmul": lambda: (x, a @ given[1]),
    }
    ours, wanted = sides["lu_factor" if name == "factor" else name]()
    size = abs(wanted).max() * (max(abs(x).max(), 1) if name in ("inv", "lu_solve") else 1)
    if not abs(ours - wanted).max() <= 100 * a.shape[-1] * np.finfo(a.dtype).eps * size:
        raise ArithmeticError(f"wrong answer from {name}")


def measure(
    library: str, name: str, call: Callable[..., Any], arrays: tuple[Any, ...]
) -> tuple[float, int]:
    """Return the seconds for the whole stack, and the number of matrices that were timed."""
    total, on_gpu = len(arrays[0]), not isinstance(arrays[0], np.ndarray)
    wait = load("CuPy").cuda.runtime.deviceSynchronize if on_gpu else tuple
    count = (
        min(total, 16) if name in DECOMPOSITIONS and (library != "Towline" or not on_gpu) else total
    )
    while True:
        part = tuple(each[:count] for each in arrays)
        own = converted(library, name, part)

        def run(own: list[Any] = own) -> Any:
            result = call(*own)
            if library == "JAX":
                load("JAX").block_until_ready(result)
            elif library != "Towline":
                wait()
            return result

        wait()
        result = run()
        if isinstance(result, tw.Factorization):
            result = calls_of(library)["lu_factor"](*own)
        found = result if isinstance(result, tuple | list) else (result,)
        verify(name, [*map(sample, part)], [*map(sample, found)])
        del result, found
        start = perf_counter()
        run()
        seconds = perf_counter() - start
        if seconds > SLOW_SECONDS:
            return seconds * total / count, count
        if count == total:
            return median_seconds(run, SLOW_SECONDS), count
        count = min(total, int(count * min(2 * SLOW_SECONDS / seconds, 100)))


def table(xp: Any, arguments: argparse.Namespace) -> Iterator[str]:
    """Yield a row for each operation, type and order. A slow library's cell says on how many."""
    peers = ["NumPy"] if xp is np else arguments.peers
    libraries = {library: calls_of(library) for library in ("Towline", *peers)}
    yield row("Operation", "Type", "n", "Matrices", *libraries, "Speed-up", "GB/s")
    yield row(*["---"] * (len(libraries) + 6))
    for dtype in arguments.types:
        for n in arguments.sizes:
            fitting = (arguments.mebibytes << 20) // (n * n * np.dtype(dtype).itemsize)
            total = max(min(arguments.count, fitting), 2)
            arrays = operands(xp, dtype, n, total)
            for name in arguments.operations:
                cells, times = [], []
                for library, calls in libraries.items():
                    try:
                        seconds, count = measure(library, name, calls[name], arrays[name])
                    except Exception as error:
                        if library == "Towline":
                            raise
                        cells.append("" if name not in calls else type(error).__name__)
                        continue
                    times.append(seconds)
                    cells.append(
                        f"{seconds * 1e3:.4g}" + (f" (on {count})" if count < total else "")
                    )
                speedup = f"{min(times[1:]) / times[0]:.2f}x" if times[1:] else ""
                # What must be read and written, in units of the stack.
                moved = {
                    "det": 1,
                    "lu_solve": 1,
                    "solve_triangular": 0.5,
                    "cholesky": 1.5,
                    "matmul": 3,
                }
                rate = moved.get(name, 2) * arrays[name][0].nbytes / times[0] / 1e9
                yield row(
                    name,
                    dtype,
                    n,
                    total,
                    *cells,
                    speedup,
                    "" if name in DECOMPOSITIONS else f"{rate:.0f}",
                )


def lone_calls(n: int, names: list[str]) -> Iterator[str]:
    """Yield the time of a call on one matrix on the CPU, in the quickest of several rounds."""
    arrays = {
        k: [np.asfortranarray(each[0]) for each in v]
        for k, v in operands(np, "float64", n, 2).items()
    }
    a, b = arrays["det"][0], arrays["lu_solve"][2][:, 0]
    arrays |= {"solve": [a, b], "lstsq": [a, b]} | {
        name: [a] for name in ("slogdet", "eig", "eigvals", "pinv", "cond")
    }
    libraries = {library: calls_of(library) for library in ("Towline", "NumPy")}
    libraries["NumPy"]["matmul"] = np.matmul
    yield row("Operation", "n", "Towline", "NumPy or SciPy", "Speed-up")
    yield row(*["---"] * 5)
    for name in names or arrays:
        calls = [
            own.get(name) or getattr(module, name)
            for own, module in zip(libraries.values(), (tw, np.linalg), strict=True)
        ]
        runs = [partial(call, *arrays[name]) for call in calls]
        if name in LIKE_NUMPY:
            found = runs[0]()
            parts = found if isinstance(found, tuple) else (found,)
            verify(name, [arrays[name][0][None]], [each[None] for each in parts])
        repeats, rounds = (200, 15) if n < 100 else (1, 2)
        times = (
            np.min(
                [[timeit.timeit(run, number=repeats) for run in runs] for _ in range(rounds)],
                axis=0,
            )
            / repeats
        )
        yield row(name, n, *(f"{each * 1e3:.3g}" for each in times), f"{times[1] / times[0]:.2f}x")


def parse(words: list[str] | None = None) -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="tests/bench/run members", description=__doc__)
    add = parser.add_argument
    add("suite", choices=("device", "cpu", "lone"), help="the last two run on the CPU")
    add("--operations", nargs="+", metavar="NAME", help="default: all")
    add("--sizes", nargs="+", type=int, default=[2, 3, 8, 16, 32, 64], metavar="N")
    add("--types", nargs="+", default=["float64", "complex128"])
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--count", type=int, default=10**6, help="the most matrices in a stack")
    add("--mebibytes", type=int, default=256, help="the most that a stack takes")
    add("--threads", type=int, default=0, help="Towline's, on the CPU; default: all")
    return parser.parse_args(words)


def main() -> None:
    """Print the table, each row as it is measured."""
    arguments = parse()
    on_gpu = arguments.suite == "device"
    modules = {"PyTorch": "torch", "CuPy": "cupy", "JAX": "jax"}
    arguments.peers = [
        k for k in arguments.peers if on_gpu and importlib.util.find_spec(modules[k])
    ]
    facts = describe_machine() | {k: load(k).__version__ for k in ("NumPy", *arguments.peers)}
    print("; ".join(f"{key}: {value}" for key, value in facts.items()), "\n\nms\n")
    with tw.Context(device="cuda" if on_gpu else "cpu", threads=arguments.threads or None):
        if arguments.suite == "lone":
            lines: Iterator[str] = (
                line for n in arguments.sizes for line in lone_calls(n, arguments.operations)
            )
        else:
            arguments.operations = arguments.operations or OPERATIONS
            lines = table(load("CuPy") if on_gpu else np, arguments)
        for line in lines:
            print(line, flush=True)


if __name__ == "__main__":
    main()
