#pragma once

#include <memory>
#include <vector>

#include "backend/cpu/gemm.h"
#include "backend/cpu/onednn.h"
#include "backend/cpu/team.h"

namespace lamina::cpu {

/// One block of a float32 product, by whichever of lamina's own kernels suits it.
void multiply(const Gemm& op, const Block& block, float* scratch);
Index scratch_to_multiply(const Gemm& op);

/// A matrix product cut into one block for each thread, each with the kernel that suits it.
class Product {
 public:
  Product(const Gemm& op, int threads, SharedScratch& scratch);

  [[nodiscard]] Index scratch_floats() const;
  void run(const Worker& worker) const;
  /// Throws if a run has failed, which it could not do among the other workers.
  void report() const;

 private:
  Gemm op_;
  Thinness thinness_;
  std::vector<Block> blocks_;
  std::unique_ptr<OneDnnProduct> onednn_;  // Null for a small product.
};

}  // namespace lamina::cpu
