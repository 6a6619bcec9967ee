# Finds a compiler of CUDA 12.9 or 13, and decides TOWLINE_CUDA if no one has. Where that means going
# without, cuda_problem says why and cuda_warning is the whole message.
if(NOT DEFINED TOWLINE_CUDA AND NOT "$ENV{TOWLINE_CUDA}" STREQUAL "")
  set(TOWLINE_CUDA $ENV{TOWLINE_CUDA})
endif()
if(DEFINED TOWLINE_CUDA AND NOT TOWLINE_CUDA)
  return()
endif()

# The compiler that was asked for, else that of NVIDIA's wheels under pip, else a toolkit's.
function(towline_find_nvcc result)
  if(CMAKE_CUDA_COMPILER)
    set(nvcc ${CMAKE_CUDA_COMPILER})
  elseif(NOT "$ENV{CUDACXX}" STREQUAL "")
    set(nvcc $ENV{CUDACXX})
  else()
    if(SKBUILD)
      execute_process(
        COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path, sep=';', end='')"
        OUTPUT_VARIABLE wheels)
      list(TRANSFORM wheels APPEND /nvidia/cu13)
    endif()
    find_program(nvcc nvcc NO_CACHE NO_DEFAULT_PATH PATH_SUFFIXES bin
      PATHS ${wheels} ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ENV PATH /usr/local/cuda)
  endif()
  find_program(path ${nvcc} NO_CACHE)
  if(path)
    file(REAL_PATH ${path} path)
  endif()
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# Gives what keeps nvcc from building Towline, or nothing.
function(towline_try_nvcc nvcc result)
  set(probe ${PROJECT_BINARY_DIR}/CMakeFiles/probe.cu)
  file(WRITE ${probe} [[
    #if __CUDACC_VER_MAJOR__ != 13 && (__CUDACC_VER_MAJOR__ != 12 || __CUDACC_VER_MINOR__ != 9)
    #error this is not CUDA 12.9 or 13
    #endif
    #include <cublas_v2.h>
    #include <cusolverDn.h>
    #include <nvtx3/nvToolsExt.h>
  ]])
  if(CMAKE_CUDA_HOST_COMPILER OR DEFINED ENV{CUDAHOSTCXX})
    set(host ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX})
    list(POP_BACK host compiler)
    set(host -ccbin ${compiler})
  endif()
  execute_process(COMMAND ${nvcc} ${host} -std=c++20 -c ${probe} -o ${probe}.o
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    string(REGEX MATCH "[^\n]*(error|fatal)[^\n]*" line "${output}")
    set(${result} "${nvcc} failed with status ${status}: ${line}" PARENT_SCOPE)
  endif()
endfunction()

towline_find_nvcc(towline_nvcc)
set(cuda_problem "")
if(CMAKE_HOST_WIN32)
  set(cuda_problem "the CUDA back end for Windows is cross-built on Linux")
elseif(NOT towline_nvcc)
  set(cuda_problem "no nvcc was found")
elseif(NOT towline_nvcc STREQUAL TOWLINE_WORKING_NVCC)
  towline_try_nvcc(${towline_nvcc} cuda_problem)
endif()

if(cuda_problem)
  set(cure "Install a toolkit of CUDA 12.9 or 13, set CUDACXX to its nvcc and build again")
  if(TOWLINE_CUDA)
    message(FATAL_ERROR "Towline cannot be built with CUDA: ${cuda_problem}. ${cure}.")
  endif()
  set(TOWLINE_CUDA OFF)
  string(CONCAT cuda_warning "THIS TOWLINE CANNOT USE A GPU. It is built without CUDA, because "
    "${cuda_problem}. ${cure}, or build with TOWLINE_CUDA=OFF if the CPU is all that you want.")
  message(WARNING "${cuda_warning}")
  return()
endif()

if(NOT DEFINED TOWLINE_CUDA)
  set(TOWLINE_CUDA ON)
endif()
set(TOWLINE_WORKING_NVCC ${towline_nvcc} CACHE INTERNAL "")
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${towline_nvcc})
endif()

execute_process(COMMAND ${towline_nvcc} --dryrun -E -x cu /dev/null ERROR_VARIABLE steps)
string(REGEX MATCH "__CUDACC_VER_MAJOR__=([0-9]+)" ignored "${steps}")
set(towline_cuda_release ${CMAKE_MATCH_1})
# Machine code runs on every later GPU of its major version; PTX serves those yet to come.
if(DEFINED ENV{CUDAARCHS})
  set(towline_architectures $ENV{CUDAARCHS})
elseif(towline_cuda_release EQUAL 12)
  set(towline_architectures 70-real 75-real 80-real 90-real 100-real 120)
else()
  set(towline_architectures 75-real 80-real 90-real 100-real 110-real 120)
endif()

# The nvcc on the path may be a script that starts the toolkit's.
string(REGEX MATCH " _HERE_=([^\n]+)" ignored "${steps}")
cmake_path(SET towline_toolkit NORMALIZE ${CMAKE_MATCH_1}/..)
if(WIN32)
  string(REGEX MATCH " INCLUDES=\"-I([^\"]+)" ignored "${steps}")
  file(REAL_PATH ${CMAKE_MATCH_1} headers)
  set(CUDAToolkit_INCLUDE_DIRS ${headers} ${headers}/cccl)
  return()
endif()

# NVIDIA's wheels lack the lib64 folder and the unversioned names that nvcc and CMake look for.
if(NOT EXISTS ${towline_toolkit}lib64 AND EXISTS ${towline_toolkit}lib/libcudart.so.13)
  set(ENV{LIBRARY_PATH} "${towline_toolkit}lib:$ENV{LIBRARY_PATH}")
  set(CUDA_CUDART ${towline_toolkit}lib/libcudart.so.13 CACHE FILEPATH "")
  link_directories(${towline_toolkit}lib)
endif()
