# The part of the generated module (native.i) that the package uses.
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Axes: TypeAlias = tuple[int, ...]
_Description: TypeAlias = tuple[int, int, _Axes, _Axes, int, int, int]
_Array: TypeAlias = NDArray[Any] | tuple[Any, ...]
_Argument: TypeAlias = _Array | bool | int | float | complex
_Options: TypeAlias = tuple[Any, ...] | None

TOW_WARNING_NOT_PINNED: int
TOW_WARNING_DOUBTFUL: int
TOW_ERROR_ARGUMENT: int
TOW_ERROR_SHAPE: int
TOW_ERROR_TYPE: int
TOW_ERROR_NOT_FINITE: int
TOW_ERROR_SINGULAR: int
TOW_ERROR_OVERFLOW: int
TOW_ERROR_HANDLE: int
TOW_ERROR_OUT_OF_MEMORY: int
TOW_ERROR_DEVICE: int
TOW_ERROR_DEVICE_LOST: int
TOW_ERROR_UNSUPPORTED: int
TOW_ERROR_COMPILE: int
TOW_ERROR_NOT_POSITIVE_DEFINITE: int
TOW_ERROR_NO_CONVERGENCE: int
TOW_FLOAT32: int
TOW_FLOAT64: int
TOW_COMPLEX64: int
TOW_COMPLEX128: int
TOW_INT32: int
TOW_INT64: int
TOW_ROW_MAJOR: int
TOW_COLUMN_MAJOR: int
TOW_MEMORY_AUTO: int
TOW_MEMORY_HOST: int
TOW_MEMORY_PINNED: int
TOW_MEMORY_DEVICE: int
TOW_ARRAY_READ_ONLY: int
TOW_ARRAY_LOGICAL: int
TOW_ARRAY_SHAPE_ONLY: int
TOW_MAX_RANK: int
TOW_PRECISION_AUTO: int
TOW_PRECISION_FULL: int
TOW_PRECISION_MIXED: int
TOW_CHECK_FULL: int
TOW_CHECK_NONE: int
TOW_CHECK_SAMPLED: int
TOW_METHOD_AUTO: int
TOW_METHOD_DENSE: int
TOW_METHOD_COMPRESSED: int
TOW_ASSUME_GENERAL: int
TOW_ASSUME_POSITIVE_DEFINITE: int
TOW_ASSUME_SYMMETRIC: int
TOW_ASSUME_HERMITIAN: int
TOW_ASSUME_TRIANGULAR: int
TOW_ASSUME_DIAGONAL: int
TOW_ASSUME_TRIDIAGONAL: int
TOW_TRIANGLE_LOWER: int
TOW_TRIANGLE_UPPER: int
TOW_OVERWRITE_A: int
TOW_PRIVATE_JUDGE_FACTORS: int
TOW_UNIT_DIAGONAL: int
TOW_NO_TRANSPOSE: int
TOW_TRANSPOSE: int
TOW_CONJUGATE_TRANSPOSE: int
TOW_NORM_1: int
TOW_NORM_2: int
TOW_NORM_INFINITY: int
TOW_NORM_FROBENIUS: int
TOW_NORM_NUCLEAR: int
TOW_NORM_MINUS_1: int
TOW_NORM_MINUS_2: int
TOW_NORM_MINUS_INFINITY: int

# Each takes a context, the arrays that the header names, and options.
tow_cholesky_solve: Callable[..., None]
tow_cond: Callable[..., None]
tow_eig: Callable[..., None]
tow_eigh: Callable[..., None]
tow_eigh_subset: Callable[..., None]
tow_eigvals: Callable[..., None]
tow_eigvalsh: Callable[..., None]
tow_lstsq: Callable[..., None]
tow_matrix_norm: Callable[..., None]
tow_matrix_power: Callable[..., None]
tow_matrix_rank: Callable[..., None]
tow_multi_dot: Callable[..., None]
tow_pinv: Callable[..., None]
tow_qr: Callable[..., None]
tow_qr_reflectors: Callable[..., None]
tow_svd: Callable[..., None]
tow_vector_norm: Callable[..., None]

