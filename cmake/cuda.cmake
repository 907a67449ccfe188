# Turns CUDA on, without asking any card what it is.

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code and PTX for both, so that newer cards run too.
  set(CMAKE_CUDA_ARCHITECTURES 80 90)
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  message(FATAL_ERROR "nvcc was not found. scripts/setup installs the CUDA toolkit; "
                      "-DLAMINA_CUDA=OFF builds for the CPU alone.")
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

# The newest that nvcc has. It holds for every header that a kernel includes.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
