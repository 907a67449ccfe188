# The host libraries that lamina builds on. scripts/setup installs them all.

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(LAMINA_RANDOM123_INCLUDE Random123/philox.h REQUIRED)
find_path(LAMINA_FAST_FLOAT_INCLUDE fast_float/fast_float.h REQUIRED)
find_path(LAMINA_PROTOZERO_INCLUDE protozero/pbf_writer.hpp REQUIRED)
find_path(LAMINA_CSV_INCLUDE csv.h REQUIRED)
find_library(LAMINA_CSV_LIBRARY csv REQUIRED)
find_path(LAMINA_UTF8PROC_INCLUDE utf8proc.h REQUIRED)
find_library(LAMINA_UTF8PROC_LIBRARY utf8proc REQUIRED)

# Found by hand, because Debian's package file for oneDNN demands OpenCL headers.
find_path(LAMINA_DNNL_INCLUDE oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(LAMINA_DNNL_LIBRARY dnnl REQUIRED)

if(LAMINA_CLI)
  find_package(CLI11 REQUIRED)
endif()
if(LAMINA_CLI AND LAMINA_MPI)
  set(MPI_CXX_SKIP_MPICXX ON) # Only the C functions are used.
  find_package(MPI COMPONENTS CXX)
endif()
