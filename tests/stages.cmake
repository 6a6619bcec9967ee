# What each stage runs. CTest reads this whenever it starts, so it finds new cases and files with no
# new configuration. The build's settings come from ctest.cmake.in.
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/register.cmake")

function(stage_core)
  add_catch2(core)
endfunction()

function(stage_capi)
  add_catch2(capi)
endfunction()

function(stage_cpp)
  add_catch2(cpp)
  add_pytest(cpp)
endfunction()

function(stage_process)
  add_pytest(process)
endfunction()

function(stage_python)
  require_parts(PYTHON)
  add_pytest(python)
endfunction()

function(stage_fortran)
  require_parts(FORTRAN)
  add_programs(fortran_*)
  add_pytest(fortran)
endfunction()

function(stage_csharp)
  require_parts(CSHARP)
  add_pytest(csharp)
endfunction()

function(stage_examples)
  require_parts(EXAMPLES FORTRAN PYTHON)
  set(examples "${source}/examples")
  add_programs(example_*)
  add_program(examples/run "${examples}/run" --n 256 --sphere-n 1920)
  add_program("examples/run --formula" "${examples}/run" --n=256 --formula --only=cylinder
    "--output=${build}/formula")
  add_program(formula.py ${python} "${examples}/formula/formula.py")
  add_program(kernel.py ${python} "${examples}/kernel/kernel.py")
  add_pytest(examples)
  # A node need not have Capytaine.
  if(NOT for_bundle)
    add_program(added_mass.py ${python} "${examples}/added_mass/added_mass.py")
  endif()
endfunction()

# Each mpirun runs alone, since beside other tests every message would wait for a core.
function(add_on_ranks ranks how name)
  set(launcher env mpirun -n ${ranks})
  set(properties RUN_SERIAL ON)
  set(pytest "${source}/tests/mpi/on_each_rank.py")
  cmake_language(CALL ${how} "${name} on ${ranks}" ${ARGN})
endfunction()

function(stage_mpi)
  require_parts(MPI EXAMPLES FORTRAN PYTHON)
  # Any number of ranks on one machine, through its shared memory alone, whoever the user is.
  list(APPEND environment
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm_rsh_agent=false MPIEXEC_TIMEOUT=300
    NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 OPENBLAS_NUM_THREADS=1)
  set(on_each_rank add_pytest_run mpi/ranks "not large" "${source}/tests/mpi/ranks")
  foreach(ranks 1 2 3 4)
    add_on_ranks(${ranks} ${on_each_rank})
    add_on_ranks(${ranks} add_program mpi_interface mpi_interface)
  endforeach()
  # The fewest that form a grid of more than one row.
  add_on_ranks(6 ${on_each_rank}
    -k "same_right or any_order or pivot or shares or promise or singular or non_finite")
  add_on_ranks(3 add_program mpi_module mpi_module)
  add_on_ranks(2 add_program mpi_wrapper mpi_wrapper)
  add_on_ranks(2 add_program mpi_benchmark mpi_benchmark 150 1)
  add_on_ranks(2 add_program mpi_scattering mpi_scattering 300 8)
  foreach(script distributed.py sweep.py)
    add_on_ranks(2 add_program ${script} ${python} "${source}/examples/scattering/${script}"
      --n=300 --ka=8)
  endforeach()
  add_programs(mpi_estimators)
  add_pytest(mpi)
endfunction()

function(stage_docs)
  require_parts(CSHARP MPI FORTRAN PYTHON)
  add_pytest(docs)
endfunction()

# A folder of pytest files that needs the bindings and the examples.
function(stage_of_folder)
  require_parts(EXAMPLES FORTRAN PYTHON)
  add_pytest(${stage})
endfunction()

# ---- Other builds ----

function(stage_under_sanitizer)
  set(label "${sanitizer}: ")
  list(APPEND environment
    ASAN_OPTIONS=allocator_may_return_null=1:detect_stack_use_after_return=1
    UBSAN_OPTIONS=print_stacktrace=1
    TSAN_OPTIONS=allocator_may_return_null=1:die_after_fork=0:atexit_sleep_ms=0
    TOWLINE_TEST_REQUIRE_GPU=0)
  # Older sanitizers cannot place their shadow memory under newer kernels' address randomisation.
  execute_process(COMMAND setarch --addr-no-randomize true RESULT_VARIABLE refused ERROR_QUIET)
  if(refused STREQUAL 0)
    set(launcher setarch --addr-no-randomize)
  endif()
  add_catch2(core)
  add_catch2(capi)
  # GCC's sanitizers leave their own allocator locked in a child if another thread was in it.
  foreach(file process/test_lifetime process/test_guest)
    add_pytest_run(${file} "not gpu" -k "not fork_during_calls" "${source}/tests/${file}.py")
  endforeach()
endfunction()

function(stage_windows)
  add_pytest(windows)
endfunction()

# After packaging/release.
function(stage_release)
  add_pytest(packages/slow)
endfunction()

# ---- NVIDIA's tools, which run only when named ----

# The library provokes driver errors on purpose, as when it asks what kind a pointer is.
set(compute_sanitizer env compute-sanitizer --error-exitcode 99 --report-api-errors no
  --print-limit 5 --show-backtrace device)

function(stage_memcheck)
  set(tool ${compute_sanitizer} --tool memcheck)
  add_cases(core "memcheck core" "[gpu]~[alone]~[large]" 3)
  add_cases(capi "memcheck capi" "[gpu]~[alone]~[large]" 10)
endfunction()

function(stage_racecheck)
  # A race lies within one kernel, and these cases launch each of ours.
  set(tool ${compute_sanitizer} --tool racecheck --kernel-name kns=towline)
  add_cases(core racecheck "[queue][gpu]~[alone]~[large]" 2)
endfunction()

function(stage_ncu)
  # The profile must show kernels inside the operation's named range.
  add_program(ncu env sh -c [[text=$("$@") && echo "$text" | grep tow_solve || ! echo "$text"]]
    - ncu --clock-control none --launch-count 40 --metrics gpu__time_duration.sum --nvtx
    "${build}/bin/example_every_gpu")
endfunction()

# ---- The stages of this run ----

set(pytest -m pytest)
if(for_bundle)
  # It sets its own environment, and has the node's Python.
  set(python env python3)
  set(environment "")
  set(paths "")
endif()
if(sanitizer)
  set(stages ${sanitizer})
elseif(for_windows)
  set(stages windows)
elseif(NOT DEFINED stages)
  set(stages core capi cpp process python fortran csharp examples bench lapack accel netlib mpi
    packages layout docs)
endif()
foreach(stage IN LISTS stages)
  if(sanitizer)
    stage_under_sanitizer()
  elseif(COMMAND stage_${stage})
    cmake_language(CALL stage_${stage})
  else()
    stage_of_folder()
  endif()
endforeach()
