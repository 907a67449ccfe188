# Finds nvcc and a host compiler for it, and settles LAMINA_CUDA=AUTO.

if(LAMINA_CUDA AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  # scripts/setup installs a toolkit only where no other works, so that one comes first.
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ${PROJECT_SOURCE_DIR}/.deps/cuda/bin
               PATHS /usr/local/cuda/bin)
endif()

if(LAMINA_CUDA AND NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  # nvcc refuses GCC 16, so the kernels' launchers are compiled by an older one.
  find_program(LAMINA_OLDER_GCC NAMES g++-14 g++-13 g++-12 g++-15)
  if(LAMINA_OLDER_GCC)
    set(CMAKE_CUDA_HOST_COMPILER ${LAMINA_OLDER_GCC})
  endif()
endif()

if(LAMINA_CUDA STREQUAL AUTO)
  block(PROPAGATE LAMINA_CUDA)
    set(nvcc ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc)
    set(host ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX} ${CMAKE_CXX_COMPILER})
    list(FILTER nvcc EXCLUDE REGEX NOTFOUND$)
    list(GET nvcc 0 nvcc)
    list(GET host 0 host)
    execute_process(COMMAND ${nvcc} -ccbin ${host} -std=c++20 -arch=sm_80 -x cu --ptx -o /dev/null
                            ${PROJECT_SOURCE_DIR}/scripts/cuda_probe.cu
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(status EQUAL 0)
      set(LAMINA_CUDA ON)
      message(NOTICE "lamina: building for GPUs too, with ${nvcc}")
    else()
      set(LAMINA_CUDA OFF)
      message(NOTICE "lamina: building for the CPU alone, as no CUDA toolkit works here. "
                     "${nvcc}: ${status}\n${complaint}")
    endif()
  endblock()
endif()
