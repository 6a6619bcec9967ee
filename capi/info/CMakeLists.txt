# The check of a machine, which Python's package holds too.
add_library(towline_check OBJECT cases.c check.c)
set_target_properties(towline_check PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(towline_check PUBLIC towline m)

add_executable(towline-info main.c)
target_link_libraries(towline-info PRIVATE towline_check)
