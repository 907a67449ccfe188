#include "sweep/entrant.h"

#include <cmath>
#include <utility>

#include "base/fail.h"

namespace lamina {

FoldData Entrant::prepare(const Folds& folds, RowSplit rows,
                          const std::optional<Samples>& validation) const {
  const SamplesState& source = SamplesState::of(samples);
  const std::vector<Index> stopping =
      stopping_share > 0 ? folds.set_aside(rows.train, stopping_share) : std::vector<Index>();
  FoldData data = {source.fitted(rows.train, loss), {}};
  const Schema* schema = data.preprocessing.schema ? &*data.preprocessing.schema : nullptr;
  data.train = source.encode(schema, loss, rows.train);
  if (!stopping.empty()) data.stopping = source.encode(schema, loss, stopping);
  if (!rows.validation.empty()) data.scored = source.encode(schema, loss, rows.validation);
  if (validation) data.scored = SamplesState::of(*validation).encode(schema, loss);
  return data;
}

Index Entrant::data_bytes(const std::optional<Samples>& validation) const {
  const SamplesState& source = SamplesState::of(samples);
  const Index columns = source.inputs() + source.arrays.targets.cols + 1;
  return (source.rows() + (validation ? validation->rows() : 0)) * columns * Index{sizeof(float)};
}

FitContext Entrant::context(Index inputs, Index rows, std::uint64_t seed) const {
  const SamplesState& source = SamplesState::of(samples);
  const Index set_aside = std::llround(stopping_share * static_cast<double>(source.rows()));
  return {.variant = evaluation.variant,
          .inputs = inputs,
          .outputs = source.outputs(),
          .has_classes = source.has_classes(),
          .rows = rows,
          .final_rows = source.rows() - set_aside,
          .seed = seed};
}

Candidate Entrant::candidate(const Design& design, const FoldData& data, std::uint64_t seed) const {
  Candidate made = design(context(data.train.features.cols(), data.train.features.rows(), seed));
  require(made.loss.index() == loss.index(), "the design gave it {} loss, and then {}", name(loss),
          name(made.loss));
  data.preprocessing.give_to(made.model);
  made.seed = seed;
  made.data = data.train;
  made.train_rows = made.validation_rows = {};
  made.fit.validation = data.stopping;
  return made;
}

}  // namespace lamina
