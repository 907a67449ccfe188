#include "backend/interconnects.h"

#include <algorithm>
#include <utility>

#include "backend/cuda_loader.h"

namespace lamina {
namespace {

class HostInterconnect final : public Interconnect {
 public:
  explicit HostInterconnect(Ranks ranks) : ranks_(std::move(ranks)) {}

  // It runs in a team of threads, which nothing may leave by an exception.
  void carry(const Exchange& op, void* /*stream*/) override {
    if (failure_) return;
    try {
      const std::span own(op.from, op.count);
      if (op.kind == Exchange::Kind::gather) {
        const std::span all(op.to, op.count * ranks_.count());
        return ranks_.communicator().gather(std::as_bytes(own), std::as_writable_bytes(all));
      }
      if (op.from != op.to) std::ranges::copy(own, op.to);
      ranks_.communicator().sum(std::span(op.to, op.count));
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void check() const override {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  Ranks ranks_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Interconnect> connect(const Ranks& ranks, const Device& device) {
  if (device.kind != Device::Kind::cuda) return std::make_unique<HostInterconnect>(ranks);
  NcclBackend::Invitation own = {};
  ranks.together([&] {
    const NcclBackend& nccl = nccl_backend();
    if (ranks.leads()) own = nccl.invite();
  });
  const NcclBackend::Invitation invitation = ranks.gather(own).front();
  std::unique_ptr<Interconnect> link;
  ranks.together(
      [&] { link = nccl_backend().join(invitation, ranks.own(), ranks.count(), device.index); });
  return link;
}

}  // namespace lamina
