find_package(benchmark REQUIRED)

add_executable(lamina_bench main.cpp)
target_link_libraries(lamina_bench PRIVATE lamina_core benchmark::benchmark)
lamina_compile_quickly(lamina_bench)
add_dependencies(lamina_bench lamina)
