# What every lamina target is compiled with.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "lamina needs GCC 16 or newer, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name another in CXX, in a new build folder.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

# A parent project that names no kind of build would otherwise get unoptimised kernels.
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Programs and libraries lie side by side and find each other there, so a build can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_BUILD_RPATH $ORIGIN)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# Some linkers default to the older kind of run path, which LD_LIBRARY_PATH cannot override.
add_link_options(LINKER:--enable-new-dtags)

find_program(LAMINA_CCACHE ccache)
if(LAMINA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${LAMINA_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${LAMINA_CCACHE})
endif()

set(CMAKE_COMPILE_WARNING_AS_ERROR ${LAMINA_WERROR})
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>")

option(LAMINA_UNITY "Compile each folder's sources as one, which halves a clean build" ON)

# Adds FOLDER/NAME.cpp to a target for each name.
function(lamina_sources target folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.cpp" OUTPUT_VARIABLE sources)
  string(MAKE_C_IDENTIFIER ${folder} group)
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LAMINA_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# For targets that leave all heavy work to the library.
function(lamina_compile_quickly target)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
endfunction()
