# The entry points, apart from the shared library so that the core's tests can link them too.
add_library(towline_capi OBJECT
  src/arguments.cpp src/basics.cpp src/devices.cpp src/guard.cpp src/memory.cpp src/solving.cpp)
target_compile_definitions(towline_capi PRIVATE TOWLINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(towline_capi PUBLIC towline_core)

add_library(towline SHARED)
target_include_directories(towline PUBLIC include)
target_link_libraries(towline PRIVATE towline_capi)
# nodelete: worker threads and CUDA's exit handlers must never outlive their code.
target_link_options(towline PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/towline.map" "LINKER:-z,nodelete")
if(NOT TOWLINE_SANITIZE)
  target_link_options(towline PRIVATE "LINKER:-z,defs")
endif()
set_target_properties(towline PROPERTIES
  SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/towline.map)
