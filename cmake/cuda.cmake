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

if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  # nvcc refuses GCC 16, so the kernels' launchers are compiled by an older one.
  find_program(LAMINA_OLDER_GCC NAMES g++-14 g++-13 g++-12 g++-15)
  if(LAMINA_OLDER_GCC)
    set(CMAKE_CUDA_HOST_COMPILER ${LAMINA_OLDER_GCC})
  endif()
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

# The newest that nvcc has. It holds for every header that a kernel includes.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
