# Everything in liblamina.so, as objects that the tests and benchmarks can also reach into.
add_library(lamina_core OBJECT)
lamina_sources(lamina_core backend backends cuda_loader device_names engine interconnects seat)
lamina_sources(lamina_core backend/cpu backsweep bands barrier cpu_executor fused onednn product
               quota resident_routine small_batches stretch team)
lamina_sources(lamina_core backend/cpu/tiles blueprint network)
lamina_sources(lamina_core backend/planned device_state feeder lodging planned_engine pool results
               routes)
lamina_sources(lamina_core backend/reference layers losses network optimizers reference_engine)
lamina_sources(lamina_core base host_memory matrix version)
lamina_sources(lamina_core data array_values elements file_errors idx input_stream npy read scaling
               split)
lamina_sources(lamina_core data/schema census column_reader encode fit infer matching)
lamina_sources(lamina_core data/synthetic synthetic)
lamina_sources(lamina_core data/table cells chunks columns dates layout row_splitter spelling table
               table_builder text text_table)
lamina_sources(lamina_core diagnosis activation_shape baseline design_rules diagnosis errors evidence
               inspect layer_rules loss_rules sample trend)
lamina_sources(lamina_core graph graph initialize layer_text setting_text)
lamina_sources(lamina_core io atomic_file onnx safetensors)
lamina_sources(lamina_core measure benchmark step_timer)
lamina_sources(lamina_core model model model_file model_state onnx_export schema_json)
lamina_sources(lamina_core plan chain_planner cost job layout planner stages step_end)
lamina_sources(lamina_core plot chart markup plot scale)
lamina_sources(lamina_core ranks ranks)
lamina_sources(lamina_core report answers confusion history html_report layers map predictions
               studies summary)
lamina_sources(lamina_core sweep cross_validation curves design entrant folds grid ranking samples
               scheduler sweep wave)
lamina_sources(lamina_core sweep fit_samples pooling)
lamina_sources(lamina_core train candidate_fit checkpoint data_checks fit fit_all itinerary predictor
               recipe residents scores session settings side_by_side solo totals trainer)
lamina_sources(lamina_core train agreement several_gpus)
lamina_sources(lamina_core verify layer_checks random_fit step_checks trial verify)
target_include_directories(lamina_core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(lamina_core SYSTEM PUBLIC ${LAMINA_RANDOM123_INCLUDE} ${LAMINA_DNNL_INCLUDE}
                           ${LAMINA_CSV_INCLUDE} ${LAMINA_FAST_FLOAT_INCLUDE} ${LAMINA_UTF8PROC_INCLUDE}
                           ${LAMINA_PROTOZERO_INCLUDE})
target_compile_definitions(lamina_core PRIVATE LAMINA_VERSION="${PROJECT_VERSION}"
                           LAMINA_CUDA=$<BOOL:${LAMINA_CUDA}>)
target_link_libraries(lamina_core PUBLIC fmt::fmt hwy::hwy nlohmann_json::nlohmann_json ZLIB::ZLIB
                      OpenMP::OpenMP_CXX Threads::Threads ${LAMINA_DNNL_LIBRARY} ${LAMINA_CSV_LIBRARY}
                      ${LAMINA_UTF8PROC_LIBRARY} ${CMAKE_DL_LIBS})

# The kernels need vectors of a fixed length and of at least four floats. They are compiled for
# SSSE3, AVX2 and AVX-512, or for NEON, and the best is chosen at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(simd_targets "(HWY_SSSE3|HWY_AVX2|HWY_AVX3)")
  set(simd_options -mssse3 -DHWY_DISABLED_TARGETS=~${simd_targets})
else()
  set(simd_targets HWY_STATIC_TARGET)
  set(simd_options -DHWY_COMPILE_ONLY_STATIC)
endif()
set(LAMINA_SIMD_TARGETS ${simd_targets} PARENT_SCOPE)
foreach(kernel batch ceilings dense_gemm loss norms pointwise sparse_gemm thin_gemm update
               tiles/activations tiles/loading tiles/outputs tiles/products)
  target_sources(lamina_core PRIVATE backend/cpu/${kernel}.cpp)
  set_source_files_properties(backend/cpu/${kernel}.cpp
                              PROPERTIES COMPILE_OPTIONS "${simd_options};-ffp-contract=fast")
endforeach()

add_library(lamina SHARED)
add_library(lamina::lamina ALIAS lamina)
lamina_sources(lamina c_api boundary models predictors results trainers training_options)
target_include_directories(lamina PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Only for the languages that the user's project has, or one in C alone could not be generated.
target_compile_features(lamina INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>
                        $<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_20>)
target_link_libraries(lamina PRIVATE lamina_core lamina_runtime)
target_link_options(lamina PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The C++ API has structs that grow, so each minor version has a soname of its own.
set_target_properties(lamina PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(NOT LAMINA_CLI)
  return()
endif()

add_library(lamina_commands OBJECT)
lamina_sources(lamina_commands cli alternatives answers bench columns common curve experiment export
               fit_settings info inputs interrupt main predict progress recipe reports review
               run_options scorecard standings sweep task train training_data verify)
lamina_sources(lamina_commands cli csv_file generate)
lamina_compile_quickly(lamina_commands)
target_link_libraries(lamina_commands PUBLIC lamina fmt::fmt
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(lamina_cli cli/launch/alone.cpp)
set_target_properties(lamina_cli PROPERTIES OUTPUT_NAME lamina)
target_link_libraries(lamina_cli PRIVATE lamina_commands lamina_runtime)

if(MPI_CXX_FOUND)
  add_executable(lamina_mpi_cli cli/launch/mpi.cpp)
  set_target_properties(lamina_mpi_cli PROPERTIES OUTPUT_NAME lamina-mpi)
  target_link_libraries(lamina_mpi_cli PRIVATE lamina_commands MPI::MPI_CXX lamina_runtime)
endif()
