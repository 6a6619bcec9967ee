"""Times stacks of small systems beside cuBLAS, CuPy, PyTorch, JAX and NumPy, and checks them.

The GPU's suites need CuPy and PyTorch: build/venv/bin/pip install cupy-cuda13x torch
JAX joins the host suite if it is installed.
"""

import argparse
import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from formula_times import median_seconds, peer, row
from libraries import host_solve, load
from main import describe_machine

import towline as tw

SIZES = {
    "device": (3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 128, 256, 512),
    "host": (8, 16, 32, 64, 128),
    "cpu": (2, 3, 4, 8, 12, 16),
}
Solvers = dict[str, Callable[[], Any]]


def systems(xp: Any, dtype: str, n: int, most_bytes: int) -> tuple[Any, Any]:
    """Return a million random systems, or as many as fit."""
    count = max(min(10**6, most_bytes // (n * n * np.dtype(dtype).itemsize)), 1)
    rng, parts = xp.random.default_rng(n), 2 if dtype == "complex128" else 1
    a, b = ((rng.random((count, n, parts * k)) - 0.5).view(dtype) for k in (n, 1))
    return a, b


def verify(xp: Any, a: Any, b: Any, x: Any) -> None:
    """Raise unless every system has the residual that Towline promises."""
    residual = abs(b - xp.einsum("sij,sjk->sik", a, x)).sum(axis=1)
    size = abs(a).sum(axis=1).max(axis=1, keepdims=True) * abs(x).sum(axis=1)
    if not (residual <= 30 * a.shape[-1] ** 0.5 * np.finfo(float).eps * size).all():
        raise ArithmeticError("wrong answer")


def by_cublas(a: Any, b: Any) -> Callable[[], Any]:
    """Return getrfBatched and getrsBatched on copies, with their pointers made beforehand."""
    cupy = peer("cupy")
    cublas, letter = cupy.cuda.cublas, "z" if a.dtype.kind == "c" else "d"
    count, n, _ = a.shape
    lu, x = cupy.empty_like(a), cupy.empty_like(b)
    matrices, sides = (
        each.data.ptr + each.strides[0] * cupy.arange(count, dtype=np.uint64) for each in (lu, x)
    )
    pivots, found = cupy.empty((count, n), np.int32), cupy.empty(count, np.int32)
    handle, refused = cupy.cuda.device.get_cublas_handle(), np.zeros(1, np.int32)

    def solve() -> Any:
        lu[...], x[...] = a, b
        factors = (matrices.data.ptr, n, pivots.data.ptr)
        getattr(cublas, f"{letter}getrfBatched")(handle, n, *factors, found.data.ptr, count)
        # Read by columns, each matrix is its transpose.
        getattr(cublas, f"{letter}getrsBatched")(
            *(handle, cublas.CUBLAS_OP_T, n, 1, *factors),
            *(sides.data.ptr, n, refused.ctypes.data, count),
        )
        return x

    return solve


def gpu_solvers(suite: str, a: Any, b: Any) -> Solvers:
    """Return calls that take arrays where the suite has them, and have finished on return."""
    cupy, torch = peer("cupy"), peer("torch")
    on_host = suite == "host"
    if on_host:
        a, b = a.get(), b.get()

    def by_torch(backend: str) -> Any:
        torch.backends.cuda.preferred_linalg_library(backend)
        x = torch.linalg.solve(*(torch.as_tensor(each, device="cuda") for each in (a, b)))
        return x.cpu().numpy() if on_host else x

    def by_cupy() -> Any:
        x = cupy.linalg.solve(cupy.asarray(a), cupy.asarray(b))
        return x.get() if on_host else x

    def finished(run: Callable[[], Any]) -> Any:
        return (run(), cupy.cuda.runtime.deviceSynchronize())[0]

    peers: Solvers = {} if on_host else {"cuBLAS": by_cublas(a, b)}
    peers |= {"CuPy": by_cupy, "PyTorch": partial(by_torch, "default")}
    if torch.cuda.has_magma and not on_host:
        peers["MAGMA"] = partial(by_torch, "magma")
    if on_host and importlib.util.find_spec("jax"):
        peers["JAX"] = partial(host_solve("JAX"), a, b)
    ours: Solvers = {"Towline": partial(tw.solve, a, b)}
    return ours | {name: partial(finished, run) for name, run in peers.items()}


def table(suite: str, sizes: list[int], most_bytes: int, peers: list[str]) -> Iterator[str]:
    """Yield a row for each type and order."""
    xp = np if suite == "cpu" else peer("cupy")
    headed = False
    for dtype in ("float64", "complex128"):
        for n in sizes:
            a, b = systems(xp, dtype, n, most_bytes)
            solvers: Solvers = (
                {"Towline": partial(tw.solve, a, b, device="cpu")}
                | {"NumPy": partial(np.linalg.solve, a, b)}
                if suite == "cpu"
                else gpu_solvers(suite, a, b)
            )
            times = {}
            for name, run in solvers.items():
                if name == "Towline" or name in (peers or [name]):
                    verify(xp, a, b, xp.asarray(run()))
                    times[name] = median_seconds(run)
            if not headed:
                yield row("Type", "n", "Systems", *times, "Speed-up", "Ran on")
                yield row(*["---"] * (len(times) + 5))
                headed = True
            ours, *theirs = times.values()
            speedup = f"{min(theirs) / ours:.2f}x" if theirs else ""
            yield row(dtype, n, len(a), *times.values(), speedup, tw.last_report().device)


def main() -> None:
    """Print the tables, each row as it is measured."""
    parser = argparse.ArgumentParser(prog="tests/bench/run stacks", description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SIZES, help="default: all, or cpu where there is no GPU")
    add("--sizes", nargs="+", type=int, metavar="N", help="default: each suite's own")
    add("--peers", nargs="+", default=[], metavar="NAME", help="default: all")
    add("--mebibytes", type=int, default=1024, help="the most that a stack takes")
    arguments = parser.parse_args()
    has_gpu = bool(tw.devices() and peer("cupy") and peer("torch"))
    suites = arguments.suites or (list(SIZES) if has_gpu else ["cpu"])
    if suites != ["cpu"] and not has_gpu:
        parser.error("the device and host suites need a GPU, CuPy and PyTorch")
    facts = describe_machine() | {"threads": str(tw.Context().threads), "NumPy": np.__version__}
    if suites != ["cpu"]:
        facts |= {"CuPy": peer("cupy").__version__, "PyTorch": peer("torch").__version__}
    if "host" in suites and importlib.util.find_spec("jax"):
        facts["JAX"] = load("JAX").__version__
    print("; ".join(f"{key}: {value}" for key, value in facts.items()))
    for suite in suites:
        print(f"\n{suite}, ms\n")
        sizes = arguments.sizes or list(SIZES[suite])
        for line in table(suite, sizes, arguments.mebibytes << 20, arguments.peers):
            print(line, flush=True)


if __name__ == "__main__":
    main()
