! Calls with no stat, for test_without_stat.py. Usage: without_stat scenario device
program without_stat
  use checks, only: dp, m, m_b
  use towline, only: tow_allocate, tow_context, tow_context_create, tow_factor, &
    tow_factorization, tow_solve
  implicit none (type, external)

  character(len=80) :: scenario, device, message
  real(dp), pointer :: x(:)
  type(tow_context) :: context
  type(tow_factorization) :: lu

  call get_command_argument(1, scenario)
  call get_command_argument(2, device)
  call tow_context_create(context, device=device)
  call tow_allocate(x, [2], context=context)
  select case (scenario)
  case ("error")
    call tow_solve(0 * m, m_b, x, errmsg=message, context=context)
  case ("warning")
    call tow_solve(reshape([1.0_dp, 1.0_dp, 1.0_dp, 1 + epsilon(x)], [2, 2]), m_b, x, &
      context=context)
  case default
    call tow_factor(m, lu, context=context)
  end select
  print "(a)", "went on"
end program without_stat
