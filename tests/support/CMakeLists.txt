find_package(Catch2 2.13 REQUIRED)
find_package(Threads REQUIRED)

add_library(catch_main STATIC catch_main.cpp)
target_include_directories(catch_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(catch_main PUBLIC Catch2::Catch2 Threads::Threads)
# Optimising the framework would take most of a minute and gain nothing.
target_compile_options(catch_main PRIVATE -O0 -fno-sanitize=all)

# What a caller of the C ABI needs. It uses no test framework, so that plain programs can link it.
# Each program adds the entry points, from the shared library or from their objects.
add_library(test_support STATIC arrays.cpp driver.cpp host.cpp)
target_include_directories(test_support PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
target_link_libraries(test_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
