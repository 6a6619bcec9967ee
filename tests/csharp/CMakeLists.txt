add_csharp_program(Tests *.cs)

add_executable(time_solve time_solve.c)
target_link_libraries(time_solve PRIVATE towline m)
