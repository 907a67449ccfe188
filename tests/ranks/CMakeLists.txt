# Tests of several processes that work together.

add_executable(lamina_rank_tests)
lamina_sources(lamina_rank_tests . c_test failure_test main sweep_test training_test)
target_include_directories(lamina_rank_tests PRIVATE ..)
target_compile_options(lamina_rank_tests PRIVATE -O0)
target_link_libraries(lamina_rank_tests PRIVATE lamina GTest::gmock GTest::gtest)

foreach(ranks 2 3)
  set(program $<TARGET_FILE:lamina_rank_tests> ${ranks} --gtest_brief=1)
  add_test(NAME cpu.ranks.${ranks} COMMAND ${program} --gtest_filter=-${gpu_tests})
  set_tests_properties(cpu.ranks.${ranks} PROPERTIES TIMEOUT 300)
  if(TARGET lamina_nccl)
    add_test(NAME gpu.ranks.${ranks} COMMAND ${LAMINA_GPU_TEST_LAUNCHER} ${program} --gtest_filter=${gpu_tests})
    set_tests_properties(gpu.ranks.${ranks} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
                         ENVIRONMENT GPUSIM_DEVICES=${ranks})
  endif()
endforeach()

if(TARGET lamina_mpi_cli)
  # These options are Open MPI's, which scripts/setup installs.
  set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe)
  list(JOIN mpirun " " mpirun_text)
  add_executable(lamina_mpirun_tests mpirun_test.cpp)
  target_compile_definitions(lamina_mpirun_tests PRIVATE LAMINA_MPIRUN="${mpirun_text}")
  target_link_libraries(lamina_mpirun_tests PRIVATE lamina lamina_test_support)
  add_dependencies(lamina_mpirun_tests lamina_cli)
  lamina_test(cpu.mpirun lamina_mpirun_tests -${gpu_tests})
  if(TARGET lamina_nccl)
    lamina_test(gpu.mpirun lamina_mpirun_tests ${gpu_tests} ${LAMINA_GPU_TEST_LAUNCHER})
  endif()
  add_test(NAME example.several_ranks COMMAND ${mpirun} -n 3 $<TARGET_FILE:example_several_ranks>)
endif()
