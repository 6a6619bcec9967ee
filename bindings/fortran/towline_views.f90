! `view` for each element type. Private to the towline module.
module towline_float32_views
  use towline_c, only: dtype => tow_float32
  use towline_core
  implicit real(c_float) (a-z)
  include "towline_view.inc"
end module towline_float32_views

module towline_float64_views
  use towline_c, only: dtype => tow_float64
  use towline_core
  implicit real(c_double) (a-z)
  include "towline_view.inc"
end module towline_float64_views

module towline_complex64_views
  use towline_c, only: dtype => tow_complex64
  use towline_core
  implicit complex(c_float) (a-z)
  include "towline_view.inc"
end module towline_complex64_views

module towline_complex128_views
  use towline_c, only: dtype => tow_complex128
  use towline_core
  implicit complex(c_double) (a-z)
  include "towline_view.inc"
end module towline_complex128_views

module towline_int32_views
  use towline_c, only: dtype => tow_int32
  use towline_core
  implicit integer(c_int32_t) (a-z)
  include "towline_view.inc"
end module towline_int32_views

module towline_int64_views
  use towline_c, only: dtype => tow_int64
  use towline_core
  implicit integer(c_int64_t) (a-z)
  include "towline_view.inc"
end module towline_int64_views

module towline_views
  use towline_float32_views, only: view
  use towline_float64_views, only: view
  use towline_complex64_views, only: view
  use towline_complex128_views, only: view
  use towline_int32_views, only: view
  use towline_int64_views, only: view
  implicit none
  private
  public :: view
end module towline_views
