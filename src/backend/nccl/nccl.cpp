// Exchanges between GPUs, and the entry point of liblamina_nccl.so. It is a library of its own, so
// that one GPU needs no NCCL.

#include <nccl.h>

#include <atomic>
#include <bit>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "backend/cuda/runtime.h"
#include "backend/cuda_loader.h"

namespace lamina::cuda {
namespace {

void check_nccl(ncclResult_t status, const std::string& action) {
  if (status == ncclSuccess) return;
  cudaGetLastError();
  const std::string detail = ncclGetLastError(nullptr);
  throw Error(ErrorKind::device, "NCCL could not " + action + ": " + ncclGetErrorString(status) +
                                     (detail.empty() ? "" : ". " + detail));
}

class NcclInterconnect final : public Interconnect {
 public:
  NcclInterconnect(const ncclUniqueId& id, int rank, int ranks) {
    check_nccl(ncclCommInitRank(&gpus_, ranks, id, rank),
               "connect the ranks, which need a GPU each");
    watchdog_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }
  NcclInterconnect(const NcclInterconnect&) = delete;
  NcclInterconnect& operator=(const NcclInterconnect&) = delete;

  ~NcclInterconnect() override {
    watchdog_ = {};
    const OnDevice on(device_, std::nothrow);
    if (!on || failure_ != ncclSuccess) return;
    // An orderly end waits for the other ranks, which may be waiting for a GPU that has failed.
    const bool gpu_works = cudaFree(nullptr) == cudaSuccess;
    (gpu_works ? ncclCommDestroy : ncclCommAbort)(gpus_);
    cudaGetLastError();
  }

  void carry(const Exchange& op, void* stream) override {
    const std::scoped_lock lock(mutex_);
    check();
    auto* const on = static_cast<cudaStream_t>(stream);
    check_nccl(op.kind == Exchange::Kind::sum
                   ? ncclAllReduce(op.from, op.to, op.count, ncclFloat, ncclSum, gpus_, on)
                   : ncclAllGather(op.from, op.to, op.count, ncclFloat, gpus_, on),
               "queue an exchange");
  }

  void check() const override { check_nccl(failure_, "reach another rank"); }

 private:
  /// Once the network has failed, NCCL's kernels, and whoever waits for them, end only by an abort.
  void watch(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds pause(100);
    std::condition_variable_any until_stopped;
    std::unique_lock lock(mutex_);
    for (ncclResult_t status = ncclSuccess; status == ncclSuccess; failure_ = status) {
      if (until_stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
      ncclCommGetAsyncError(gpus_, &status);
    }
    lock.unlock();
    if (const OnDevice on(device_, std::nothrow); on) ncclCommAbort(gpus_);
  }

  int device_ = current_device();
  ncclComm_t gpus_ = nullptr;
  std::mutex mutex_;  // A communicator is for one thread at a time.
  std::atomic<ncclResult_t> failure_ = ncclSuccess;
  std::jthread watchdog_;
};

NcclBackend::Invitation invite() {
  ncclUniqueId id = {};
  check_nccl(ncclGetUniqueId(&id), "start");
  return std::bit_cast<NcclBackend::Invitation>(id);
}

std::unique_ptr<Interconnect> join(const NcclBackend::Invitation& invitation, int rank, int ranks,
                                   int device) {
  const OnDevice on(device);
  return std::make_unique<NcclInterconnect>(std::bit_cast<ncclUniqueId>(invitation), rank, ranks);
}

}  // namespace
}  // namespace lamina::cuda

extern "C" LAMINA_API const lamina::NcclBackend* lamina_nccl_backend(const char* version) {
  static constexpr lamina::NcclBackend backend = {lamina::cuda::invite, lamina::cuda::join};
  return std::string_view(version) == LAMINA_VERSION ? &backend : nullptr;
}
