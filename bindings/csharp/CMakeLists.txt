# Builds Towline.dll and its glue in <build>/csharp. The target `nuget` makes the package.
find_program(DOTNET dotnet REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_programs)
find_program(SWIG_EXECUTABLE swig HINTS ${python_programs} REQUIRED)

set(here ${CMAKE_CURRENT_BINARY_DIR})
set(swig_shared ${PROJECT_SOURCE_DIR}/bindings/swig)
set(api_include ${PROJECT_SOURCE_DIR}/capi/include)

# Builds a project with no network and no lingering server, writing nothing beside its sources.
function(towline_dotnet result verb project name)
  set(work ${PROJECT_BINARY_DIR}/bindings/csharp/${name})
  set(${result}
    ${CMAKE_COMMAND} -E env DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
    ${DOTNET} ${verb} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${project} --configuration Release
    --disable-build-servers --verbosity quiet --artifacts-path ${work}
    --source ${CMAKE_CURRENT_FUNCTION_LIST_DIR} -p:TowlineBuild=${PROJECT_BINARY_DIR}
    -p:Version=${PROJECT_VERSION} -p:TreatWarningsAsErrors=$<IF:$<BOOL:${TOWLINE_TESTS}>,true,false>
    -p:RunAnalyzers=$<IF:$<BOOL:${TOWLINE_TESTS}>,true,false>
    PARENT_SCOPE)
endfunction()

# Builds <build>/csharp/NAME.dll from the sources that the pattern matches.
function(add_csharp_program name pattern)
  set(pattern ${CMAKE_CURRENT_SOURCE_DIR}/${pattern})
  set(program ${PROJECT_BINARY_DIR}/csharp/${name}.dll)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  towline_dotnet(build build Program.csproj ${name})
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${build} -p:AssemblyName=${name} -p:Sources=${pattern}
            --output ${PROJECT_BINARY_DIR}/csharp
    COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${program}
    DEPENDS ${sources} towline_dll ${PROJECT_BINARY_DIR}/csharp/Towline.dll
    COMMENT "Building C# program ${name}"
    VERBATIM)
  add_custom_target(csharp_${name} ALL DEPENDS ${program})
endfunction()

add_custom_command(
  OUTPUT native_wrap.c Native.cs
  COMMAND ${SWIG_EXECUTABLE} -csharp -Werror -namespace Towline -dllimport towline_csharp
          -DSWIG_CSHARP_NO_EXCEPTION_HELPER -DSWIG_CSHARP_NO_STRING_HELPER -I${swig_shared}
          -I${api_include} -outfile Native.cs -o native_wrap.c ${CMAKE_CURRENT_SOURCE_DIR}/native.i
  DEPENDS native.i ${swig_shared}/towline.i ${api_include}/towline.h
  VERBATIM)

add_library(towline_csharp MODULE ${here}/native_wrap.c)
if(WIN32)
  # To Windows, Towline.dll and towline.dll are one name. So there the glue holds the library itself.
  target_link_libraries(towline_csharp PRIVATE towline_capi -static)
  set_target_properties(towline_csharp PROPERTIES PREFIX "")
  set(natives ${here}/windows)
  set(libraries ${towline_blas})
else()
  target_link_libraries(towline_csharp PRIVATE towline)
  set(natives ${here}/native)
  set(libraries $<TARGET_FILE:towline> ${towline_blas})
endif()
set_target_properties(towline_csharp PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/csharp C_VISIBILITY_PRESET hidden
  INSTALL_RPATH $ORIGIN)

file(GLOB sources CONFIGURE_DEPENDS Towline/*)
towline_dotnet(build build Towline/Towline.csproj Towline)
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/csharp/Towline.dll
  COMMAND ${build} --output ${PROJECT_BINARY_DIR}/csharp
  COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${PROJECT_BINARY_DIR}/csharp/Towline.dll
  DEPENDS ${sources} Directory.Build.props ${here}/Native.cs
  COMMENT "Building C# library Towline"
  VERBATIM)
add_custom_target(towline_dll ALL DEPENDS ${PROJECT_BINARY_DIR}/csharp/Towline.dll)
add_dependencies(towline_dll towline_csharp)

set(in_package DESTINATION . COMPONENT nuget EXCLUDE_FROM_ALL)
install(TARGETS towline_csharp ${in_package})
install(PROGRAMS ${libraries} ${in_package})
towline_dotnet(pack pack Towline/Towline.csproj Towline)
add_custom_target(nuget
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component nuget --prefix ${natives}
          $<$<BOOL:${WIN32}>:--strip>
  COMMAND ${pack} --output ${PROJECT_BINARY_DIR}/nuget
  DEPENDS towline_dll
  COMMAND_EXPAND_LISTS VERBATIM)
