add_library(towline_lapack SHARED
  accel.cpp attempt.cpp copy.cpp drivers.cpp early_start.cpp entries.cpp ledger.cpp
  program.cpp rebinding.cpp routing.cpp settings.cpp)
add_library(Towline::lapack ALIAS towline_lapack)
find_package(Threads REQUIRED)
target_link_libraries(towline_lapack PRIVATE towline Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(towline_lapack
  PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete"
  # Otherwise the linker drops whichever of this library and the program's own goes uncalled.
  INTERFACE "LINKER:--no-as-needed")
if(NOT TOWLINE_SANITIZE)
  target_link_options(towline_lapack PRIVATE "LINKER:-z,defs")
endif()
set_target_properties(towline_lapack PROPERTIES
  SOVERSION 0 EXPORT_NAME lapack LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
