file(GLOB portable CONFIGURE_DEPENDS *.cu)
# These use instructions that capability 9.0 alone has, and no other GPU is given them.
file(GLOB hopper CONFIGURE_DEPENDS hopper/*.cu)
set(for_hopper -gencode=arch=compute_90a,code=sm_90a)
set(includes ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
set(options --expt-relaxed-constexpr -Xcompiler=-fvisibility=hidden,-Wall,-Wextra
  -Xfatbin=-compress-all $<$<BOOL:${TOWLINE_TESTS}>:-Werror=all-warnings>)
if(towline_cuda_release EQUAL 12)
  list(APPEND options -Wno-deprecated-gpu-targets)
endif()

add_library(towline_kernels STATIC images.cpp hopper/tensor_map.cpp)
target_include_directories(towline_kernels PUBLIC ${includes})
target_include_directories(towline_kernels SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

if(WIN32)
  include(${PROJECT_SOURCE_DIR}/packaging/cmake/windows_kernels.cmake)
  return()
endif()

add_library(towline_hopper_kernels OBJECT ${hopper})
set_target_properties(towline_hopper_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(towline_hopper_kernels PRIVATE ${for_hopper})
target_include_directories(towline_hopper_kernels PRIVATE ${includes})
target_sources(towline_kernels PRIVATE ${portable} $<TARGET_OBJECTS:towline_hopper_kernels>)
foreach(target towline_kernels towline_hopper_kernels)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${options}>")
endforeach()