def set_status_handler(handler: Callable[[int, bytes], None], /) -> None: ...
def multiply_if_tiny(a: object, b: object, make: Callable[..., object], /) -> Any: ...
def gate_type() -> type: ...
def describe_dlpack(capsule: object, /) -> _Description: ...
def export_dlpack(buffer: object, versioned: bool, copied: bool, /) -> object: ...
def tow_version() -> str: ...
def tow_last_report() -> tuple[bytes, bytes, bytes, float, float, int, float]: ...
def tow_solve(context: None, a: _Array, b: _Array, x: _Array, options: _Options, /) -> None: ...
def tow_factor(context: None, a: _Array, options: _Options, /) -> object: ...
def tow_factorization_solve(
    factorization: object, transpose: int, b: _Array, x: _Array, options: _Options, /
) -> None: ...
def tow_factorization_rcond(factorization: object, rcond: _Array, options: _Options, /) -> None: ...
def tow_factorization_slogdet(
    factorization: object, sign: _Array, logabsdet: _Array, options: _Options, /
) -> None: ...
def tow_factorization_inv(factorization: object, inverse: _Array, options: _Options, /) -> None: ...
def tow_factorization_export(
    factorization: object, factors: _Array, pivots: _Array | None, options: _Options, /
) -> None: ...
def tow_factorization_import(
    context: None, factors: _Array, pivots: _Array | None, options: _Options, /
) -> object: ...
def tow_solve_triangular(
    context: None, transpose: int, a: _Array, b: _Array, x: _Array, options: _Options, /
) -> None: ...
def tow_lu_solve(
    context: None,
    transpose: int,
    factors: _Array,
    pivots: _Array,
    b: _Array,
    x: _Array,
    options: _Options,
    /,
) -> None: ...
def tow_inv(context: None, a: _Array, inverse: _Array, options: _Options, /) -> None: ...
def tow_det(context: None, a: _Array, det: _Array, options: _Options, /) -> None: ...
def tow_slogdet(
    context: None, a: _Array, sign: _Array, logabsdet: _Array, options: _Options, /
) -> None: ...
def tow_lu_factor(
    context: None, a: _Array, lu: _Array, pivots: _Array, options: _Options, /
) -> None: ...
def tow_cholesky(context: None, a: _Array, factor: _Array, options: _Options, /) -> None: ...
def tow_factorization_describe(factorization: object, /) -> tuple[int, int, int, int]: ...
def tow_factorization_save(
    factorization: object, data: bytearray | None, options: _Options, /
) -> int: ...
def tow_factorization_load(context: None, saved: bytearray, options: _Options, /) -> object: ...
def tow_factorization_release(factorization: object, /) -> None: ...
def tow_evaluate(
    context: None,
    formula: str,
    names: Mapping[str, _Argument],
    result: _Array | None,
    options: _Options,
    /,
) -> None: ...
def tow_matmul(
    context: None,
    transpose_a: int,
    transpose_b: int,
    alpha: _Array | None,
    a: _Array,
    b: _Array,
    beta: _Array | None,
    c: _Array,
    options: _Options,
    /,
) -> None: ...
def tow_evaluate_describe(
    formula: str, names: Mapping[str, _Argument], options: _Options, /
) -> tuple[_Description, bytes]: ...
def tow_operator_from_formula(
    context: None,
    formula: str,
    names: Mapping[str, _Argument],
    rows: int,
    columns: int,
    dtype: int,
    points: _Array | None,
    options: _Options,
    /,
) -> object: ...
def tow_operator_from_function(
    context: None,
    relay: object,
    rows: int,
    columns: int,
    dtype: int,
    points: _Array | None,
    options: _Options,
    /,
) -> object: ...
def tow_operator_describe(a: object, /) -> _Description: ...
def tow_operator_matmul(
    context: None, transpose: int, a: object, b: _Array, c: _Array, options: _Options, /
) -> None: ...
def tow_operator_solve(
    context: None, a: object, b: _Array, x: _Array, options: _Options, /
) -> None: ...
def tow_operator_copy(
    context: None,
    a: object,
    rows: _Array | None,
    columns: _Array | None,
    destination: _Array,
    options: _Options,
    /,
) -> None: ...
def tow_operator_factor(context: None, a: object, options: _Options, /) -> object: ...
def tow_kernel_compile(
    context: None, source: str, name: str, flags: str, options: _Options, /
) -> object: ...
def tow_kernel_load(
    context: None, image: bytes, name: str, parameters: str | None, options: _Options, /
) -> object: ...
def tow_last_compiler_log() -> bytes: ...
def tow_kernel_launch(
    context: None,
    kernel: object,
    launch: tuple[int, ...],
    arguments: Sequence[_Argument],
    options: _Options,
    /,
) -> None: ...
def tow_kernel_release(kernel: object, /) -> None: ...
def tow_context_create(options: tuple[int, str | None, int], /) -> object: ...
def tow_context_set_default(context: object, /) -> int: ...
def tow_context_describe(context: object, /) -> tuple[bytes, int, int, int, int]: ...
def tow_device_count() -> int: ...
def tow_device_describe(index: int, /) -> tuple[bytes, int, tuple[int, int], int]: ...
def tow_system_info() -> str: ...
def tow_add_library_folder(folder: bytes, /) -> None: ...
def tow_allocate(
    context: None, dtype: int, shape: _Axes, order: int, memory: int, options: _Options, /
) -> object: ...
def tow_buffer_view(buffer: object, /) -> _Description: ...
def tow_pin(context: None, array: _Array, options: _Options, /) -> None: ...
def tow_unpin(array: _Array, /) -> None: ...
def tow_memory_kind(address: int, /) -> tuple[int, int]: ...
def tow_copy(context: None, source: _Array, destination: _Array, options: _Options, /) -> None: ...
def tow_release_memory(context: None, /) -> None: ...
