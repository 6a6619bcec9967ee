! Every operation on one element type. As in the module, the including procedure's implicit
! statement gives that type to the arrays.
character(len=*), intent(in) :: name
integer(kind(tow_ok)), intent(in) :: dtype
allocatable :: a(:, :), b(:, :), x(:, :), v(:), small(:, :)
pointer :: p(:, :)
complex(dp), allocatable :: exact_a(:, :), exact_b(:, :)
complex(dp) :: phase
integer, parameter :: sizes(*) = [1, 37, 300]
real(dp), parameter :: eps = epsilon(1.0_wp)
type(tow_factorization) :: lu
type(tow_array) :: on_gpu
real(wp) :: rcond, logabsdet
real(wp), allocatable :: parts(:)
integer :: i, n

do i = 1, size(sizes)
  n = sizes(i)
  allocate (a(n, n), b(n, 3), x(n, 3), v(n), parts(2 * n * (n + 3)))
  call random_number(parts)
  a = reshape(transfer(parts - 0.5_wp, a), [n, n])
  b = reshape(transfer(parts(2 * n * n + 1:), b), [n, 3])
  exact_a = a
  exact_b = b

  call tow_solve(a, b, x, stat, errmsg)
  call expect_solution(exact_a, exact_b, cmplx(x, kind=dp), eps, name // " solves three columns")
  call tow_solve(a, b(:, 2), x(:, 1), stat, errmsg, precision="mixed")
  call expect_solution(exact_a, exact_b(:, 2:2), cmplx(x(:, :1), kind=dp), eps, &
    name // " solves a vector in mixed precision")

  call tow_factor(a, lu, stat, errmsg)
  call expect(tow_ok, name // " factors")
  call tow_solve(lu, b, x, stat, errmsg)
  call expect_solution(exact_a, exact_b, cmplx(x, kind=dp), eps, name // " solves with factors")
  call tow_solve(lu, b, x, stat, errmsg, trans="T")
  call expect_solution(transpose(exact_a), exact_b, cmplx(x, kind=dp), eps, name // " solves T")
  call tow_solve(lu, b(:, 1), v, stat, errmsg, trans="C")
  call expect_solution(conjg(transpose(exact_a)), exact_b(:, :1), &
    reshape(cmplx(v, kind=dp), [n, 1]), eps, name // " solves C")
  call tow_release(lu)
  call check(all(abs(a - exact_a) <= 0) .and. all(abs(b - exact_b) <= 0), name // " keeps inputs")

  call tow_allocate(p, [n, n])
  p = a
  if (device /= "cpu") then
    call tow_allocate(on_gpu, [n, n], dtype)
    call tow_copy(a, on_gpu)
    call tow_solve(on_gpu, b, x, stat, errmsg)
    call expect_solution(exact_a, exact_b, cmplx(x, kind=dp), eps, name // " solves on the GPU")
    call tow_free(on_gpu)
  end if
  call tow_solve(p, b, x, stat, errmsg, overwrite_a=.true.)
  call expect_solution(exact_a, exact_b, cmplx(x, kind=dp), eps, name // " solves from pinned")
  call tow_free(p)
  deallocate (a, b, x, v, parts)
end do

! The exchanged rows of [2 1; 0 4], times a number: det = -8 times its square, and rcond = 0.4.
v = transfer([0.6_wp, 0.8_wp], v, 1)
allocate (small(2, 2))
small = v(1) * real(m(2:1:-1, :), wp)
phase = v(1)
call tow_factor(small, lu)
call tow_rcond(lu, rcond)
call check(rcond > 0.39 .and. rcond < 1, name // " estimates rcond")
call tow_slogdet(lu, v(1), logabsdet)
call check(abs(v(1) * exp(logabsdet) + 8 * phase**2) < 100 * eps, name // " gives the determinant")
call tow_release(lu)
