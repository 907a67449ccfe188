find_package(GTest REQUIRED)

add_library(lamina_test_support OBJECT support/main.cpp)
target_include_directories(lamina_test_support PUBLIC .)
target_link_libraries(lamina_test_support PUBLIC GTest::gmock GTest::gtest ZLIB::ZLIB
                      nlohmann_json::nlohmann_json)
# GoogleTest's templates take three times as long to compile when optimised.
target_compile_options(lamina_test_support PUBLIC -O0)

# Tests that reach inside the library.
add_executable(lamina_unit_tests)
lamina_sources(lamina_unit_tests backend device_memory_test kernels_test pytorch_test reference_test team_test)
lamina_sources(lamina_unit_tests backend resident_cuda_test)
lamina_sources(lamina_unit_tests backend fused_test joined_ops_test)
lamina_sources(lamina_unit_tests data elements_test read_test scaling_test split_test)
lamina_sources(lamina_unit_tests . base/half_precision_test formulas/clock_test formulas/shuffle_test
               io/atomic_file_test io/safetensors_test model/model_file_test plan/planner_test)
target_compile_definitions(lamina_unit_tests PRIVATE "LAMINA_SIMD_TARGETS=${LAMINA_SIMD_TARGETS}")
target_link_libraries(lamina_unit_tests PRIVATE lamina_core lamina_test_support)

# Tests that see what users see: liblamina.so and the program.
add_executable(lamina_api_tests)
lamina_sources(lamina_api_tests cli commands_test fashion_test simulator_test tables_test)
lamina_sources(lamina_api_tests cli resident_counts_test)
lamina_sources(lamina_api_tests cli fused_simulator_test)
lamina_sources(lamina_api_tests . graph/layers_test train/arithmetic_test train/fit_test
               train/large_test train/precision_test train/replay_test)
lamina_sources(lamina_api_tests train checkpoint_test fit_all_test paths_test predictor_test
               scores_test)
lamina_sources(lamina_api_tests data columns_test schema_test table_test)
lamina_sources(lamina_api_tests cli resume_test)
lamina_sources(lamina_api_tests sweep command_test curves_test grid_test sweep_test)
lamina_sources(lamina_api_tests support allocations)
target_link_libraries(lamina_api_tests PRIVATE lamina lamina_test_support)
add_dependencies(lamina_api_tests lamina_cli)

# Tests of the synthetic data sets and of examples/tutorials/.
add_executable(lamina_tutorial_tests)
lamina_sources(lamina_tutorial_tests tutorials experiments_test synthetic_test)
target_link_libraries(lamina_tutorial_tests PRIVATE lamina lamina_test_support)
add_dependencies(lamina_tutorial_tests lamina_cli)

add_executable(lamina_diagnosis_tests)
lamina_sources(lamina_diagnosis_tests diagnosis diagnosis_test report_test)
target_link_libraries(lamina_diagnosis_tests PRIVATE lamina lamina_test_support)
add_dependencies(lamina_diagnosis_tests lamina_cli)

add_subdirectory(fuzz)

# Adds the tests of one program that match a filter. Any further arguments are a launcher.
function(lamina_test name program filter)
  add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE:${program}> --gtest_filter=${filter} --gtest_brief=1
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

set(gpu_tests "*cuda*:*Cuda*")
lamina_test(cpu.unit lamina_unit_tests -${gpu_tests})
lamina_test(cpu.api lamina_api_tests -${gpu_tests})

add_subdirectory(c_api)
add_subdirectory(docs)
add_subdirectory(package)

# Those that need a data set from elsewhere stand alone, so that CTest names them if they skip.
lamina_test(tutorials lamina_tutorial_tests -*HousePrices:*Clothes*)
lamina_test(tutorials.houses lamina_tutorial_tests *HousePrices)
lamina_test(tutorials.clothes lamina_tutorial_tests *Clothes*)

lamina_test(diagnosis lamina_diagnosis_tests -*HousePrices)
lamina_test(diagnosis.houses lamina_diagnosis_tests *HousePrices)

# A launcher is too slow for whole data sets.
set(unless_launched "")
if(LAMINA_GPU_TEST_LAUNCHER)
  set(unless_launched "-*Fashion*")
endif()
lamina_test(gpu.unit lamina_unit_tests ${gpu_tests} ${LAMINA_GPU_TEST_LAUNCHER})
lamina_test(gpu.api lamina_api_tests ${gpu_tests}${unless_launched} ${LAMINA_GPU_TEST_LAUNCHER})

# The same tests on the emulated GPU, which docs/emulation.md describes.
set(emulated_folder ${PROJECT_BINARY_DIR}/emulated)
lamina_test(emulated.unit lamina_unit_tests ${gpu_tests})
lamina_test(emulated.api lamina_api_tests ${gpu_tests}-*Fashion*)
if(LAMINA_CUDA)
  add_subdirectory(emulator)
  lamina_test(emulated.self lamina_emulator_tests *)
  # Here there is always a GPU, so finding none is a failure.
  set_property(TEST emulated.unit emulated.api PROPERTY SKIP_RETURN_CODE)
  set_property(TEST emulated.unit emulated.api emulated.self PROPERTY ENVIRONMENT_MODIFICATION
               LD_LIBRARY_PATH=path_list_prepend:${emulated_folder})
endif()

add_subdirectory(guest)
add_subdirectory(ranks)
