find_path(LAMINA_NCCL_INCLUDE nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../include)
find_library(LAMINA_NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../lib)
if(NOT (LAMINA_NCCL AND LAMINA_NCCL_INCLUDE AND LAMINA_NCCL_LIBRARY))
  return()
endif()

add_library(lamina_nccl MODULE nccl.cpp)
target_include_directories(lamina_nccl SYSTEM PRIVATE ${LAMINA_NCCL_INCLUDE})
target_link_libraries(lamina_nccl PRIVATE lamina_cuda_runtime ${LAMINA_NCCL_LIBRARY} CUDA::cudart
                      lamina_runtime)
target_link_options(lamina_nccl PRIVATE $<TARGET_PROPERTY:lamina_cuda,LINK_OPTIONS>)
# The library opens this one at run time.
add_dependencies(lamina lamina_nccl)
