# What `cmake --install` puts where. All paths within the prefix are relative, so it can be moved.
# The components are lamina_library, lamina_cuda, lamina_development, lamina_program and lamina_mpi.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The target is linked with the run path that it is installed with, these folders included. To
# change it later, CMake would pad it with empty entries, which stand for the current folder.
function(lamina_run_path target)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${ARGN})
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

block()
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lamina)

  # The library opens its CUDA backend from its own folder.
  lamina_run_path(lamina $ORIGIN)
  install(TARGETS lamina EXPORT lamina
          LIBRARY COMPONENT lamina_library NAMELINK_COMPONENT lamina_development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/lamina RENAME copyright
          COMPONENT lamina_library)

  if(LAMINA_CUDA)
    # The toolkit is seldom on the loader's path: try the one that built this, then the usual place.
    cmake_path(GET CUDA_cublas_LIBRARY PARENT_PATH toolkit)
    lamina_run_path(lamina_cuda ${toolkit} /usr/local/cuda/lib64)
    install(TARGETS lamina_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT lamina_cuda)
  endif()

  if(TARGET lamina_nccl)
    cmake_path(GET LAMINA_NCCL_LIBRARY PARENT_PATH nccl)
    lamina_run_path(lamina_nccl ${nccl} ${toolkit} /usr/local/cuda/lib64)
    install(TARGETS lamina_nccl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT lamina_cuda)
  endif()

  if(LAMINA_CLI)
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    lamina_run_path(lamina_cli $ORIGIN $ORIGIN/${libraries})
    install(TARGETS lamina_cli RUNTIME COMPONENT lamina_program)
  endif()

  if(TARGET lamina_mpi_cli)
    lamina_run_path(lamina_mpi_cli $ORIGIN $ORIGIN/${libraries})
    install(TARGETS lamina_mpi_cli RUNTIME COMPONENT lamina_mpi)
  endif()

  install(DIRECTORY include/lamina TYPE INCLUDE COMPONENT lamina_development)

  # The library has no public dependency, so its exported target is the whole package file.
  install(EXPORT lamina NAMESPACE lamina:: FILE laminaConfig.cmake DESTINATION ${package_folder}
          COMPONENT lamina_development)
  write_basic_package_version_file(laminaConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/laminaConfigVersion.cmake DESTINATION ${package_folder}
          COMPONENT lamina_development)

  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/lamina.pc.in lamina.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lamina.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT lamina_development)
endblock()
