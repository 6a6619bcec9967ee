"""The benchmark's operations: their inputs, how each library spells them, and their checks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from libraries import load

from problems import Array

Function = Callable[..., Any]


@lru_cache(maxsize=6)
def make(kind: str, dtype: str, n: int) -> Array:
    """Return a random input. A general matrix has a determinant near 1."""
    columns, parts = 1 if kind == "column" else n, 2 if "complex" in dtype else 1
    if kind in ("hermitian", "definite"):
        general = make("general", dtype, n)
        hermitian: Array = general + general.conj().T
        hermitian[np.diag_indices(n)] += 6 if kind == "definite" else 0
        return hermitian
    values = np.random.default_rng(len(kind)).random((n, parts * columns))
    values -= 0.5
    values *= (12 * np.e / parts / n) ** 0.5
    result: Array = values.view(np.complex128 if parts == 2 else np.float64)
    return result.astype(dtype, copy=False)


def apart(left: list[Any], right: list[Any]) -> float:
    """Return how far two products are apart on a random vector, relative to their factors."""
    probe = np.random.default_rng(1).standard_normal(left[-1].shape[-1])
    results, size = [], 0.0
    for factors in (left, right):
        vector, bound = probe, float(np.linalg.norm(probe))
        for factor in reversed(factors):
            vector = factor * vector if factor.ndim == 1 else factor @ vector
            bound *= float(np.linalg.norm(factor)) / len(factor) ** 0.5
        results.append(vector)
        size = max(size, bound)
    return float(np.linalg.norm(results[0] - results[1])) / size


def _generalized(linalg: Any) -> Function:
    def eigh(a: Any, b: Any) -> Any:
        inverse = linalg.inv(linalg.cholesky(b))
        values, vectors = linalg.eigh(inverse @ a @ inverse.conj().T)
        return values, inverse.conj().T @ vectors

    return eigh


def _by_cholesky(torch: Any) -> Function:
    return lambda a, b: torch.cholesky_solve(b, torch.linalg.cholesky(a))


@dataclass(frozen=True)
class Operation:
    """`spelling` gives the function from a library's linalg; `own` has the exceptions to it."""

    inputs: tuple[str, ...]
    spelling: Callable[[Any], Function]
    error: Callable[..., float] | None = None
    """Of the inputs and the results. Without it, the libraries' results are compared."""
    own: dict[str, Callable[[Any], Function]] = field(default_factory=dict)


def _solved(a: Any, b: Any, x: Any, *_: Any) -> float:
    return apart([a, x], [b])


def _inverted(a: Any, x: Any) -> float:
    return apart([a, x], [np.ones(len(a))])


def _same(name: str, kind: str, error: Callable[..., float] | None = None) -> Operation:
    return Operation((kind,), lambda linalg: getattr(linalg, name), error)


OPERATIONS = {
    "matmul": Operation(
        ("general", "other"),
        lambda _: lambda a, b: a @ b,
        lambda a, b, c: apart([a, b], [c]),
        {"Towline": lambda tw: tw.matmul},
    ),
    "inv": _same("inv", "general", _inverted),
    "det": _same("det", "general"),
    "slogdet": _same("slogdet", "general"),
    "cholesky": _same("cholesky", "definite", lambda a, low: apart([low, low.conj().T], [a])),
    "solve-pos": Operation(
        ("definite", "column"),
        lambda linalg: linalg.solve,
        _solved,
        {
            "Towline": lambda tw: lambda a, b: tw.solve(a, b, assume_a="pos"),
            "CuPy": lambda _: import_module("cupyx.lapack").posv,
            "PyTorch": _by_cholesky,
            "JAX": lambda jax: lambda a, b: jax.scipy.linalg.solve(a, b, assume_a="pos"),
        },
    ),
    "solve-her": Operation(
        ("hermitian", "column"),
        lambda linalg: linalg.solve,
        _solved,
        {"Towline": lambda tw: lambda a, b: tw.solve(a, b, assume_a="her")},
    ),
    "qr": _same("qr", "general", lambda a, q, r: max(apart([q, r], [a]), _inverted(q.conj().T, q))),
    # On a GPU, PyTorch's lstsq assumes full rank, and gives neither the rank nor singular values.
    "lstsq": Operation(
        ("general", "column"),
        lambda linalg: linalg.lstsq,
        _solved,
        {
            "PyTorch": lambda torch: (
                lambda a, b: (torch.linalg.lstsq(a, b)[0], torch.linalg.svdvals(a, driver="gesvd"))
            )
        },
    ),
    "lstsq-x": Operation(
        ("general", "column"),
        lambda linalg: lambda a, b: linalg.lstsq(a, b)[0],
        _solved,
        {"Towline": lambda tw: lambda a, b: tw.lstsq(a, b, singular_values=False)[0]},
    ),
    "eigh": _same("eigh", "hermitian", lambda a, w, v: apart([a, v], [v, w])),
    "eigh-b": Operation(
        ("hermitian", "definite"),
        _generalized,
        lambda a, b, w, v: apart([a, v], [b, v, w]),
        {"Towline": lambda tw: lambda a, b: tw.eigh(a, b=b)},
    ),
    "eigvalsh": _same("eigvalsh", "hermitian"),
    "eig": _same("eig", "general", lambda a, w, v: apart([a, v], [v, w])),
    "eigvals": _same("eigvals", "general"),
    "svd": _same("svd", "general", lambda a, u, s, vh: apart([u, s, vh], [a])),
    "svd-values": Operation(
        ("general",),
        lambda linalg: lambda a: linalg.svd(a, compute_uv=False),
        own={"PyTorch": lambda torch: torch.linalg.svdvals},
    ),
    "pinv": _same("pinv", "general", _inverted),
    "cond": _same("cond", "general"),
}


def prepare(library: str, operation: Operation, inputs: list[Array]) -> Callable[[], list[Any]]:
    """Return a call from NumPy arrays to NumPy arrays. JAX's is compiled already."""
    module = load(library)
    linalg = module if library == "Towline" else getattr(module, "numpy", module).linalg
    own = operation.own.get(library)
    function = own(module) if own else operation.spelling(linalg)

    def upload(array: Array) -> Any:
        if library == "JAX":
            return module.device_put(array, module.devices("gpu")[0])
        if library == "PyTorch":
            return module.from_numpy(array).cuda()
        return module.asarray(array) if library == "CuPy" else array

    def download(array: Any) -> Any:
        if library == "PyTorch":
            return array.cpu().resolve_conj().numpy()
        return module.asnumpy(array) if library == "CuPy" else np.asarray(array)

    if library == "JAX":
        function = module.jit(function).lower(*inputs).compile()

    def call() -> list[Any]:
        results = function(*map(upload, inputs))
        return [download(each) for each in (results if isinstance(results, tuple) else [results])]

    return call
