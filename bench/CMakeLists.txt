find_package(benchmark REQUIRED)

add_executable(lamina_bench main.cpp)
target_link_libraries(lamina_bench PRIVATE lamina_core benchmark::benchmark)
lamina_compile_quickly(lamina_bench)
add_dependencies(lamina_bench lamina)

add_executable(lamina_calls calls.cpp)
target_include_directories(lamina_calls PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lamina_calls PRIVATE lamina nlohmann_json::nlohmann_json)
lamina_compile_quickly(lamina_calls)

add_executable(lamina_read_table read_table.cpp)
target_link_libraries(lamina_read_table PRIVATE lamina)

add_executable(lamina_features features.cpp)
target_include_directories(lamina_features PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lamina_features PRIVATE lamina)
lamina_compile_quickly(lamina_features)
