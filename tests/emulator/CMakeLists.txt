# With this folder on LD_LIBRARY_PATH, lamina finds a driver and a CUDA backend that need no GPU.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${emulated_folder})

find_package(Boost CONFIG REQUIRED COMPONENTS context)

# The runtime, cuBLAS and cuRAND in one library. It has the driver's name, libcuda.so.1, because
# that is how lamina tells that there may be a GPU.
add_library(lamina_emulator SHARED)
lamina_sources(lamina_emulator . allocation blas block declined fault grid memory random runtime
               shared_memory)
set_target_properties(lamina_emulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      CXX_VISIBILITY_PRESET default)
target_compile_options(lamina_emulator PRIVATE -O3 -fno-semantic-interposition)
target_include_directories(lamina_emulator
                           PUBLIC .. $<TARGET_PROPERTY:lamina_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(lamina_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(lamina_emulator PRIVATE Boost::context fmt::fmt lamina_runtime)
# clang-tidy looks for its settings beside the unity source, which is in the build folder.
configure_file(.clang-tidy .clang-tidy COPYONLY)

# For code that holds kernels.
add_library(lamina_emulated_code INTERFACE)
target_include_directories(lamina_emulated_code INTERFACE include)
target_compile_options(lamina_emulated_code INTERFACE -fno-strict-aliasing -Wno-unknown-pragmas)
target_link_libraries(lamina_emulated_code INTERFACE lamina_emulator)

# A GPU refuses misaligned accesses, which the host would let pass. These checks need no library.
set(traps -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error)
set(instruments -fsanitize=address,undefined -fno-sanitize-recover=all --coverage)

get_target_property(kernels lamina_kernels SOURCES)
list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/kernels/)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)

# Builds liblamina_cuda.so again: the same host objects, with the kernels compiled as C++.
function(lamina_emulated_backend target)
  add_library(${target} MODULE ${kernels})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME lamina_cuda EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(${target} PRIVATE lamina_cuda_host lamina_emulated_code lamina_runtime)
  target_link_options(${target} PRIVATE $<TARGET_PROPERTY:lamina_cuda,LINK_OPTIONS>)
endfunction()

lamina_emulated_backend(lamina_cuda_emulated)
target_compile_options(lamina_cuda_emulated PRIVATE -O1 ${traps})

# For scripts/check-kernels.
lamina_emulated_backend(lamina_cuda_instrumented)
set_target_properties(lamina_cuda_instrumented PROPERTIES EXCLUDE_FROM_ALL ON
                      LIBRARY_OUTPUT_DIRECTORY ${emulated_folder}/instrumented)
target_compile_options(lamina_cuda_instrumented PRIVATE -Og -g1 ${instruments})
target_link_options(lamina_cuda_instrumented PRIVATE ${instruments})

add_executable(lamina_emulator_tests emulator_test.cpp)
target_compile_options(lamina_emulator_tests PRIVATE ${traps})
target_link_libraries(lamina_emulator_tests PRIVATE lamina_emulated_code lamina_test_support)
