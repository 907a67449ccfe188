#pragma once

#include <optional>

#include "backend/cuda/blas.h"
#include "backend/cuda/runtime.h"
#include "kernels.h"

namespace lamina::cuda {

/// The streams, handles and working memory of one executor. Make it with its device current.
struct Context {
  Context(const cudaDeviceProp& properties, cudaStream_t callers_stream);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { drain(device, stream); }

  [[nodiscard]] Queue queue(cudaStream_t on) const {
    return {on, static_cast<Scratch*>(scratch.get()), card};
  }
  /// Started on first use: a small network never needs cuBLAS, its handles or its workspaces.
  const Blas& blas() const { return blas_ ? *blas_ : blas_.emplace(workspace_bytes); }

  int device = current_device();
  Card card;
  Index workspace_bytes;

  Stream own_stream;
  cudaStream_t stream;  ///< Where all work is queued: the caller's, or own_stream.
  /// Graphs are recorded here, since the caller's stream may be one that cannot be captured.
  Stream recorder = make_stream();
  Stream side = make_stream();  ///< For products in the background.
  Event forked = make_event();
  Event joined = make_event();

  DeviceMemory scratch = allocate_device(sizeof(Scratch));

 private:
  mutable std::optional<Blas> blas_;
};

// The sizes of workspace are those that the cuBLAS manual recommends. A stream of our own is a
// blocking one, so that it waits for data that the caller made on the default stream.
inline Context::Context(const cudaDeviceProp& properties, cudaStream_t callers_stream)
    : card{loaded_architecture(), properties.multiProcessorCount,
           static_cast<int>(properties.sharedMemPerBlockOptin),
           static_cast<int>(properties.sharedMemPerMultiprocessor)},
      workspace_bytes(Index{properties.major >= 9 ? 32 : 4} << 20),
      own_stream(callers_stream != nullptr ? nullptr : make_stream(cudaStreamDefault)),
      stream(callers_stream != nullptr ? callers_stream : own_stream.get()) {
  check(cudaMemsetAsync(scratch.get(), 0, sizeof(Scratch::tickets), stream), "clear memory");
}

}  // namespace lamina::cuda
