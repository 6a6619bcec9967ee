# A user's program that knows nothing of Towline.
cmake_minimum_required(VERSION 3.18)
project(Legacy LANGUAGES Fortran)

find_package(Towline REQUIRED)
add_executable(legacy legacy.f90)
target_link_libraries(legacy PRIVATE Towline::lapack -l:liblapack.so.3)
