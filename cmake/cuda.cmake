# Turns CUDA on, without asking any card what it is.

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code and PTX for both, so that newer cards run too.
  set(CMAKE_CUDA_ARCHITECTURES 80 90)
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  # scripts/setup installs a toolkit only where no other works, so that one comes first.
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ${PROJECT_SOURCE_DIR}/.deps/cuda/bin
               PATHS /usr/local/cuda/bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "nvcc was not found. scripts/setup installs the CUDA toolkit; "
                        "-DLAMINA_CUDA=OFF builds for the CPU alone.")
  endif()
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.26 AND NOT TARGET CUDA::nvToolsExt)
  # CMake 3.25.1 fails without this library, which lamina does not use and newer toolkits lack.
  add_library(CUDA::nvToolsExt INTERFACE IMPORTED)
endif()
find_package(CUDAToolkit 12 REQUIRED)

# CMake 3.25.1 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
