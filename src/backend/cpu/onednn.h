#pragma once

// Matrix products through oneDNN. Each worker of our team calls it, single-threaded, on one block.

#include <memory>
#include <vector>

#include "backend/cpu/gemm.h"
#include "backend/cpu/shared_scratch.h"
#include "backend/cpu/team.h"
#include "base/interface.h"

namespace lamina::cpu {

class OneDnnProduct : public Interface {
 public:
  /// For all workers to call before any multiplies.
  virtual void prepare(const Worker& worker) = 0;
  /// Keeps any failure for report().
  virtual void multiply(std::size_t block) noexcept = 0;
  virtual void report() = 0;
};

/// Whether this CPU multiplies bf16 itself.
bool has_bf16();

std::unique_ptr<OneDnnProduct> make_onednn_product(const Gemm& op, const std::vector<Block>& blocks,
                                                   SharedScratch& scratch);

}  // namespace lamina::cpu
