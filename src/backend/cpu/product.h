#pragma once

#include <memory>
#include <vector>

#include "backend/cpu/gemm.h"
#include "backend/cpu/onednn.h"
#include "backend/cpu/team.h"

namespace lamina::cpu {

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
  std::vector<Block> blocks_;
  std::unique_ptr<OneDnnProduct> onednn_;  // Null for a small product.
};

}  // namespace lamina::cpu
