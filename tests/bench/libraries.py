"""Each library's solve from NumPy arrays to a NumPy array, as its users would write it."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from problems import Array

MODULES = {
    "Towline": "towline",
    "Towline full": "towline",
    "cuSOLVER": "cupy",
    "cuBLAS": "cupy",
    "cudaMemcpy": "cupy",
    "CuPy": "cupy",
    "PyTorch": "torch",
    "JAX": "jax",
    "NumPy": "numpy",
    "SciPy": "scipy",
}


def load(solver: str) -> Any:
    """Import the module that the solver needs."""
    if solver == "JAX":
        os.environ.update(
            JAX_ENABLE_X64="1",
            XLA_PYTHON_CLIENT_PREALLOCATE="false",
            XLA_CLIENT_MEM_FRACTION="0.95",
        )
    return import_module(MODULES[solver])


def host_solve(solver: str) -> Callable[[Array, Array], Any]:
    """Return the solver's function of a and b."""
    library = load(solver)
    if solver == "CuPy":
        return lambda a, b: library.linalg.solve(library.asarray(a), library.asarray(b)).get()
    if solver == "PyTorch":

        def upload(array: Array) -> Any:
            return library.from_numpy(array).cuda()

        return lambda a, b: library.linalg.solve(upload(a), upload(b)).cpu().numpy()
    if solver == "JAX":
        gpu, solve = library.devices("gpu")[0], library.jit(library.numpy.linalg.solve)
        return lambda a, b: np.asarray(solve(*library.device_put((a, b), gpu)))
    function: Callable[[Array, Array], Any] = (
        library.solve if solver == "Towline" else library.linalg.solve
    )
    return function


def release(solver: str) -> None:
    """Empty the solver's memory pools. JAX has no call for that, and reuses what it holds."""
    library = load(solver)
    if solver == "PyTorch":
        library.cuda.empty_cache()
    elif MODULES[solver] == "cupy":
        library.get_default_memory_pool().free_all_blocks()
        library.get_default_pinned_memory_pool().free_all_blocks()
    elif MODULES[solver] == "towline":
        library.release_memory()
