# lamina_runtime: whatever links this needs no newer libstdc++ than the system's own.
#
# A GCC that was installed beside the system's has a newer libstdc++, but a process holds only one,
# and it is the system's once the host program, Python or nvcc's older compiler has had a say. So
# lamina links to the system's, and takes the few functions which that lacks from the compiler's
# static library, as private copies. Exceptions, locales and streams stay the process's own.

add_library(lamina_runtime INTERFACE)

block()
  file(GLOB installed /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libstdc++.so.6.0.*[0-9])
  list(POP_FRONT installed oldest)
  set(LAMINA_SYSTEM_LIBSTDCXX "${oldest}" CACHE FILEPATH
      "The oldest libstdc++ that lamina must run with; empty for the compiler's own")

  foreach(suffix so a)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.${suffix}
                    OUTPUT_VARIABLE own_${suffix} OUTPUT_STRIP_TRAILING_WHITESPACE)
  endforeach()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND EXISTS "${LAMINA_SYSTEM_LIBSTDCXX}" AND EXISTS "${own_a}")
    file(REAL_PATH "${own_so}" own)
    file(REAL_PATH "${LAMINA_SYSTEM_LIBSTDCXX}" system)
    string(REGEX MATCH "[0-9]+$" own "${own}")
    string(REGEX MATCH "[0-9]+$" system "${system}")
    if(system LESS own)
      add_library(lamina_older_runtime OBJECT ${PROJECT_SOURCE_DIR}/src/base/older_runtime.cpp)
      target_link_libraries(lamina_runtime INTERFACE $<TARGET_OBJECTS:lamina_older_runtime>
                            "${LAMINA_SYSTEM_LIBSTDCXX}" "${own_a}")
      target_link_options(lamina_runtime INTERFACE LINKER:--exclude-libs,libstdc++.a)
    endif()
  endif()
endblock()
