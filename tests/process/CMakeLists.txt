add_executable(scenario main.cpp faults.cpp guest.cpp lifetime.cpp)
target_link_libraries(scenario PRIVATE test_support towline)
target_compile_options(scenario PRIVATE -O0)
# Its own zgetrf_ must be visible to the libraries that it loads.
set_target_properties(scenario PROPERTIES ENABLE_EXPORTS ON UNITY_BUILD ON)
if(TOWLINE_CUDA)
  target_compile_definitions(scenario PRIVATE WITH_CUDA_RUNTIME)
  target_link_libraries(scenario PRIVATE CUDA::cudart_static)
  target_link_options(scenario PRIVATE LINKER:--exclude-libs,ALL)
endif()

add_executable(scenario_unload unload.c)
target_include_directories(scenario_unload PRIVATE ${PROJECT_SOURCE_DIR}/capi/include)
target_link_libraries(scenario_unload PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(scenario_unload PRIVATE -pedantic-errors)
set_target_properties(scenario_unload PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_library(fake_driver MODULE fake_driver.c)
add_library(fake_library MODULE fake_library.c)

add_custom_target(process_tests DEPENDS towline scenario scenario_unload fake_driver fake_library)
