#pragma once

#include "c_api/boundary.h"
#include "lamina/communicator.h"

namespace lamina::c_api {

class CallersCommunicator final : public Communicator {
 public:
  explicit CallersCommunicator(const lamina_communicator& calls) : calls_(calls) {
    require(calls.rank >= 0 && calls.rank < calls.ranks, "there is no rank {} among {}", calls.rank,
            calls.ranks);
    require(calls.sum != nullptr && calls.gather != nullptr,
            "a communicator needs a sum and a gather");
  }

  [[nodiscard]] int rank() const override { return calls_.rank; }
  [[nodiscard]] int size() const override { return calls_.ranks; }

  void sum(std::span<float> values) override {
    check(calls_.sum(values.data(), std::ssize(values), calls_.context));
  }
  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    check(calls_.gather(own.data(), std::ssize(own), all.data(), calls_.context));
  }

 private:
  static void check(int status) {
    if (status != 0) fail(ErrorKind::device, "the communicator failed with status {}", status);
  }

  lamina_communicator calls_;
};

}  // namespace lamina::c_api
