// Exchanges between GPUs, and the entry point of liblamina_nccl.so. It is a library of its own, so
// that one GPU needs no NCCL.

#include <nccl.h>

#include <bit>
#include <string>
#include <string_view>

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
  NcclInterconnect(const ncclUniqueId& id, int rank, int ranks)
      : gpus_(make<Handle>([&](ncclComm_t* handle) {
          check_nccl(ncclCommInitRank(handle, ranks, id, rank),
                     "connect the ranks, which need a GPU each");
        })) {}

  void carry(const Exchange& op, void* stream) override {
    auto* const on = static_cast<cudaStream_t>(stream);
    check_nccl(op.kind == Exchange::Kind::sum
                   ? ncclAllReduce(op.from, op.to, op.count, ncclFloat, ncclSum, gpus_.get(), on)
                   : ncclAllGather(op.from, op.to, op.count, ncclFloat, gpus_.get(), on),
               "queue an exchange");
  }

  void check() const override {
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(gpus_.get(), &status), "report on its work");
    check_nccl(status, "reach another rank");
  }

 private:
  using Handle = Owned<ncclComm_t, ncclCommDestroy>;
  Handle gpus_;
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
