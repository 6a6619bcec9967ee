# The entry points, apart from the shared library so that the core's tests can link them too.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp ${PROJECT_SOURCE_DIR}/core/ops/*.cpp)
add_library(towline_capi OBJECT ${sources})
target_compile_definitions(towline_capi PRIVATE TOWLINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(towline_capi PUBLIC towline_core)
if(TOWLINE_TESTS AND NOT WIN32)
  target_precompile_headers(towline_capi PRIVATE src/boundary.hpp)
endif()

add_library(towline SHARED)
add_library(Towline::towline ALIAS towline)
target_include_directories(towline PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(towline PRIVATE towline_capi)
if(WIN32)
  set_target_properties(towline PROPERTIES PREFIX "")
  if(MINGW)
    # Callers then need none of MinGW's run-time DLLs.
    target_link_options(towline PRIVATE -static)
  endif()
else()
  # nodelete: worker threads and CUDA's exit handlers must never outlive their code.
  target_link_options(towline PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/towline.map" "LINKER:-z,nodelete")
  if(NOT TOWLINE_SANITIZE)
    target_link_options(towline PRIVATE "LINKER:-z,defs")
  endif()
  set_target_properties(towline PROPERTIES
    SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/towline.map)
endif()

add_subdirectory(info)
