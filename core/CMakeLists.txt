if(WIN32)
  set(system windows)
else()
  set(system posix)
endif()

# Every file of these folders is built. Those of ops hold entry points, and capi builds them.
set(folders base platform platform/${system} formula small backend/cpu runtime transfer linalg
  compressed frame)
list(TRANSFORM folders APPEND /*.cpp)
file(GLOB sources CONFIGURE_DEPENDS ${folders})
add_library(towline_core STATIC ${sources})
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
  include(${PROJECT_SOURCE_DIR}/packaging/cmake/windows_math.cmake)
endif()
find_package(Threads REQUIRED)
target_link_libraries(towline_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

set_source_files_properties(backend/cpu/stacks.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# As in NumPy, each operation rounds once. Nothing traps inside a call, so choices need no branches.
set_source_files_properties(formula/weak.cpp backend/cpu/step_loops.cpp backend/cpu/vector_math.cpp
  backend/cpu/scalar_loops.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-fno-trapping-math")

if(TOWLINE_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS backend/cuda/*.cpp)
  list(FILTER sources EXCLUDE REGEX /absent.cpp$)
  target_sources(towline_core PRIVATE ${sources})
  target_link_libraries(towline_core PRIVATE towline_kernels)
  foreach(name math special)
    file(READ formula/${name}.hpp text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS formula/${name}.hpp)
    file(CONFIGURE OUTPUT ${name}_text.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)
  endforeach()
  set_source_files_properties(backend/cuda/generate.cpp
    PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
else()
  target_sources(towline_core PRIVATE backend/cuda/absent.cpp)
endif()

# The tests' builds are made afresh in every run of CI, and nearly half of that is these headers.
if(TOWLINE_TESTS AND NOT WIN32)
  set(headers <chrono> <complex> <list> <map> <numeric> <ranges> <thread>
    ${CMAKE_CURRENT_SOURCE_DIR}/runtime/job.hpp)
  target_precompile_headers(towline_core PRIVATE ${headers})
  set_source_files_properties(
    backend/cpu/stacks.cpp backend/cpu/step_loops.cpp backend/cpu/vector_math.cpp formula/weak.cpp
    backend/cpu/scalar_loops.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
