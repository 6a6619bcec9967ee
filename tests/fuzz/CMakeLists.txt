# Every build compiles the target, so that it keeps up with the core; tests/fuzz/run also links it.
add_library(fuzz_target OBJECT formula.cpp)
target_link_libraries(fuzz_target PUBLIC towline_core)
if(TOWLINE_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_formula)
  target_link_libraries(fuzz_formula PRIVATE fuzz_target)
  target_link_options(fuzz_formula PRIVATE -fsanitize=fuzzer)
endif()
