# Stages the importable package in <build>/python/towline.
if(WIN32)
  # A cross-build cannot ask Windows's Python for its files. python3.dll has the stable ABI.
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  set(TOWLINE_WINDOWS_PYTHON "" CACHE PATH "The folder of a Python for Windows")
  add_library(Python::Module INTERFACE IMPORTED)
  target_include_directories(Python::Module INTERFACE ${TOWLINE_WINDOWS_PYTHON}/include)
  target_link_libraries(Python::Module INTERFACE ${TOWLINE_WINDOWS_PYTHON}/python3.dll -static)
  set(suffix .pyd)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  set(suffix .abi3.so)
endif()
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_programs)
find_program(SWIG_EXECUTABLE swig HINTS ${python_programs} REQUIRED)
find_package(SWIG 4.5 REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/towline)
set(swig_shared ${PROJECT_SOURCE_DIR}/bindings/swig)
set(api_include ${PROJECT_SOURCE_DIR}/capi/include)

# Not -builtin, which leaves the stable ABI.
add_custom_command(
  OUTPUT native_wrap.cpp
  COMMAND ${SWIG_EXECUTABLE} -c++ -python -noproxy -Werror -I${swig_shared}
          -I${api_include} -o native_wrap.cpp ${CMAKE_CURRENT_SOURCE_DIR}/native.i
  DEPENDS native.i ${swig_shared}/towline.i ${api_include}/towline.h
  VERBATIM)

add_library(towline_python MODULE
  ${CMAKE_CURRENT_BINARY_DIR}/native_wrap.cpp
  glue/arrays.cpp glue/calls.cpp glue/dlpack.cpp glue/fills.cpp glue/gate.cpp glue/handles.cpp
  glue/lists.cpp glue/products.cpp)
target_compile_definitions(towline_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(towline_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR})
target_link_libraries(towline_python PRIVATE towline towline_check Python::Module)
set_target_properties(towline_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX ${suffix} LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS towline/*.py towline/*.pyi towline/py.typed)
foreach(source IN LISTS sources)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR}/towline ${source})
  add_custom_command(
    OUTPUT ${package}/${name}
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${name}
    DEPENDS ${source}
    VERBATIM)
  list(APPEND staged ${package}/${name})
endforeach()
add_custom_target(towline_python_sources DEPENDS ${staged})
add_dependencies(towline_python towline_python_sources)

# The wheel installs into the package's folder, which is then a prefix like any other.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(towline_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS towline_python DESTINATION . ${in_wheel})
install(DIRECTORY towline/ DESTINATION . ${in_wheel}
  FILES_MATCHING PATTERN *.py PATTERN *.pyi PATTERN py.typed PATTERN __pycache__ EXCLUDE)
if(NOT WIN32)
  # A wheel holds no symbolic links, but the linker follows this too.
  file(CONFIGURE OUTPUT libtowline.so CONTENT "INPUT(libtowline.so.0)\n")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libtowline.so DESTINATION lib ${in_wheel})
endif()
if(cuda_problem)
  # pip shows nothing of a build that succeeds, so importing the package repeats the warning.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/without_cuda.txt "${cuda_warning}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/without_cuda.txt DESTINATION . ${in_wheel})
endif()
