add_executable(loading loading.c)
target_include_directories(loading PRIVATE ${PROJECT_SOURCE_DIR}/capi/include)
target_link_options(loading PRIVATE -municode)
