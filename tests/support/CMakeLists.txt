if(MINGW)
  # Catch2's own package would bring all of the build machine's headers along.
  find_path(CATCH2_FOLDER catch.hpp PATHS /usr/include/catch2 REQUIRED)
  configure_file(${CATCH2_FOLDER}/catch.hpp include/catch2/catch.hpp COPYONLY)
  add_library(Catch2::Catch2 INTERFACE IMPORTED GLOBAL)
  target_include_directories(Catch2::Catch2 INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
  target_compile_options(Catch2::Catch2 INTERFACE -Wa,-mbig-obj)
else()
  find_package(Catch2 2.13 REQUIRED)
endif()
find_package(Threads REQUIRED)

add_library(catch_main STATIC catch_main.cpp)
target_include_directories(catch_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(catch_main PUBLIC Catch2::Catch2 Threads::Threads)
# Optimising the framework would take most of a minute and gain nothing.
target_compile_options(catch_main PRIVATE -O0 -fno-sanitize=all)

# What a caller of the C ABI needs. It uses no test framework, so that plain programs can link it.
# Each program adds the entry points, from the shared library or from their objects.
add_library(test_support STATIC arrays.cpp products.cpp driver.cpp host.cpp
  $<IF:$<BOOL:${WIN32}>,host_windows.cpp,host_posix.cpp>)
target_include_directories(test_support PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
target_link_libraries(test_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
