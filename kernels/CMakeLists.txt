add_library(towline_kernels STATIC
  cholesky.cu complex_product.cu copy.cu entries.cu leaf_cluster.cu leaf_grid.cu
  listed_products.cu measure.cu refine.cu split.cu stack_blocked.cu stack_fused.cu
  stack_review.cu stack_spread.cu stack_tiny.cu substitute.cu swap.cu triangular.cu update.cu)
target_include_directories(towline_kernels PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
set_target_properties(towline_kernels PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
target_compile_options(towline_kernels PRIVATE
  --expt-relaxed-constexpr -Xcompiler=-fvisibility=hidden,-Wall,-Wextra -Xfatbin=-compress-all
  $<$<BOOL:${TOWLINE_TESTS}>:-Werror=all-warnings>)
target_link_libraries(towline_kernels PUBLIC CUDA::cudart_static)
