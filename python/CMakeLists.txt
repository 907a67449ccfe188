# The Python package. pip builds it through pyproject.toml. Any other build leaves it in the folder
# python/ of the build tree, for the tests.

if(NOT SKBUILD AND NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.deps/python/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.deps/python/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT nanobind_DIR)
  message(FATAL_ERROR "LAMINA_PYTHON needs the packages of python/requirements.txt, which "
                      "${Python_EXECUTABLE} lacks. scripts/build installs them.")
endif()
find_package(nanobind 3.1 CONFIG REQUIRED)

# A domain of its own keeps other extensions' types and settings apart from these.
nanobind_add_module(lamina_python NB_DOMAIN lamina NB_SUPPRESS_WARNINGS NOMINSIZE PROTECT_STACK)
lamina_sources(lamina_python core arrays communicator interpreter model module predictor recipe results settings
               shared_model sweep tables trainer)
lamina_compile_quickly(lamina_python)
target_link_libraries(lamina_python PRIVATE lamina lamina_runtime)
target_compile_definitions(lamina_python PRIVATE LAMINA_CUDA=$<BOOL:${LAMINA_CUDA}>)
set(package ${CMAKE_CURRENT_BINARY_DIR}/lamina)
set_target_properties(lamina_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# nanobind's own code is not lamina's to lint, and as one unit it compiles in half the time.
get_property(nanobind_library DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM nanobind_library lamina_python)
set_target_properties(${nanobind_library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                      COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD ${LAMINA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(${nanobind_library} PRIVATE -w)
lamina_compile_quickly(${nanobind_library})

if(SKBUILD)
  # The wheel holds the libraries beside the module. It cannot hold links, so they have one name each.
  set_property(TARGET lamina PROPERTY VERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set_target_properties(lamina_python PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS lamina_python lamina LIBRARY DESTINATION lamina COMPONENT python NAMELINK_SKIP)
  if(LAMINA_CUDA)
    # PyTorch brings NVIDIA's libraries as packages. Where they are installed, they come before the
    # toolkit's, so that a process holds one release of cuBLAS whichever is imported first.
    set(folders cu${CUDAToolkit_VERSION_MAJOR} cublas cuda_runtime curand nccl)
    list(TRANSFORM folders REPLACE ".+" "$ORIGIN/../nvidia/\\0/lib")
    get_target_property(toolkit lamina_cuda INSTALL_RPATH)
    set_property(TARGET lamina_cuda PROPERTY INSTALL_RPATH ${folders} ${toolkit})
    install(TARGETS lamina_cuda LIBRARY DESTINATION lamina COMPONENT python)
    if(TARGET lamina_nccl)
      set_property(TARGET lamina_nccl PROPERTY INSTALL_RPATH ${folders} ${toolkit})
      install(TARGETS lamina_nccl LIBRARY DESTINATION lamina COMPONENT python)
    endif()
  endif()
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS lamina/*.py lamina/*.pyi lamina/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(LAMINA_TESTS)
  # Any further arguments are a launcher.
  function(lamina_pytest name filter)
    add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${ARGN} ${Python_EXECUTABLE} -m pytest python/tests -m ${filter})
    # A run that skips everything is reported as skipped.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}
                         SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped, [0-9]+ deselected in")
  endfunction()
  lamina_pytest(python "not torch and not cuda")
  lamina_pytest(python.torch torch)
  lamina_pytest(python.gpu "cuda and not torch" ${LAMINA_GPU_TEST_LAUNCHER})
endif()
