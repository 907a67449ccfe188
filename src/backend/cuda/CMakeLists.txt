# What the NCCL library needs too.
add_library(lamina_cuda_runtime OBJECT borrowed_context.cpp runtime.cpp)
target_include_directories(lamina_cuda_runtime PUBLIC
                           $<TARGET_PROPERTY:lamina_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(lamina_cuda_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(lamina_cuda_runtime PUBLIC LAMINA_VERSION="${PROJECT_VERSION}")

add_library(lamina_cuda_host OBJECT blas.cpp cuda_executor.cpp measure.cpp routine.cpp steps.cpp
            resident/effort.cpp resident/floorplan.cpp resident/routine.cpp resident/timetable.cpp)
target_link_libraries(lamina_cuda_host PRIVATE lamina_cuda_runtime
                      INTERFACE $<TARGET_OBJECTS:lamina_cuda_runtime>)

add_library(lamina_cuda MODULE)
target_link_libraries(lamina_cuda PRIVATE lamina_cuda_host lamina_kernels CUDA::cudart CUDA::cublas
                      CUDA::cublasLt CUDA::curand lamina_runtime)
target_link_options(lamina_cuda PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The library opens this one at run time.
add_dependencies(lamina lamina_cuda)
