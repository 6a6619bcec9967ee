if(WIN32)
  set(system windows)
else()
  set(system posix)
endif()

add_library(towline_core STATIC
  base/array.cpp base/matrix.cpp
  platform/folders.cpp platform/memory.cpp platform/process.cpp platform/workers.cpp
  platform/${system}/library.cpp platform/${system}/memory.cpp platform/${system}/process.cpp
  backend/cpu/blas.cpp backend/cpu/device.cpp backend/cpu/lu.cpp backend/cpu/queue.cpp
  runtime/arrival.cpp runtime/buffers.cpp runtime/call.cpp runtime/choice.cpp runtime/context.cpp
  runtime/job.cpp runtime/pins.cpp runtime/placement.cpp runtime/pool.cpp runtime/ring.cpp
  runtime/station.cpp runtime/transfer.cpp runtime/upload.cpp
  ops/blocked_lu.cpp ops/condition.cpp ops/copy.cpp ops/deflation.cpp ops/factorization.cpp
  ops/factors.cpp ops/inverse.cpp ops/kept.cpp ops/refine.cpp ops/solve.cpp ops/system.cpp)
target_include_directories(towline_core PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
target_compile_options(towline_core PRIVATE -fopenmp-simd -fno-math-errno -fvisibility=hidden)
if(WIN32)
  target_compile_definitions(towline_core PUBLIC TOW_BUILDING_LIBRARY)
  target_compile_definitions(towline_core PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN)
endif()
if(MINGW)
  # Strict mode hides j0 and its kin. GCC does not align Windows's stack for AVX, but assumes that.
  set_target_properties(towline_core PROPERTIES CXX_EXTENSIONS ON)
  target_compile_options(towline_core PRIVATE -Wa,-muse-unaligned-vector-move)
endif()
find_package(Threads REQUIRED)
target_link_libraries(towline_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

if(TOWLINE_CUDA)
  target_sources(towline_core PRIVATE
    backend/cuda/api.cpp backend/cuda/blas.cpp backend/cuda/device.cpp backend/cuda/driver.cpp
    backend/cuda/libraries.cpp backend/cuda/partition.cpp backend/cuda/products.cpp
    backend/cuda/queue.cpp backend/cuda/solver.cpp backend/cuda/stacks.cpp)
  target_link_libraries(towline_core PRIVATE towline_kernels)
else()
  target_sources(towline_core PRIVATE backend/cuda/absent.cpp)
endif()

# Stacks of systems.
target_sources(towline_core PRIVATE
  backend/cpu/stacks.cpp runtime/pieces.cpp
  ops/batch.cpp ops/findings.cpp ops/solve_stack.cpp ops/stack_call.cpp)
set_source_files_properties(backend/cpu/stacks.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

# Products, and work that is larger than its device.
target_sources(towline_core PRIVATE
  platform/${system}/free_memory.cpp backend/cpu/substitute.cpp backend/cpu/tiny_products.cpp
  runtime/ferry.cpp runtime/flow.cpp
  ops/matmul.cpp ops/slab_elimination.cpp ops/slab_lu.cpp ops/slab_plan.cpp ops/tiled_product.cpp)

# Cholesky factors, inverses, determinants, and factors in LAPACK's layout.
target_sources(towline_core PRIVATE
  runtime/prefault.cpp ops/cholesky.cpp ops/det.cpp ops/halves.cpp ops/inv.cpp ops/lu_factor.cpp
  ops/small_stack.cpp ops/solve_triangular.cpp)

# Formulas and users' kernels.
target_sources(towline_core PRIVATE
  formula/builder.cpp formula/functions.cpp formula/image.cpp formula/parser.cpp
  formula/signature.cpp formula/source.cpp formula/sweep.cpp formula/weak.cpp
  platform/disk_cache.cpp
  backend/cpu/interpreter.cpp backend/cpu/step_loops.cpp backend/cpu/vector_math.cpp
  ops/evaluate.cpp ops/kernel.cpp ops/stand_in.cpp ops/stream.cpp)
# As in NumPy, each operation rounds once. Nothing traps inside a call, so choices need no branches.
set_source_files_properties(formula/weak.cpp backend/cpu/step_loops.cpp backend/cpu/vector_math.cpp
  PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-fno-trapping-math")
if(TOWLINE_CUDA)
  target_sources(towline_core PRIVATE
    backend/cuda/compiler.cpp backend/cuda/formulas.cpp backend/cuda/generate.cpp
    backend/cuda/kernel.cpp)
  file(READ formula/math.hpp math_text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS formula/math.hpp)
  file(CONFIGURE OUTPUT math_text.inc CONTENT "R\"text(@math_text@)text\"\n" @ONLY)
  set_source_files_properties(backend/cuda/generate.cpp
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
endif()

# The decompositions.
target_sources(towline_core PRIVATE
  ops/cond.cpp ops/eig.cpp ops/eigh.cpp ops/lstsq.cpp ops/orthogonal.cpp ops/pinv.cpp ops/qr.cpp
  ops/svd.cpp)

# What the operations beyond LU share.
target_sources(towline_core PRIVATE
  backend/cpu/algebra.cpp backend/cpu/lapack.cpp backend/cpu/openblas.cpp ops/operation.cpp)
if(TOWLINE_CUDA)
  target_sources(towline_core PRIVATE
    backend/cuda/algebra.cpp backend/cuda/cusolver.cpp backend/cuda/decompositions.cpp)
endif()

# The sanitizers' builds are made afresh in every run of the tests, and are mostly these headers.
if(TOWLINE_SANITIZE)
  target_precompile_headers(towline_core PRIVATE
    <algorithm> <atomic> <chrono> <complex> <functional> <list> <map> <memory> <mutex> <optional>
    <span> <string> <thread> <vector>)
  set_source_files_properties(
    backend/cpu/stacks.cpp backend/cpu/step_loops.cpp backend/cpu/vector_math.cpp formula/weak.cpp
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
