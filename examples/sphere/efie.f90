! Scattering from a perfect conductor: the electric-field equation, by Galerkin's method.
!
!   Z(m,n) = jk  integral integral  (f_m . f_n - div f_m div f_n / k^2) exp(-jkR) / (4 pi R)
!
! The f are RWG functions. Time goes as exp(jwt), the wave is x exp(-jkz), and its impedance is 1.
module efie
  use surfaces, only: dp, pi, surface
  use towline, only: tow_arg, tow_copy, tow_matmul, tow_operator, tow_operator_from_formula, &
    tow_release
  implicit none (type, external)
  private
  public :: impedance, excitation, plane_waves, backscatter, cross_sections

  ! a and b run over an unknown's two triangles, p and q over their quadrature points, c over x, y
  ! and z, and e over a triangle's sides. Between near triangles, 1/R is taken out of the inner
  ! rule, and `static` is its integral in closed form (Wilton and others, 1984).
  character(len=*), parameter :: impedance_formula = &
    "m = index(1); n = index(2); a = range(2); b = range(2);" // &
    "p = range(3); q = range(3); c = range(3); e = range(3);" // &
    "i = tri[m,a]; j = tri[n,b]; x = y[i,p,c];" // &
    "near = sum((mid[i,c] - mid[j,c])**2, c) < reach**2;" // &
    "r = max(sqrt(sum((x - y[j,q,c])**2, c)), 1e-30);" // &
    "g = w[q]*where(near, expm1(-1j*k*r), exp(-1j*k*r))/r;" // &
    "fm = x - free[m,a,c];" // &
    "smooth = sum(g*(sum(fm*(y[j,q,c] - free[n,b,c]), c)/4 - 1/k**2), q);" // &
    "h = sum((x - mid[j,c])*normal[j,c], c);" // &
    "d = v[j,e,c] - x; s = sum(d*u[j,e,c], c); la = sum(d*t[j,e,c], c); lb = la + side[j,e];" // &
    "r0 = max(hypot(s, h), 1e-30); ra = hypot(la, r0); rb = hypot(lb, r0);" // &
    "f = asinh(lb/r0) - asinh(la/r0);" // &
    "s0 = s*f - abs(h)*(atan2(s*lb, r0**2 + abs(h)*rb) - atan2(s*la, r0**2 + abs(h)*ra));" // &
    "s1 = u[j,e,c]*(r0**2*f + lb*rb - la*ra)/2 + (x - h*normal[j,c] - free[n,b,c])*s0;" // &
    "static = sum(sum(fm*s1, c)/4 - s0/k**2, e)/area[j];" // &
    "1j*k/(4*pi)*l[m]*l[n]*sum(way[a]*way[b]*w[p]*(smooth + where(near, static, 0)), a, b, p)"

  ! What f_n radiates towards a direction, along a polarisation. By reciprocity it is also what a
  ! plane wave that comes from there excites in f_n.
  character(len=*), parameter :: radiation_formula = &
    "m = index(1); n = index(2); b = range(2); q = range(3); c = range(3);" // &
    "x = y[tri[n,b],q,c];" // &
    "phase = exp(1j*k*sum(towards[m,c]*x, c));" // &
    "l[n]/2*sum(way[b]*w[q]*phase*sum(along[m,c]*(x - free[n,b,c]), c), b, q)"

  real(dp), target :: weights(3) = 1 / 3.0_dp  ! of a rule of degree 2
  real(dp), target :: way(2) = [1, -1]         ! out of the first triangle, and into the second

