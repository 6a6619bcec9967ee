find_package(OpenMP REQUIRED COMPONENTS Fortran)
find_package(Threads REQUIRED)

add_library(checks STATIC checks.f90)
set_target_properties(checks PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/default)
target_include_directories(checks PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/default)
target_link_libraries(checks PUBLIC towline_fortran)

# Users compile the module with their own flags, so other default kinds need a copy of it.
add_library(checks_integer8 STATIC checks.f90 ${PROJECT_SOURCE_DIR}/bindings/fortran/towline.f90)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/integer8)
set_target_properties(checks_integer8 PROPERTIES Fortran_MODULE_DIRECTORY ${modules})
target_include_directories(checks_integer8 PUBLIC ${modules})
target_compile_options(checks_integer8 PUBLIC -fdefault-integer-8 -fcheck=bounds,pointer)
target_link_libraries(checks_integer8 PUBLIC towline)

# CTest runs every program whose name starts with fortran_.
function(add_fortran_test name source)
  add_executable(fortran_${name} ${source}.f90)
  set_target_properties(fortran_${name} PROPERTIES
    Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  target_link_libraries(fortran_${name} PRIVATE ${ARGN})
endfunction()

foreach(name arrays compressed errors formulas memory operations operators stacks types)
  add_fortran_test(${name} ${name} checks)
  add_fortran_test(${name}_integer8 ${name} checks_integer8)
endforeach()
add_fortran_test(guest guest checks OpenMP::OpenMP_Fortran Threads::Threads)
set_target_properties(fortran_guest PROPERTIES ENABLE_EXPORTS ON)
add_fortran_test(large large checks OpenMP::OpenMP_Fortran)
add_fortran_test(traps traps checks)
target_compile_options(fortran_traps PRIVATE -ffpe-trap=invalid,zero,overflow)

# Link-time optimisation lets the compiler see through the module, as far as the C calls.
add_fortran_test(optimised optimised towline)
target_sources(fortran_optimised PRIVATE
  checks.f90 ${PROJECT_SOURCE_DIR}/bindings/fortran/towline.f90)
target_compile_options(fortran_optimised PRIVATE -O3 -flto)
target_link_options(fortran_optimised PRIVATE -O3 -flto)

add_executable(fortran_fixed_form fixed_form.f)
target_link_libraries(fortran_fixed_form PRIVATE checks)
set_source_files_properties(fixed_form.f PROPERTIES COMPILE_OPTIONS -std=legacy)

# Run by test_without_stat.py.
add_executable(without_stat without_stat.f90)
target_link_libraries(without_stat PRIVATE checks)
