cmake_minimum_required(VERSION 4.4)
project(lamina VERSION 0.1.0 DESCRIPTION "Trains multilayer perceptrons on GPUs and CPUs"
        LANGUAGES CXX)

option(LAMINA_CUDA "Build the CUDA backend; OFF gives a CPU-only library" ON)
option(LAMINA_CLI "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(LAMINA_WERROR "Treat compiler warnings as errors" OFF)
option(LAMINA_FUZZ "Link the fuzz targets, as scripts/fuzz does" OFF)
set(LAMINA_GPU_TEST_LAUNCHER "" CACHE STRING
    "A command that the GPU tests run under, such as a simulator or compute-sanitizer")

if(LAMINA_TESTS)
  set(LAMINA_CLI ON) # They run it.
endif()

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/runtime.cmake)

add_subdirectory(src)
if(LAMINA_CUDA)
  include(cmake/cuda.cmake)
  add_subdirectory(kernels)
  add_subdirectory(src/backend/cuda)
endif()
include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/packages.cmake)
endif()
if(LAMINA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(LAMINA_BENCHMARKS)
  add_subdirectory(bench)
endif()
