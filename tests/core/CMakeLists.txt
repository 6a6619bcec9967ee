add_library(core_support OBJECT
  allocations.cpp bench.cpp draws.cpp reference.cpp simulated_queue.cpp simulation.cpp tensor.cpp)
target_link_libraries(core_support PUBLIC towline_core)
target_compile_options(core_support PRIVATE -O1 -fcx-limited-range)

add_executable(core_tests compressed.cpp decompositions.cpp deflation.cpp disk_cache.cpp
  emulation.cpp factors.cpp faults.cpp formula_matrix.cpp formulas.cpp limits.cpp
  listed_products.cpp matmul.cpp members.cpp norms.cpp operators.cpp options.cpp own_kernels.cpp
  queue_data.cpp queue_panels.cpp slow_doubles.cpp
  queue_products.cpp queue_triangles.cpp runtime.cpp seams.cpp slabs.cpp solves.cpp stacks.cpp
  symmetric.cpp)
if(TOWLINE_CUDA)
  target_sources(core_tests PRIVATE generated.cpp)
endif()
target_link_libraries(core_tests PRIVATE core_support towline_capi catch_main test_support)
# One unit reads Catch2's header once, and the work is in the library, not in these files.
set_target_properties(core_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(core_tests PRIVATE -O0)

# See allocations.hpp.
foreach(symbol _Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_tRKSt9nothrow_t
    _ZdlPv _ZdlPvm _ZdlPvSt11align_val_t mmap munmap)
  target_link_options(core_tests PRIVATE LINKER:--wrap=${symbol})
endforeach()
