! Towline for Fortran 2018. Compile this file alone, with your program's compiler and flags, and
! link with -ltowline. Programs `use towline`.
include "towline_c.f90"
include "towline_core.f90"
include "towline_devices.f90"
include "towline_memory.f90"
include "towline_views.f90"
include "towline_solving.f90"
include "towline_operations.f90"
include "towline_algebra.f90"
include "towline_formulas.f90"
include "towline_arguments.f90"
include "towline_chains.f90"
include "towline_operators.f90"

! The procedures that take Fortran arrays are written once, in towline_typed.inc, and each module
! below gives them an element type. Unlimited polymorphic and assumed-rank dummies would do that
! too, but gfortran 12 misreads arguments such as d%y through them.
module towline_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use towline_c, only: dtype => tow_float32
  use towline_core
  use towline_memory
  use towline_solving, only: tow_factor, tow_factorization, tow_slogdet, tow_solve
  use towline_views
  implicit real(wp) (a-z)
  include "towline_typed.inc"
end module towline_float32

module towline_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use towline_c, only: dtype => tow_float64
  use towline_core
  use towline_memory
  use towline_solving, only: tow_factor, tow_factorization, tow_slogdet, tow_solve
  use towline_views
  implicit real(wp) (a-z)
  include "towline_typed.inc"
end module towline_float64

module towline_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float_complex
  use towline_c, only: dtype => tow_complex64
  use towline_core
  use towline_memory
  use towline_solving, only: tow_factor, tow_factorization, tow_slogdet, tow_solve
  use towline_views
  implicit complex(wp) (a-z)
  include "towline_typed.inc"
end module towline_complex64

module towline_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double_complex
  use towline_c, only: dtype => tow_complex128
  use towline_core
  use towline_memory
  use towline_solving, only: tow_factor, tow_factorization, tow_slogdet, tow_solve
  use towline_views
  implicit complex(wp) (a-z)
  include "towline_typed.inc"
end module towline_complex128

module towline
  use towline_c, only: tow_array, tow_float32, tow_float64, tow_complex64, tow_complex128, &
    tow_ok, tow_warning_ill_conditioned, tow_warning_inaccurate, tow_warning_not_pinned, &
    tow_error_argument, tow_error_shape, tow_error_type, tow_error_not_finite, &
    tow_error_singular, tow_error_overflow, tow_error_handle, tow_error_out_of_memory, &
    tow_error_device, tow_error_device_lost, tow_error_cancelled, tow_error_unsupported, &
    tow_error_internal, tow_error_compile, tow_warning_singular, tow_warning_doubtful, &
    tow_error_not_positive_definite, tow_error_no_convergence, tow_int32, tow_int64
  use towline_core, only: tow_context, tow_progress, tow_report, tow_last_report, tow_matrix, &
    tow_vector
  use towline_devices
  use towline_memory, only: tow_allocate, tow_free, tow_copy, tow_memory_kind, tow_release_memory
  use towline_solving
  use towline_operations
  use towline_float32
  use towline_float64
  use towline_complex64
  use towline_complex128
  use towline_float32_algebra
  use towline_float64_algebra
  use towline_complex64_algebra
  use towline_complex128_algebra
  use towline_float32_decompositions
  use towline_float64_decompositions
  use towline_complex64_decompositions
  use towline_complex128_decompositions
  use towline_formulas, only: tow_arg, tow_argument, tow_evaluate, tow_kernel, tow_kernel_compile, &
    tow_kernel_launch, tow_kernel_load, tow_last_compiler_log, tow_release
  use towline_float32_arguments
  use towline_float64_arguments
  use towline_complex64_arguments
  use towline_complex128_arguments
  use towline_int32_arguments
  use towline_int64_arguments
  use towline_chains
  use towline_operators, only: tow_operator, tow_operator_from_formula, tow_operator_describe, &
    tow_matmul, tow_solve, tow_factor, tow_copy, tow_release
  use towline_float32_operators, only: tow_operator_from_function, tow_matmul, tow_solve, &
    tow_copy
  use towline_float64_operators, only: tow_operator_from_function, tow_matmul, tow_solve, &
    tow_copy
  use towline_complex64_operators, only: tow_operator_from_function, tow_matmul, tow_solve, &
    tow_copy
  use towline_complex128_operators, only: tow_operator_from_function, tow_matmul, tow_solve, &
    tow_copy
  implicit none
  public
  private :: factorization_of
end module towline
