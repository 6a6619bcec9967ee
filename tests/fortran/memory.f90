! Pinned memory, device arrays and contexts.
program memory
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_intptr_t, c_loc
  use, intrinsic :: iso_fortran_env, only: int64
  use checks
  use towline
  implicit none (type, external)

  call on_each_device(tests)
  call summarize()

contains

  subroutine tests()
    call allocation()
    call failed_allocation()
    call pinning()
    call contexts()
    if (device /= "cpu") call device_arrays()
    if (device /= "cpu") call staging()
  end subroutine tests

  subroutine allocation()
    real(dp), pointer :: x(:), a(:, :), stack(:, :, :), alias(:)
    real(dp), target :: own(2)
    call tow_allocate(x, [2], memory="host")
    call tow_allocate(a, [2, 3])
    call tow_allocate(stack, [2, 2, 5])
    call check(all(shape(a) == [2, 3]) .and. all(lbound(a) == 1) .and. is_contiguous(a) .and. &
      all(shape(stack) == [2, 2, 5]), "allocated arrays have the shape asked for")
    call check(mod(transfer(c_loc(a), 0_c_intptr_t), 256_c_intptr_t) == 0, "they are aligned")
    stack(:, :, 5) = m
    a(:, 3) = m_b
    call tow_solve(stack(:, :, 5), a(:, 3), x)
    call check(all(near(x, m_x)), "they work as ordinary arrays")
    alias => x
    call tow_free(x)
    call tow_free(a)
    call tow_free(stack)
    call check(.not. (associated(x) .or. associated(a) .or. associated(stack)), "free nullifies")
    call tow_free(x, stat, errmsg)
    call expect(tow_ok, "freeing a null pointer")
    call tow_free(alias, stat, errmsg)
    call check(stat < 0, "freeing twice is an error")
    alias => own
    call tow_free(alias, stat, errmsg)
    call check(stat < 0 .and. associated(alias), "memory of the program's own is not freed")
    call tow_allocate(a, [0, 3])
    call check(associated(a) .and. all(shape(a) == [0, 3]), "an empty array")
    call tow_free(a, stat, errmsg)
    call expect(tow_ok, "freeing an empty array")
  end subroutine allocation

  subroutine failed_allocation()
    real(dp), pointer :: a(:, :)
    type(tow_array) :: on_gpu
    call tow_allocate(a, [2**28, 2**28], stat, errmsg)
    call expect(tow_error_out_of_memory, "an allocation that is too large")
    call check(.not. associated(a), "a failed allocation leaves a null pointer")
    call tow_allocate(a, [2], stat, errmsg)
    call expect(tow_error_shape, "a shape of the wrong rank", "rank 2")
    call tow_allocate(a, [2, -2], stat, errmsg)
    call check(stat < 0, "a negative extent")
    call tow_allocate(a, [2, 2], stat, errmsg, memory="device")
    call expect(tow_error_argument, "a pointer array is never device memory", "memory")
    if (tow_device_count() == 0) then
      call tow_allocate(on_gpu, [2], tow_float64, stat, errmsg)
      call check(stat < 0 .and. .not. c_associated(on_gpu%data), "device memory needs a GPU")
    end if
    call expect_m_solves("solving after a failed allocation")
  end subroutine failed_allocation

  subroutine pinning()
    real(dp), allocatable :: stack(:, :, :)
    real(dp), target :: x(2)
    integer :: i
    allocate (stack(2, 2, 100000))
    stack(:, :, 7) = m
    do i = 1, 2
      call tow_pin(stack, stat, errmsg)
      call expect(tow_ok, "pinning, and pinning again")
    end do
    call tow_pin(stack(:, :, 5000), stat, errmsg)
    call expect(tow_ok, "pinning a part of what is pinned")
    call tow_solve(stack(:, :, 7), m_b, x)
    call check(all(near(x, m_x)), "solving from memory pinned in place")
    call tow_unpin(stack(:, :, 5000), stat, errmsg)
    call expect(tow_ok, "unpinning the part")
    do i = 1, 2
      call tow_unpin(stack, stat, errmsg)
      call expect(tow_ok, "each pin has its unpin")
    end do
    call tow_unpin(stack, stat, errmsg)
    call check(stat < 0, "one unpin too many is an error")
    call tow_pin(x, stat, errmsg)
    call check(stat >= 0, "pinning a local variable")
    call tow_unpin(x, stat, errmsg)
    call expect(tow_ok, "unpinning a local variable")
    call check(tow_memory_kind(c_loc(x)) == "host", "it is ordinary memory again")
  end subroutine pinning

  subroutine contexts()
    type(tow_context) :: context, previous
    type(tow_context_info) :: info
    call tow_context_create(context, device="auto", memory_limit=5000000000_int64, threads=1)
    call tow_context_describe(context, info)
    call check(info%memory_limit == 5000000000_int64 .and. info%threads == 1 .and. &
      info%device == "auto", "a context's settings read back")
    call tow_context_set_default(context, previous=previous)
    call tow_context_describe(info=info)
    call check(info%memory_limit == 5000000000_int64, "a context becomes the default")
    call tow_context_set_default(previous)
    call tow_release(context)
    call expect_m_solves("the previous default comes back")
    call tow_release_memory()
    call tow_context_describe(info=info)
    call check(info%memory_kept == 0 .and. info%memory_in_use == 0, "kept memory is released")
    call tow_context_create(context, stat, errmsg, threads=-1)
    call expect(tow_error_argument, "a negative number of threads")
  end subroutine contexts

  subroutine device_arrays()
    integer(c_intptr_t), parameter :: legacy_stream = 1
    type(tow_array) :: a, b, x
    type(tow_factorization) :: lu
    type(tow_context) :: small
    real(dp), pointer :: a_there(:, :), b_there(:)
    real(dp) :: answer(2), back(2, 2)
    call tow_allocate(a, [2, 2], tow_float64)
    call tow_allocate(b, [2], tow_float64)
    call tow_allocate(x, [2], tow_float64)
    call tow_copy(m, a)
    call tow_copy(m_b, b)
    call tow_solve(a, b, x, stream=legacy_stream)
    call tow_copy(x, answer)
    call tow_copy(a, back)
    call check(all(near(answer, m_x)) .and. all(near(back, m)), "arrays stay on the GPU")

    ! This is what a call receives inside an OpenACC host_data or OpenMP use_device_addr region.
    call c_f_pointer(a%data, a_there, [2, 2])
    call c_f_pointer(b%data, b_there, [2])
    answer = 0
    call tow_solve(a_there, b_there, answer, stream=legacy_stream)
    call check(all(near(answer, m_x)), "Fortran arrays at device addresses")

    call tow_factor(tow_matrix(a%data, tow_float64, 2, 2), lu, overwrite_a=.true.)
    call tow_copy(b, x)
    call tow_solve(lu, x, x)
    answer = 0
    call tow_copy(x, answer)
    call check(all(near(answer, m_x)), "a factorization that borrows a device array")
    call tow_release(lu)
    call tow_copy(back, b, stat, errmsg)
    call expect(tow_error_shape, "copying between shapes")
    call tow_free(a)
    call tow_free(b)
    call tow_free(x)
    call check(.not. c_associated(a%data), "free clears a device array")

    call tow_context_create(small, device=device, memory_limit=2_int64**20)
    call tow_allocate(a, [1024, 1024], tow_float64, stat, errmsg, context=small)
    call expect(tow_error_out_of_memory, "memory_limit bounds device arrays")
    call tow_release(small)
  end subroutine device_arrays

  subroutine staging()
    integer, parameter :: n = 2048
    real(dp), pointer :: pinned(:, :)
    real(dp), allocatable :: own(:, :)
    type(tow_array) :: on_gpu
    call tow_allocate(on_gpu, [n, n], tow_float64)
    call tow_allocate(pinned, [n, n])
    allocate (own(n, n))
    call random_number(own)
    call check(upload_method(own, on_gpu) == "staged copy", "ordinary memory is staged")
    call tow_copy(on_gpu, pinned)
    call check(all(near(pinned, own)), "a round trip through the GPU")
    call check(upload_method(pinned, on_gpu) == "copy", "allocated memory skips staging")
    call tow_pin(own)
    call check(upload_method(own, on_gpu) == "copy", "memory pinned in place skips staging")
    call tow_unpin(own)
    call check(tow_memory_kind(c_loc(pinned)) == "pinned", "pinned memory is recognised")
    call check(tow_memory_kind(on_gpu%data) == "device", "device memory is recognised")
    call tow_free(pinned)
    call tow_free(on_gpu)
  end subroutine staging

  character(len=64) function upload_method(source, destination) result(method)
    real(dp), intent(in) :: source(:, :)
    type(tow_array), intent(in) :: destination
    type(tow_report) :: report
    call tow_copy(source, destination)
    report = tow_last_report()
    method = report%method
  end function upload_method
end program memory
