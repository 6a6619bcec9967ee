# The kernels of a cross-build, for kernels/CMakeLists.txt. Linux's nvcc makes each file's image and
# its host's half, which for_windows.py rewrites for MinGW.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(rewriter ${CMAKE_CURRENT_LIST_DIR}/for_windows.py)

# As CMake reads CUDA_ARCHITECTURES.
set(for_every_gpu "")
foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(NOT architecture MATCHES "^([0-9]+)(-real|-virtual)?$")
    message(FATAL_ERROR "A build for Windows takes GPUs by number, not as ${architecture}.")
  endif()
  set(target -gencode=arch=compute_${CMAKE_MATCH_1})
  if(NOT CMAKE_MATCH_2 STREQUAL -virtual)
    list(APPEND for_every_gpu ${target},code=sm_${CMAKE_MATCH_1})
  endif()
  if(NOT CMAKE_MATCH_2 STREQUAL -real)
    list(APPEND for_every_gpu ${target},code=compute_${CMAKE_MATCH_1})
  endif()
endforeach()

list(TRANSFORM includes PREPEND -I)
set(declarations "")
set(calls "")
foreach(source IN LISTS portable hopper)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  set(half ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(targets ${for_every_gpu})
  if(source IN_LIST hopper)
    set(targets ${for_hopper})
  elseif(source IN_LIST small AND NOT for_small STREQUAL CMAKE_CUDA_ARCHITECTURES)
    list(FILTER targets EXCLUDE REGEX sm_75)
  endif()
  add_custom_command(OUTPUT ${half}.ii DEPENDS ${source} DEPFILE ${half}.d
    COMMAND ${CMAKE_CUDA_COMPILER} --cuda -std=c++20 -DNDEBUG ${targets} ${options} ${includes}
      -MD -MF ${half}.d ${source} -o ${half}.ii
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_command(OUTPUT ${half}.cpp DEPENDS ${half}.ii ${rewriter}
    COMMAND Python::Interpreter ${rewriter} ${PROJECT_SOURCE_DIR} ${name} ${half}.ii ${half}.cpp
    VERBATIM)
  target_sources(towline_kernels PRIVATE ${half}.cpp)
  # A template's member may still be initialised by a function that only the device has.
  set_source_files_properties(${half}.cpp PROPERTIES COMPILE_OPTIONS "-w;-O1;-fpermissive")
  string(APPEND declarations "void towline_list_${name}();\n")
  string(APPEND calls "  towline_list_${name}();\n")
endforeach()

file(CONFIGURE OUTPUT list_images.cpp CONTENT [[
@declarations@
namespace towline::kernels {
void list_images() {
@calls@}
}
]] @ONLY)
target_sources(towline_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/list_images.cpp)
