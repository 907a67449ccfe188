add_library(lamina_kernels OBJECT batch.cu loss.cu norms.cu pointwise.cu poke.cu update.cu
            fused/fused.cu fused/inference.cu fused/step.cu fused/update.cu resident/resident.cu
            small/small.cu)

# Exact division costs several times as much, for bits that rounding to 16 then drops.
set_source_files_properties(fused/inference.cu fused/step.cu PROPERTIES COMPILE_OPTIONS
                            -prec-div=false)
# Exact division and square roots branch, which keeps a thread's four activations from overlapping.
# The quick ones are within 2 ulp. Denormals are flushed, as they are on the CPU.
set_source_files_properties(resident/resident.cu PROPERTIES COMPILE_OPTIONS
                            "-prec-div=false;-prec-sqrt=false;-ftz=true")

target_include_directories(lamina_kernels
                           PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(lamina_kernels PRIVATE -lineinfo -Xcompiler=-Wall,-Wextra)