contains

  ! The rule's points on each triangle.
  pure function nodes(body) result(y)
    type(surface), intent(in) :: body
    real(dp), allocatable :: y(:, :, :)
    y = body%corners / 2 + spread(sum(body%corners, dim=2), 2, 3) / 6
  end function nodes

  ! Of each row of a with that of b.
  pure function cross(a, b)
    real(dp), intent(in) :: a(:, :), b(:, :)
    real(dp) :: cross(size(a, 1), 3)
    cross = a(:, [2, 3, 1]) * b(:, [3, 1, 2]) - a(:, [3, 1, 2]) * b(:, [2, 3, 1])
  end function cross

  ! None of Z is worked out yet. It keeps copies of the tables, so they can be local.
  type(tow_operator) function impedance(body, k) result(z)
    type(surface), target, intent(in) :: body
    real(dp), intent(in) :: k
    real(dp), allocatable, target :: mid(:, :), normal(:, :), area(:), y(:, :, :)
    ! For each side of a triangle: its direction, its outward normal and its length
    real(dp), allocatable, target :: t(:, :, :), u(:, :, :), side(:, :)
    real(dp) :: reach
    integer :: e, triangles
    triangles = size(body%corners, 1)
    allocate (mid(triangles, 3), normal(triangles, 3), area(triangles), y(triangles, 3, 3), &
      t(triangles, 3, 3), u(triangles, 3, 3), side(triangles, 3))
    mid = sum(body%corners, dim=2) / 3
    y = nodes(body)
    t = cshift(body%corners, 1, dim=2) - body%corners
    side = norm2(t, dim=3)
    normal = cross(t(:, 1, :), t(:, 2, :))
    area = norm2(normal, dim=2) / 2
    normal = normal / spread(2 * area, 2, 3)
    t = t / spread(side, 3, 3)
    do e = 1, 3
      u(:, e, :) = cross(t(:, e, :), normal)
    end do
    ! Triangles are near if their middles are this close. That takes in all that touch.
    reach = max(2.1_dp * sum(side) / size(side), 1.5_dp * maxval(side))

    call tow_operator_from_formula(impedance_formula, &
      "k, reach, w, way, tri, free, l, mid, normal, area, y, v, t, u, side", &
      [tow_arg(k), tow_arg(reach), tow_arg(weights), tow_arg(way), tow_arg(body%pair), &
      tow_arg(body%free), tow_arg(body%length), tow_arg(mid), tow_arg(normal), tow_arg(area), &
      tow_arg(y), tow_arg(body%corners), tow_arg(t), tow_arg(u), tow_arg(side)], &
      [size(body%length), size(body%length)], z, points=body%midpoint)
  end function impedance

  ! The matrix with a row for each of these directions and polarisations.
  type(tow_operator) function radiation(body, k, towards, along)
    type(surface), target, intent(in) :: body
    real(dp), intent(in) :: k
    real(dp), target, intent(in) :: towards(:, :), along(:, :)
    real(dp), allocatable, target :: y(:, :, :)
    allocate (y, source=nodes(body))
    call tow_operator_from_formula(radiation_formula, &
      "k, w, way, tri, free, l, y, towards, along", &
      [tow_arg(k), tow_arg(weights), tow_arg(way), tow_arg(body%pair), tow_arg(body%free), &
      tow_arg(body%length), tow_arg(y), tow_arg(towards), tow_arg(along)], &
      [size(towards, 1), size(body%length)], radiation)
  end function radiation

  ! The right-hand side, for the wave that comes from -z with its field along x.
  function excitation(body, k) result(voltage)
    type(surface), intent(in) :: body
    real(dp), intent(in) :: k
    complex(dp), allocatable :: voltage(:), row(:, :)
    real(dp), parameter :: down(1, 3) = reshape([0, 0, -1], [1, 3])
    real(dp), parameter :: along_x(1, 3) = reshape([1, 0, 0], [1, 3])
    type(tow_operator) :: receiving
    receiving = radiation(body, k, down, along_x)
    allocate (row(1, size(body%length)))
    call tow_copy(receiving, row)
    call tow_release(receiving)
    voltage = row(1, :)
  end function excitation

  ! A right-hand side for each wave that comes from theta, all in the xz plane.
  function plane_waves(body, k, theta) result(voltages)
    type(surface), intent(in) :: body
    real(dp), intent(in) :: k, theta(:)
    complex(dp), allocatable :: voltages(:, :), rows(:, :)
    type(tow_operator) :: receiving
    receiving = radiation(body, k, reshape([sin(theta), 0 * theta, cos(theta)], [size(theta), 3]), &
      reshape([cos(theta), 0 * theta, -sin(theta)], [size(theta), 3]))
    allocate (rows(size(theta), size(body%length)))
    call tow_copy(receiving, rows)
    call tow_release(receiving)
    voltages = transpose(rows)
  end function plane_waves

  ! The cross section that each wave's source sees, in its own polarisation.
  pure function backscatter(k, voltages, currents) result(sections)
    real(dp), intent(in) :: k
    complex(dp), intent(in) :: voltages(:, :), currents(:, :)
    real(dp) :: sections(size(voltages, 2))
    sections = square_wavelengths(k, sum(voltages * currents, dim=1))
  end function backscatter

  elemental real(dp) function square_wavelengths(k, field)
    real(dp), intent(in) :: k
    complex(dp), intent(in) :: field
    square_wavelengths = k**4 / (16 * pi**3) * abs(field)**2
  end function square_wavelengths

  ! The radar cross sections in square wavelengths, in the xz and then the yz plane.
  function cross_sections(body, k, current, theta) result(sections)
    type(surface), intent(in) :: body
    real(dp), intent(in) :: k, theta(:)
    complex(dp), intent(in) :: current(:)
    real(dp) :: sections(size(theta), 2)
    real(dp) :: towards(size(theta), 3), along(2 * size(theta), 3)
    complex(dp) :: field(2 * size(theta))
    type(tow_operator) :: radiating
    integer :: plane, m
    m = size(theta)
    do plane = 1, 2
      towards = 0
      towards(:, plane) = sin(theta)
      towards(:, 3) = cos(theta)
      along = 0
      along(:m, plane) = cos(theta)
      along(:m, 3) = -sin(theta)
      along(m + 1:, 3 - plane) = 1
      radiating = radiation(body, k, reshape(spread(towards, 2, 2), [2 * m, 3]), along)
      call tow_matmul(radiating, current, field)
      call tow_release(radiating)
      sections(:, plane) = square_wavelengths(k, field(:m)) + square_wavelengths(k, field(m + 1:))
    end do
  end function cross_sections
end module efie
