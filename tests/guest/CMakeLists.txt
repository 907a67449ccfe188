# Tests of lamina inside someone else's program.

add_executable(lamina_guest_tests)
lamina_sources(lamina_guest_tests . host_memory_test loops_test process_test)
target_link_libraries(lamina_guest_tests PRIVATE lamina lamina_test_support)
lamina_test(cpu.guest lamina_guest_tests -${gpu_tests})
lamina_test(gpu.guest lamina_guest_tests ${gpu_tests} ${LAMINA_GPU_TEST_LAUNCHER})

if(LAMINA_CUDA)
  add_subdirectory(cuda)
  lamina_test(emulated.guest lamina_guest_tests ${gpu_tests})
  set_property(TEST emulated.guest PROPERTY SKIP_RETURN_CODE)
  set_property(TEST emulated.guest PROPERTY ENVIRONMENT_MODIFICATION
               LD_LIBRARY_PATH=path_list_prepend:${emulated_folder})
endif()
