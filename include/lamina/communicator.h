#pragma once

#include <cstddef>
#include <span>

#include "lamina/export.h"

namespace lamina {

/// How the processes of one job, its ranks, reach each other. lamina/mpi.h makes one from an MPI
/// communicator, and any other transport can by deriving from this.
///
/// lamina calls it only on the thread that called lamina, and in the same order on every rank.
class LAMINA_API Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  /// From 0 to size() - 1.
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Replaces each value by its sum over the ranks, with the same bits on all of them.
  virtual void sum(std::span<float> values) = 0;
  /// Fills `all` with each rank's `own`, in order. They are all of one size.
  virtual void gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;
};

}  // namespace lamina
