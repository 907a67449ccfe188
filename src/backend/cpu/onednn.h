#pragma once

// Matrix products through oneDNN. Each worker of our team calls it, single-threaded, on one block.

#include <memory>

#include "backend/cpu/team.h"
#include "base/interface.h"
#include "plan/ops.h"

namespace lamina::cpu {

class Product : public Interface {
 public:
  /// It cannot throw among the other workers, so it keeps any failure for report().
  virtual void run(const Worker& worker) noexcept = 0;
  /// Throws if a run has failed.
  virtual void report() = 0;
};

/// Whether this CPU multiplies bf16 itself.
bool has_bf16();

bool suits_onednn(const Gemm& op);

std::unique_ptr<Product> make_onednn_product(const Gemm& op, int threads);

}  // namespace lamina::cpu
