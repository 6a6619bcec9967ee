"""What the benchmark measures, and the record of one measurement."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

SUITES = ("host", "device", "factor", "kept", "matmul", "steps", "cpu", "upload", "memory", "first")
DOUBLES = ("complex128", "float64")
SINGLES = ("complex64", "float32")
GPU_PEERS = ("CuPy", "PyTorch", "JAX")
CPU_PEERS = ("NumPy", "SciPy")
SOLVERS = ("Towline", "Towline full", "cuSOLVER", "cuBLAS", "cudaMemcpy", *GPU_PEERS, *CPU_PEERS)

# Largest first: what a memory pool took for one size then serves the rest without fragments.
GPU_SIZES = (32768, 16384, 8192, 4096, 2048, 1024)
CPU_SIZES = (2048, 1024, 512, 256, 128, 64, 32, 16)
MATRICES = ("random", "scattering", "symmetric", "ill-conditioned")
KEPT_COLUMNS = (1, 2, 4, 8, 16, 17, 32, 64, 128, 256, 512, 1000, 4096)
# Close together, and on both sides of round numbers, so that a cliff shows.
STEP_COLUMNS = (
    1,
    2,
    3,
    5,
    8,
    9,
    12,
    16,
    17,
    20,
    24,
    32,
    33,
    40,
    48,
    64,
    65,
    80,
    96,
    128,
    256,
    1000,
)
STEP_SIZES = tuple(round(20000 * (512 / 20000) ** (step / 48)) for step in range(49))
LARGEST_FOR_CPU_PEERS = 4096
# Above this a peer's call takes seconds, and its time depends little on the values or their order.
LARGEST_FOR_ALL_VARIANTS = 16384
NOT_INSTALLED = "not installed: "  # starts the error of a case that needs an absent module


@dataclass(frozen=True, order=True)
class Case:
    """One row of a table."""

    suite: str
    dtype: str
    n: int
    order: str = "F"
    matrix: str = "random"
    columns: int = 1

    def plain(self) -> "Case":
        """Return the case with a random matrix, in the order that is usual where it lies."""
        return replace(self, matrix="random", order="C" if self.suite == "host" else self.order)


@dataclass
class Result:
    """One solver's figures for one case. Any error makes the figures void."""

    case: Case
    solver: str
    version: str = ""
    seconds: float = 0.0
    samples: int = 0
    backward_error: float = 0.0
    method: str = ""
    extra: dict[str, float] = field(default_factory=dict)
    error: str = ""


Plan = Iterator[tuple[Case, tuple[str, ...]]]


def _host(sizes: list[int]) -> Plan:
    for n, dtype in product(sizes or GPU_SIZES, DOUBLES):
        solvers = ("Towline", *GPU_PEERS, *(CPU_PEERS if n <= LARGEST_FOR_CPU_PEERS else ()))
        yield from ((Case("host", dtype, n, order), solvers) for order in "CF")
        if dtype == "complex128":
            yield Case("host", dtype, n, "C", "scattering"), solvers


def _device(sizes: list[int]) -> Plan:
    pair = ("Towline", "cuSOLVER")
    for n, dtype in product(sizes or GPU_SIZES, DOUBLES):
        yield Case("device", dtype, n), (*pair, "Towline full")
        for columns in (16, 128, 1000):
            yield Case("device", dtype, n, columns=columns), pair
        if dtype == "complex128":
            yield Case("device", dtype, n, matrix="scattering"), pair
        yield Case("device", dtype, n, matrix="symmetric"), pair
        if n == 16384:
            yield Case("device", dtype, n, matrix="ill-conditioned"), ("Towline", "Towline full")
    for n, dtype in product(sizes or GPU_SIZES, SINGLES):
        yield Case("device", dtype, n), pair


def _steps(sizes: list[int]) -> Plan:
    cases = [(n, 1) for n in sizes or STEP_SIZES]
    cases += product(sizes or (16384, 4096), STEP_COLUMNS)
    for n, columns in dict.fromkeys(sorted(cases, reverse=True)):
        yield Case("steps", "complex128", n, columns=columns), ("Towline",)


def plan(suite: str, sizes: list[int]) -> Plan:
    """Yield a suite's cases, each with its solvers. Sizes, if any, replace the suite's own."""
    if suite == "host":
        yield from _host(sizes)
    elif suite == "device":
        yield from _device(sizes)
    elif suite in ("factor", "matmul"):
        peer = "cuBLAS" if suite == "matmul" else "cuSOLVER"
        for n, dtype in product(sizes or GPU_SIZES, DOUBLES):
            yield Case(suite, dtype, n), ("Towline", peer)
    elif suite == "kept":
        for n, columns in product(sizes or (16384, 4096), KEPT_COLUMNS):
            yield Case(suite, "complex128", n, columns=columns), ("Towline", "cuSOLVER")
    elif suite == "steps":
        yield from _steps(sizes)
    elif suite == "cpu":
        for n, dtype, order in product(sizes or CPU_SIZES, DOUBLES, "CF"):
            yield Case(suite, dtype, n, order), ("Towline", "SciPy")
    elif suite == "upload":
        yield Case(suite, "float64", max(sizes, default=8192), "C"), ("Towline", "cudaMemcpy")
    elif suite == "memory":
        for dtype, order in zip(DOUBLES, "CF", strict=True):
            yield Case(suite, dtype, max(sizes, default=16384), order), ("Towline",)
    else:
        case = Case(suite, "complex128", min(sizes, default=2048), "C")
        yield case, ("Towline", *GPU_PEERS, *CPU_PEERS)
