! The operations for each element type, made as those in towline.f90 are. Private to the towline
! module.
module towline_float32_algebra
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use towline_core
  use towline_operations
  use towline_solving, only: tow_export, tow_factorization, tow_import, tow_inv
  use towline_views
  implicit real(wp) (a-z)
  include "towline_algebra.inc"
end module towline_float32_algebra

module towline_float64_algebra
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use towline_core
  use towline_operations
  use towline_solving, only: tow_export, tow_factorization, tow_import, tow_inv
  use towline_views
  implicit real(wp) (a-z)
  include "towline_algebra.inc"
end module towline_float64_algebra

module towline_complex64_algebra
  use, intrinsic :: iso_c_binding, only: wp => c_float_complex
  use towline_core
  use towline_operations
  use towline_solving, only: tow_export, tow_factorization, tow_import, tow_inv
  use towline_views
  implicit complex(wp) (a-z)
  include "towline_algebra.inc"
end module towline_complex64_algebra

module towline_complex128_algebra
  use, intrinsic :: iso_c_binding, only: wp => c_double_complex
  use towline_core
  use towline_operations
  use towline_solving, only: tow_export, tow_factorization, tow_import, tow_inv
  use towline_views
  implicit complex(wp) (a-z)
  include "towline_algebra.inc"
end module towline_complex128_algebra

module towline_float32_decompositions
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use towline_core
  use towline_operations
  use towline_views
  implicit real(wp) (a-z)
  include "towline_decompositions.inc"
end module towline_float32_decompositions

module towline_float64_decompositions
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use towline_core
  use towline_operations
  use towline_views
  implicit real(wp) (a-z)
  include "towline_decompositions.inc"
end module towline_float64_decompositions

module towline_complex64_decompositions
  use, intrinsic :: iso_c_binding, only: wp => c_float_complex
  use towline_core
  use towline_operations
  use towline_views
  implicit complex(wp) (a-z)
  include "towline_decompositions.inc"
end module towline_complex64_decompositions

module towline_complex128_decompositions
  use, intrinsic :: iso_c_binding, only: wp => c_double_complex
  use towline_core
  use towline_operations
  use towline_views
  implicit complex(wp) (a-z)
  include "towline_decompositions.inc"
end module towline_complex128_decompositions
