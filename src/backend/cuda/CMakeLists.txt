add_library(lamina_cuda_host OBJECT blas.cpp cuda_executor.cpp measure.cpp routine.cpp runtime.cpp steps.cpp
            resident/effort.cpp resident/floorplan.cpp resident/routine.cpp resident/timetable.cpp)
target_sources(lamina_cuda_host PRIVATE borrowed_context.cpp)
target_include_directories(lamina_cuda_host PRIVATE
                           $<TARGET_PROPERTY:lamina_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(lamina_cuda_host SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(lamina_cuda_host PRIVATE LAMINA_VERSION="${PROJECT_VERSION}")

add_library(lamina_cuda MODULE)
target_link_libraries(lamina_cuda PRIVATE lamina_cuda_host lamina_kernels CUDA::cudart CUDA::cublas
                      CUDA::cublasLt CUDA::curand lamina_runtime)
target_link_options(lamina_cuda PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The library opens this one at run time.
add_dependencies(lamina lamina_cuda)
