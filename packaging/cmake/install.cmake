# The installed tree, which holds no absolute path. The component "library" is the part that the
# wheel holds too.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(staged ${PROJECT_BINARY_DIR}/install)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Towline)

function(towline_relative result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH path ${from} ${to})
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# ---- The library and its program ----

install(TARGETS towline EXPORT Towline
  LIBRARY COMPONENT library NAMELINK_COMPONENT native
  RUNTIME COMPONENT library
  ARCHIVE COMPONENT library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(WIN32)
  install(PROGRAMS ${towline_blas} TYPE BIN COMPONENT library)
  include(${CMAKE_CURRENT_LIST_DIR}/import_library.cmake)
else()
  install(PROGRAMS ${towline_blas} TYPE LIB COMPONENT library)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/capi/include/ TYPE INCLUDE COMPONENT library)

towline_relative(bin_to_lib ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
set_target_properties(towline-info PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS towline-info COMPONENT native)

# ---- The drop-in for LAPACK ----

if(TARGET towline_lapack)
  set_target_properties(towline_lapack PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS towline_lapack EXPORT Towline
    LIBRARY COMPONENT library NAMELINK_COMPONENT native)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/towline-lapack.pc.in ${staged}/towline-lapack.pc @ONLY)
  install(FILES ${staged}/towline-lapack.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT native)
endif()

# ---- The Fortran module, as one file ----

function(towline_read_fortran name result)
  set(path ${PROJECT_SOURCE_DIR}/bindings/fortran/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  while(text MATCHES "\n *include \"([^\"]+)\"")
    set(line "${CMAKE_MATCH_0}")
    towline_read_fortran(${CMAKE_MATCH_1} included)
    string(REPLACE "${line}" "\n${included}" text "${text}")
  endwhile()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

towline_read_fortran(towline.f90 module_text)
file(CONFIGURE OUTPUT ${staged}/towline.f90 CONTENT "@module_text@" @ONLY)
install(FILES ${staged}/towline.f90 TYPE INCLUDE COMPONENT library)

# ---- find_package and pkg-config ----

install(EXPORT Towline NAMESPACE Towline:: FILE TowlineTargets.cmake DESTINATION ${cmake_folder}
  COMPONENT library)
towline_relative(cmake_to_include ${cmake_folder} ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/TowlineConfig.cmake.in ${staged}/TowlineConfig.cmake @ONLY)
write_basic_package_version_file(${staged}/TowlineConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${staged}/TowlineConfig.cmake ${staged}/TowlineConfigVersion.cmake
  DESTINATION ${cmake_folder} COMPONENT library)

towline_relative(pc_to_include ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/towline.pc.in ${staged}/towline.pc @ONLY)
install(FILES ${staged}/towline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

# ---- The notices of what is bundled ----

# Copies the first file that matches one of the patterns.
function(towline_notice name)
  file(GLOB found ${ARGN})
  if(found)
    list(GET found 0 first)
    configure_file(${first} ${PROJECT_BINARY_DIR}/notices/${name} COPYONLY NO_SOURCE_PERMISSIONS)
  else()
    message(WARNING "${name} was not found (looked for ${ARGN}); add it to any package of this "
      "build that you pass on.")
  endif()
endfunction()

file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/notices)
towline_notice(NOTICES.md ${PROJECT_SOURCE_DIR}/packaging/NOTICES.md)
cmake_path(SET site NORMALIZE ${TOWLINE_OPENBLAS}/../../..)
towline_notice(OpenBLAS.txt ${site}scipy_openblas32-*.dist-info/licenses/LICENSE.txt)
if(TOWLINE_CUDA)
  set(records ${towline_toolkit}../.. ${towline_toolkit}dist-info)
  foreach(part cuda_runtime cuda_cccl nvtx)
    list(TRANSFORM records APPEND /nvidia_${part}-*.dist-info/licenses/* OUTPUT_VARIABLE in_wheels)
    list(TRANSFORM records APPEND /nvidia_${part}-*.dist-info/L* OUTPUT_VARIABLE in_old_wheels)
    towline_notice(NVIDIA-${part}.txt ${in_wheels} ${in_old_wheels} ${towline_toolkit}EULA.txt)
  endforeach()
endif()
if(MINGW)
  towline_notice(MinGW-w64.txt /usr/share/doc/mingw-w64-common/copyright)
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/notices/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/towline
  COMPONENT library)

# ---- The tarball or zip: cmake --build DIR --target package ----

if(PROJECT_IS_TOP_LEVEL)
  string(TOLOWER towline-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}
    CPACK_PACKAGE_FILE_NAME)
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  else()
    set(CPACK_GENERATOR TGZ)
  endif()
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
