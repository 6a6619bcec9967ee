add_executable(capi_tests
  arguments.cpp checks.cpp contexts.cpp device_memory.cpp factorization.cpp footprint.cpp guest.cpp
  formulas.cpp memory.cpp solve.cpp stress.cpp)
target_sources(capi_tests PRIVATE factors.cpp)
target_sources(capi_tests PRIVATE matmul.cpp slabs.cpp)
target_link_libraries(capi_tests PRIVATE catch_main test_support towline)
target_sources(capi_tests PRIVATE addon.cpp compatibility.cpp)
# One unit reads Catch2's header once, and the work is in the library, not in these files.
set_target_properties(capi_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(capi_tests PRIVATE -O0)
