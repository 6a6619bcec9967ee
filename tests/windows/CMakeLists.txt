add_executable(loading loading.c)
target_include_directories(loading PRIVATE ${PROJECT_SOURCE_DIR}/capi/include)
target_link_options(loading PRIVATE -municode)

add_library(late MODULE late.c)
target_link_libraries(late PRIVATE towline)
set_target_properties(late PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

enable_language(Fortran)
set(fortran ${PROJECT_SOURCE_DIR}/tests/fortran)
add_library(checks STATIC ${PROJECT_SOURCE_DIR}/bindings/fortran/towline.f90 ${fortran}/checks.f90)
target_link_libraries(checks PUBLIC towline)
target_compile_options(checks PUBLIC -O0)
foreach(source complex_solve ${fortran}/compressed ${fortran}/formulas)
  cmake_path(GET source FILENAME name)
  add_executable(fortran_${name} ${source}.f90)
  target_link_libraries(fortran_${name} PRIVATE checks)
endforeach()

if(TOWLINE_CUDA)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  set(forwarders ${PROJECT_BINARY_DIR}/forwarders)
  add_custom_command(OUTPUT ${forwarders}/12/nvrtc64_120_0.dll
    COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/forwarders.py ${forwarders}
      $<TARGET_FILE:towline> $<TARGET_FILE:capi_tests>
    DEPENDS forwarders.py forward.c towline capi_tests VERBATIM)
  add_custom_target(forwarders ALL DEPENDS ${forwarders}/12/nvrtc64_120_0.dll)
endif()
