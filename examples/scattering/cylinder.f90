! A plane wave, polarised along the axis, meets an infinite conducting circular cylinder.
!
! The method of moments finds the current at n points of the circle from the sum of the electric and
! magnetic field equations. Each alone is singular at the interior resonances; their sum never is.
! Time goes as exp(jwt), the wave travels along x, and cross sections are in wavelengths.
module cylinder
  use, intrinsic :: iso_fortran_env, only: dp => real64
  implicit none (type, external)
  private
  public :: dp, pi, fill_impedances, impedance_formula, excitation, cross_section, &
    exact_cross_section

  real(dp), parameter :: pi = acos(-1.0_dp), euler_gamma = 0.5772156649015329_dp
  complex(dp), parameter :: j = (0.0_dp, 1.0_dp)

  ! The matrix of fill_impedances, with each entry worked out from its row and column.
  character(len=*), parameter :: impedance_formula = &
    "kh = 2*pi*ka/n; half_chord = abs(sin(pi/n * (index(1) - index(2))));" // &
    "kr = 2*ka*half_chord;" // &
    "mutual = kh/4 * cmplx(j0(kr) + half_chord*y1(kr), half_chord*j1(kr) - y0(kr));" // &
    "own = kh/4 * (1 - 2j/pi * (log(kh/(4*pi)) + 0.5772156649015329d0)) + 0.5 - 0.5/n;" // &
    "z = merge(own, mutual, index(1) == index(2))"

contains

  pure function points(n) result(angles)
    integer, intent(in) :: n
    real(dp) :: angles(n)
    integer :: i
    angles = [(2 * pi * i / n, i = 0, n - 1)]
  end function points

  elemental complex(dp) function hankel2(order, x)
    integer, intent(in) :: order
    real(dp), intent(in) :: x
    hankel2 = cmplx(bessel_jn(order, x), -bessel_yn(order, x), dp)
  end function hankel2

  ! On a circle each column is a rotation of the first. Only the fill makes use of that.
  pure subroutine fill_impedances(z, ka)
    complex(dp), intent(out) :: z(:, :)
    real(dp), intent(in) :: ka
    real(dp) :: kh, half_chord(size(z, 1)), kr(2:size(z, 1))
    integer :: n, column
    n = size(z, 1)
    kh = 2 * pi * ka / n
    half_chord = sin(points(n) / 2)
    kr = 2 * ka * half_chord(2:)
    z(2:, 1) = kh / 4 * (hankel2(0, kr) + j * half_chord(2:) * hankel2(1, kr))
    ! With 4 pi where the usual self term has 4 e, the error falls as kh**3 instead of kh.
    z(1, 1) = kh / 4 * (1 - 2 * j / pi * (log(kh / (4 * pi)) + euler_gamma)) + 0.5_dp - 0.5_dp / n
    do column = 2, size(z, 2)
      z(column:, column) = z(:n - column + 1, 1)
      z(:column - 1, column) = z(n - column + 2:, 1)
    end do
  end subroutine fill_impedances

  ! The sum of the incident electric and magnetic fields at the points.
  pure function excitation(n, ka) result(field)
    integer, intent(in) :: n
    real(dp), intent(in) :: ka
    complex(dp) :: field(n)
    real(dp) :: cosine(n)
    cosine = cos(points(n))
    field = (1 - cosine) * exp(-j * ka * cosine)
  end function excitation

  pure real(dp) function cross_section(current, ka, angle)
    complex(dp), intent(in) :: current(:)
    real(dp), intent(in) :: ka, angle
    complex(dp) :: field
    field = sum(current * exp(j * ka * cos(points(size(current)) - angle)))
    cross_section = abs(2 * pi * ka / size(current) * field)**2 / (8 * pi)
  end function cross_section

  ! The series, summed until its terms vanish.
  elemental real(dp) function exact_cross_section(ka, angle)
    real(dp), intent(in) :: ka, angle
    complex(dp) :: field
    integer :: order
    field = bessel_j0(ka) / hankel2(0, ka)
    do order = 1, int(ka + 8 * ka**(1.0_dp / 3)) + 3
      field = field + 2 * bessel_jn(order, ka) / hankel2(order, ka) * cos(order * angle)
    end do
    exact_cross_section = 2 / pi * abs(field)**2
  end function exact_cross_section
end module cylinder
