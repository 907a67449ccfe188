#pragma once

// liblamina_cuda.so is opened at first use. Loading cuBLAS costs more time and memory than many CPU
// jobs do, and this way one build also runs where CUDA is not installed.

#include <array>
#include <memory>
#include <vector>

#include "backend/executor.h"
#include "lamina/device.h"

namespace lamina {

/// All that the CUDA library offers. It exports one function, `lamina_cuda_backend`, which takes
/// the caller's version and returns this, or null if its own version differs.
struct CudaBackend {
  /// Throws where there are none.
  int (*device_count)();
  std::vector<DeviceInfo> (*devices)();
  /// The GPU whose memory this is. Throws for any other address. Asking may start a context on
  /// `in_use` or, if that is negative, on the thread's current device.
  int (*device_holding)(const void* address, int in_use);
  std::unique_ptr<Executor> (*make_executor)(int index, void* stream);
};

/// The same for liblamina_nccl.so and `lamina_nccl_backend`.
struct NcclBackend {
  using Invitation = std::array<std::byte, 128>;

  Invitation (*invite)();
  /// Returns once every rank has called it with one invitation.
  std::unique_ptr<Interconnect> (*join)(const Invitation&, int rank, int ranks, int device);
};

/// False where it is certain, and cheap to find, that there is no GPU to use.
bool cuda_may_be_present();

/// Throws an Error that says why, if the library cannot be had, or if this process was forked from
/// one that had used it.
const CudaBackend& cuda_backend();
const NcclBackend& nccl_backend();
bool nccl_is_present();

}  // namespace lamina
