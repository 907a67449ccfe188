add_library(lamina_kernels OBJECT batch.cu loss.cu norms.cu pointwise.cu poke.cu update.cu)

target_sources(lamina_kernels PRIVATE fused.cu)

target_include_directories(lamina_kernels
                           PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(lamina_kernels PRIVATE -lineinfo -Xcompiler=-Wall,-Wextra)
