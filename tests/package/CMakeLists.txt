# scripts/check-package does the slow rest: fresh builds, CPack and a whole FetchContent.

add_test(NAME package.installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/quick.sh ${PROJECT_BINARY_DIR})
add_test(NAME package.exports
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh $<TARGET_FILE:lamina>
                 $<$<BOOL:${LAMINA_CUDA}>:$<TARGET_FILE:lamina_cuda>>
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_EXPAND_LISTS)
set_property(TEST package.installed PROPERTY ENVIRONMENT_MODIFICATION
             CC=set:${CMAKE_C_COMPILER} CXX=set:${CMAKE_CXX_COMPILER})

# A sanitizer must be in the program too, and the docs' programs are built as the docs say.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set_property(TEST package.installed PROPERTY DISABLED ON)
endif()
