! A user's own routine that calls Towline, for f2py to wrap.
module ridge
  implicit none (type, external)
  private
  public :: fit

contains

  ! The x that minimises |a x - b|**2 + weight |x|**2. stat is Towline's.
  subroutine fit(a, b, weight, x, stat)
    use towline, only: tow_solve
    integer, parameter :: dp = selected_real_kind(15)
    real(dp), intent(in) :: a(:, :), b(:), weight
    real(dp), intent(out) :: x(size(a, 2))
    integer, intent(out) :: stat
    real(dp), allocatable :: normal(:, :)
    integer :: i
    normal = matmul(transpose(a), a)
    do i = 1, size(x)
      normal(i, i) = normal(i, i) + weight
    end do
    x = 0
    ! Without stat, an error would stop Python too.
    call tow_solve(normal, matmul(b, a), x, stat=stat, overwrite_a=.true.)
  end subroutine fit
end module ridge
