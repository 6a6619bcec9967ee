# Fortran's examples as a user's project.
cmake_minimum_required(VERSION 3.18)
project(Examples Fortran)
find_package(Towline REQUIRED)

set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../../examples)
foreach(name formula scattering sphere)
  file(GLOB sources ${examples}/${name}/*.f90)
  list(FILTER sources EXCLUDE REGEX "distributed.f90$")
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE Towline::fortran)
endforeach()
