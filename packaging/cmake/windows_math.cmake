# Gives the core the elementary functions of Windows's own C library. MinGW's go through the x87
# unit, and lose digits at large arguments.
set(functions acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fma fmod
  log log10 log1p log2 pow sin sinh tan tanh)
list(TRANSFORM functions APPEND f OUTPUT_VARIABLE in_single)
list(APPEND functions ${in_single} "j0 == _j0" "j1 == _j1" "y0 == _y0" "y1 == _y1")
list(JOIN functions "\n" functions)
file(CONFIGURE OUTPUT math.def
  CONTENT "LIBRARY api-ms-win-crt-math-l1-1-0.dll\nEXPORTS\n@functions@\n")
set(math ${CMAKE_CURRENT_BINARY_DIR}/math)
add_custom_command(OUTPUT ${math}.dll.a
  COMMAND ${CMAKE_DLLTOOL} -d ${math}.def -l ${math}.dll.a DEPENDS ${math}.def VERBATIM)
add_custom_target(towline_math DEPENDS ${math}.dll.a)
add_dependencies(towline_core towline_math)
target_link_libraries(towline_core PRIVATE ${math}.dll.a)
set_source_files_properties(platform/windows/math.cpp PROPERTIES COMPILE_OPTIONS -fno-builtin)
