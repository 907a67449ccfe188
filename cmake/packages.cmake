# What `cpack` makes: one archive with everything, and the Debian packages lamina, lamina-cuda
# and lamina-mpi.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The lamina authors <lamina@example.invalid>"
    CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_FILE_NAME lamina-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
# Whatever the builder's umask is.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME lamina)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The shared library, its C++ and C headers, and the command line.")
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
# Searched first, since libstdc++ and libgomp may also lie beside a compiler that no package owns.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

if(LAMINA_CUDA)
  set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS lamina-cuda)
  set(CPACK_DEBIAN_CUDA_PACKAGE_NAME lamina-cuda)
  set(CPACK_DEBIAN_CUDA_DESCRIPTION "The backend for NVIDIA GPUs.")
  set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "lamina (= ${PROJECT_VERSION})")
  # NVIDIA's names. They are not required, because many toolkits come from no package.
  set(toolkit ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
  set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS
      "cuda-cudart-${toolkit}, libcublas-${toolkit}, libcurand-${toolkit}")
endif()

set(CPACK_DEBIAN_MPI_PACKAGE_NAME lamina-mpi)
set(CPACK_DEBIAN_MPI_DESCRIPTION "What the command line needs under mpirun.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "lamina (= ${PROJECT_VERSION}), openmpi-bin")

include(CPack)
foreach(component library development program)
  cpack_add_component(lamina_${component} GROUP main)
endforeach()
cpack_add_component(lamina_cuda GROUP cuda)
cpack_add_component(lamina_mpi GROUP mpi)
