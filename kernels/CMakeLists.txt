file(GLOB sources CONFIGURE_DEPENDS *.cu)
add_library(towline_kernels STATIC ${sources})

# These use instructions that capability 9.0 alone has, and no other GPU is given them.
file(GLOB sources CONFIGURE_DEPENDS hopper/*.cu)
add_library(towline_hopper_kernels OBJECT ${sources})
set_target_properties(towline_hopper_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(towline_hopper_kernels PRIVATE -gencode=arch=compute_90a,code=sm_90a)
target_sources(towline_kernels PRIVATE $<TARGET_OBJECTS:towline_hopper_kernels>)

foreach(target towline_kernels towline_hopper_kernels)
  target_include_directories(${target} PUBLIC
    ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
  target_compile_options(${target} PRIVATE
    --expt-relaxed-constexpr -Xcompiler=-fvisibility=hidden,-Wall,-Wextra -Xfatbin=-compress-all
    $<$<BOOL:${TOWLINE_TESTS}>:-Werror=all-warnings>)
endforeach()
target_link_libraries(towline_kernels PUBLIC CUDA::cudart_static)
