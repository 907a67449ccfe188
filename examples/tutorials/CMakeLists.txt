add_library(tutorial_trials OBJECT trials.cpp)
target_link_libraries(tutorial_trials PUBLIC lamina::lamina)
# The library does all the heavy work, so optimising these would only slow the build.
target_compile_options(tutorial_trials PUBLIC -O0)

# tests/tutorials/ runs each of these, and judges what it prints.
foreach(tutorial capacity clothes depth functions houses nonlinearity overfitting polynomials)
  add_executable(tutorial_${tutorial} ${tutorial}.cpp)
  target_link_libraries(tutorial_${tutorial} PRIVATE tutorial_trials)
  add_dependencies(lamina_tutorial_tests tutorial_${tutorial})
endforeach()
