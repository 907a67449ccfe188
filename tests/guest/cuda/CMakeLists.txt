# Tests that call the CUDA runtime themselves, as a host program does.

add_library(lamina_mock_driver SHARED mock_driver.cpp)
set_target_properties(lamina_mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(lamina_mock_driver PRIVATE CUDA::cudart)
target_link_options(lamina_mock_driver PRIVATE LINKER:--no-as-needed)

list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
add_executable(lamina_cuda_guest_tests)
lamina_sources(lamina_cuda_guest_tests . build_test spies stream_test traps_test)
set_target_properties(lamina_cuda_guest_tests PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(lamina_cuda_guest_tests PRIVATE
                           LAMINA_MOCK_DRIVER="$<TARGET_FILE:lamina_mock_driver>"
                           LAMINA_BACKEND="$<TARGET_FILE:lamina_cuda>"
                           "LAMINA_ARCHITECTURES=\"${architectures}\"")
target_link_libraries(lamina_cuda_guest_tests PRIVATE lamina lamina_test_support CUDA::cudart)
add_dependencies(lamina_cuda_guest_tests lamina_mock_driver example_own_kernels)
lamina_test(cpu.guest.build lamina_cuda_guest_tests -${gpu_tests})
lamina_test(gpu.guest.runtime lamina_cuda_guest_tests ${gpu_tests} ${LAMINA_GPU_TEST_LAUNCHER})
# Some of them demand silence, which the simulator's own notes would break.
set_property(TEST gpu.guest.runtime PROPERTY ENVIRONMENT GPUSIM_DEVICES=2 GPUSIM_QUIET=1)
