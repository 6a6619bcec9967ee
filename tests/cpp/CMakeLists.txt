find_package(Eigen3 3.4 REQUIRED NO_MODULE)

add_executable(cpp_tests
  calls.cpp compressed.cpp formulas.cpp operations.cpp operators.cpp views.cpp)
target_link_libraries(cpp_tests PRIVATE catch_main test_support towline Eigen3::Eigen)
set_target_properties(cpp_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(cpp_tests PRIVATE -O0)
