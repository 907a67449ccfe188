foreach(example fashion image many_models own_loop report)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE lamina::lamina)
  lamina_compile_quickly(example_${example})
endforeach()

foreach(example image many_models own_loop)
  add_test(NAME example.${example} COMMAND example_${example})
endforeach()
add_test(NAME example.report COMMAND example_report)
set_tests_properties(example.report PROPERTIES PASS_REGULAR_EXPRESSION "underfits")
if(EXISTS /usr/share/datasets/fashion-mnist)
  add_test(NAME example.fashion COMMAND example_fashion)
  set_tests_properties(example.fashion PROPERTIES PASS_REGULAR_EXPRESSION "accuracy 0\\.8")
endif()

add_executable(example_rings rings.c)
target_link_libraries(example_rings PRIVATE lamina::lamina m)
add_test(NAME example.rings COMMAND example_rings)

if(LAMINA_CUDA)
  add_executable(example_own_kernels own_kernels.cu)
  target_link_libraries(example_own_kernels PRIVATE lamina::lamina)
  add_test(NAME example.own_kernels
           COMMAND ${LAMINA_GPU_TEST_LAUNCHER} $<TARGET_FILE:example_own_kernels>)
  set_tests_properties(example.own_kernels PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_subdirectory(tutorials)
