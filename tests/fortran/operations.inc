! Every operation on one element type. As in the module, the including procedure's implicit
! statement gives that type to the arrays. Residuals are worked out in double complex.
character(len=*), intent(in) :: name
real(dp), parameter :: eps = epsilon(1.0_wp)
dimension :: tall(6, 4), flat(4, 6), q(6, 4), a(4, 4), f(4, 4), g(4, 4), b(6, 2), x(4, 2), tau(4)
complex(dp) :: exact(6, 4), square(4, 4), left(6, 4), right(4, 4), one(4, 4), det, v(6, 1)
complex(wp) :: values(4), vectors(4, 4), others(4)
real(wp) :: parts(72), s(4), w(4), logabsdet, cond, residuals(2)
integer :: i, pivots(4), rank
type(tow_factorization) :: lu

call random_number(parts)
tall = reshape(transfer(parts - 0.5_wp, tall), shape(tall))
b = reshape(transfer(parts(49:), b), shape(b))
do i = 1, 4
  tall(5 - i, i) = tall(5 - i, i) + 4
end do
a = tall(:4, :)
exact = tall
square = a
one = diagonal(spread((1.0_dp, 0.0_dp), 1, 4))

call tow_matmul(tall, a, q)
left = q
call agree([left], [matmul(exact, square)], eps, name // " multiplies")
call tow_inv(a, f)
right = f
call agree([matmul(square, right)], [one], eps, name // " inverts")

call tow_lu_factor(a, f, pivots)
right = f
det = product([(right(i, i) * merge(1, -1, pivots(i) == i), i=1, 4)])
right = matmul(right - upper(right) + one, upper(right))
do i = 4, 1, -1
  if (pivots(i) /= i) right([i, pivots(i)], :) = right([pivots(i), i], :)
end do
call agree([right], [square], eps, name // " gives getrf's factors")
call tow_det(a, tau(1))
call tow_slogdet(a, tau(2), logabsdet)
call agree(cmplx([tau(1), tau(2) * exp(logabsdet)], kind=dp), [det, det], eps, name // " has det")
call tow_solve_triangular(f, b(:4, :), x, trans="C")
right = f
call agree([matmul(conjg(transpose(upper(right))), x)], [cmplx(b(:4, :), kind=dp)], eps, &
  name // " solves with a triangle")
call tow_lu_solve(f, pivots, b(:4, :), x, trans="T")
call agree([matmul(transpose(square), x)], [cmplx(b(:4, :), kind=dp)], eps, &
  name // " solves with a pair")
call tow_factor(a, lu)
call tow_export(lu, f, pivots)
call tow_release(lu)
call tow_import(lu, f, pivots)
call tow_inv(lu, g)
call tow_release(lu)
right = g
call agree([matmul(square, right)], [one], eps, name // " exports and imports factors")

call tow_qr(tall, q, f)
left = q
right = f
call agree([matmul(left, upper(right))], [exact], eps, name // " gives qr")
call agree([matmul(conjg(transpose(left)), left)], [one], eps, name // " has an orthogonal q")
call tow_lstsq(tall, b, x, residuals, rank, w)
call agree([matmul(right, x)], [matmul(conjg(transpose(left)), b)], eps, name // " fits")
call check(rank == 4 .and. all(abs(residuals / sum(abs(b - matmul(exact, x))**2, 1) - 1) < 1e-3), &
  name // " gives the fit's rank and residuals")
call tow_qr_reflectors(tall, q, tau)
left = q
left = upper(left)
do i = 4, 1, -1
  v(:, 1) = q(:, i)
  v(:i, 1) = one(:i, i)
  left = left - tau(i) * matmul(v, matmul(conjg(transpose(v)), left))
end do
call agree([left], [exact], eps, name // " gives geqrf's reflectors")

call tow_svd(tall, q, s, f)
call agree([matmul(matmul(q, diagonal(cmplx(s, kind=dp))), f)], [exact], eps, name // " gives svd")
call tow_cond(tall, cond)
call agree(cmplx([w, cond], kind=dp), cmplx([s, s(1) / s(4)], kind=dp), eps, name // " gives cond")
call tow_pinv(tall, flat)
call agree([matmul(flat, exact)], [one], eps, name // " gives pinv")

call tow_eig(a, values, vectors)
call agree([matmul(square, vectors)], [matmul(vectors, diagonal(cmplx(values, kind=dp)))], eps, &
  name // " gives eig")
call tow_eigvals(a, others)
call agree([product(cmplx(others, kind=dp))], [det], eps, name // " gives eigvals")

call tow_matmul(tall, tall, g, trans_a="C")
square = matmul(conjg(transpose(exact)), exact)
call tow_cholesky(g, f)
right = f
call agree([matmul(right, conjg(transpose(right)))], [square], eps, name // " gives cholesky")
call tow_cholesky_solve(f, b(:4, :), x)
call agree([matmul(square, x)], [cmplx(b(:4, :), kind=dp)], eps, name // " solves with that factor")
call tow_matrix_power(g, 3, f)
right = f
call agree([right], [matmul(square, matmul(square, square))], eps, name // " gives a power")
call tow_matrix_norm(tall, w(1), norm="2")
call tow_vector_norm(tall(:, 1), w(2))
call tow_eigh_subset(g, w(3:), first=3)
call tow_matrix_rank(tall, rank)
call agree(cmplx([w, real(rank, wp)], kind=dp), &
  cmplx([s(1), real(norm2(abs(exact(:, 1))), wp), s(2)**2, s(1)**2, 4.0_wp], kind=dp), eps, &
  name // " gives norms, a subset and a rank")
call tow_eigh(g, w, f)
call agree([matmul(square, f)], [matmul(f, diagonal(cmplx(w, kind=dp)))], eps, name // " has eigh")
call tow_eigvalsh(g, w)
call agree(cmplx(w, kind=dp), cmplx(s(4:1:-1)**2, kind=dp), eps, name // " gives eigvalsh")
call tow_eigh(g, w, f, b=g)
right = f
call agree([matmul(conjg(transpose(right)), matmul(square, right))], [one], eps, name // " takes b")
