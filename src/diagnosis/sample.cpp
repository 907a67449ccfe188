#include "diagnosis/sample.h"

#include <algorithm>

#include "base/fail.h"
#include "formulas/shuffle.h"
#include "model/model_state.h"
#include "train/data_checks.h"
#include "train/rows.h"

namespace lamina::diagnostics {

Loss loss_of(const Model& model, const std::optional<Loss>& given) {
  require(given || model.loss(),
          "the model has not been trained with a loss, so name one in the options");
  return given ? *given : *model.loss();
}

void check_rows(const Model& model, const Loss& loss, const DataView& data, std::string_view what) {
  require(data.features.memory == Memory::host, "{} must be in host memory to be looked at", what);
  const Job job = {ModelState::of(model)->graph, loss};
  validate(job);
  check_data(job, data, what);
}

Dataset sample_for(const Model& model, const DataView& data, Index most, int budget) {
  constexpr Index fewest = 32;
  const Index cost = std::max(model.parameter_count(), model.inputs());
  most = std::min(most, std::max(fewest, (Index{1} << budget) / cost));
  const Shuffle shuffle(data.rows(), 0, 0);
  std::vector<Index> chosen;
  for (Index i = 0; i < data.rows() && std::ssize(chosen) < most; ++i) {
    const Index row = shuffle(i);
    if (data.weights.empty() || data.weights(row, 0) > 0) chosen.push_back(row);
  }
  require(!chosen.empty(), "every row has weight 0, so there is none to look at");
  Dataset sample;
  Rows{data, chosen}.together(sample);
  return sample;
}

Device cpu_for(const Model& model, Index rows, int threads) {
  constexpr double small = 1 << 25;
  const double work = static_cast<double>(model.parameter_count()) * static_cast<double>(rows);
  return Device::cpu(work < small ? 1 : threads);
}

}  // namespace lamina::diagnostics
