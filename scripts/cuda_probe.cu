// Compiles only with a toolkit that has what lamina needs and that accepts the host compiler.

#if __CUDACC_VER_MAJOR__ < 12
#error "lamina needs CUDA 12 or newer"
#endif

#if !__has_include(<cublasLt.h>) || !__has_include(<curand.h>) || !__has_include(<nv/target>)
#error "lamina needs the headers of cuBLAS, cuRAND and CCCL"
#endif
