# Static, because a Fortran module belongs to one compiler: users build it with theirs.
add_library(towline_fortran STATIC towline.f90)
add_library(Towline::fortran ALIAS towline_fortran)
set_target_properties(towline_fortran PROPERTIES
  Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/fortran)
target_include_directories(towline_fortran PUBLIC ${PROJECT_BINARY_DIR}/fortran)
target_link_libraries(towline_fortran PUBLIC towline)

if(TOWLINE_TESTS AND CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  target_compile_options(towline_fortran PUBLIC
    "$<$<COMPILE_LANGUAGE:Fortran>:-std=f2018;-Wall;-Werror>")
endif()
