add_executable(lamina_c_tests)
lamina_sources(lamina_c_tests . boundary_test predicting_test training_test)
target_sources(lamina_c_tests PRIVATE first_release.c)
set_target_properties(lamina_c_tests PROPERTIES C_STANDARD 99)
target_link_libraries(lamina_c_tests PRIVATE lamina lamina_test_support)
add_dependencies(lamina_c_tests lamina_cli)

lamina_test(cpu.c lamina_c_tests -${gpu_tests})
lamina_test(gpu.c lamina_c_tests ${gpu_tests} ${LAMINA_GPU_TEST_LAUNCHER})
