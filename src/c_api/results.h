#pragma once

// What the C API gives out: each is the struct that C reads, with the storage that it points into.

#include <string>
#include <vector>

#include "lamina/c_api.h"
#include "lamina/metrics.h"
#include "lamina/model.h"
#include "lamina/table.h"

namespace lamina::c_api {

lamina_metrics to_c(const Metrics& metrics);
lamina_epoch to_c(const Epoch& epoch);

class OwnedArray : public lamina_array {
 public:
  explicit OwnedArray(Matrix values, const Remarks& lines = {});

 private:
  Matrix values_;
  std::string remarks_;
};

class OwnedTensors : public lamina_tensors {
 public:
  explicit OwnedTensors(std::vector<Tensor> tensors);

 private:
  std::vector<Tensor> tensors_;
  std::vector<lamina_tensor> items_;
};

class OwnedHistory : public lamina_history {
 public:
  explicit OwnedHistory(const History& history);

 private:
  std::vector<lamina_epoch> epochs_;
};

}  // namespace lamina::c_api
