#pragma once

// Training over MPI. This header is all of the binding, so it works with whichever MPI your program
// is built with, and the library itself needs none:
//
//   Trainer trainer(model, MSE{}, Adam{}, {.communicator = mpi_communicator(MPI_COMM_WORLD)});

#include <mpi.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <string>

#include "lamina/communicator.h"
#include "lamina/error.h"

namespace lamina {
namespace detail {

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm callers) {
    if (!mpi_is_running())
      throw Error(ErrorKind::invalid_argument, "MPI is not running; call MPI_Init first");
    check(MPI_Comm_rank(callers, &rank_));
    check(MPI_Comm_size(callers, &size_));
    check(MPI_Comm_dup(callers, &own_));
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    if (mpi_is_running()) MPI_Comm_free(&own_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void sum(std::span<float> values) override {
    while (!values.empty()) {
      const std::size_t count = std::min<std::size_t>(values.size(), INT_MAX / sizeof(float));
      check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_FLOAT, MPI_SUM,
                          own_));
      values = values.subspan(count);
    }
  }

  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    check(own.size() <= INT_MAX ? MPI_SUCCESS : MPI_ERR_COUNT);
    const auto count = static_cast<int>(own.size());
    check(MPI_Allgather(own.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, own_));
  }

 private:
  static bool mpi_is_running() {
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    return has_begun != 0 && has_ended == 0;
  }

  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw Error(ErrorKind::device, "MPI failed: " + text.substr(0, length));
  }

  MPI_Comm own_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace detail

/// Every rank of `ranks` must call this. It takes a duplicate, with the same error handler, so
/// lamina's messages never meet yours.
inline std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks) {
  return std::make_shared<detail::MpiCommunicator>(ranks);
}

}  // namespace lamina
