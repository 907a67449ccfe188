#pragma once

// The layers as a textbook gives them. Nothing here is shared with the code that it judges.

#include <cstdint>

#include "backend/reference/table.h"
#include "lamina/layers.h"

namespace lamina::reference {

Table activate(Activation activation, const Table& x);
Table slopes(Activation activation, const Table& x);

/// What dropout multiplies each element by: 0, or 1 / (1 - rate).
Table dropout_factors(const Table& like, float rate, std::uint64_t seed, Index layer, Index step);

Table softmax(const Table& logits);

/// Each column's mean and biased variance, as rows.
struct ColumnStatistics {
  Table mean;
  Table variance;
};

ColumnStatistics column_statistics(const Table& x);
Table standardize_columns(const Table& x, const ColumnStatistics& statistics, double eps);
Table standardize_rows(const Table& x, double eps);

/// Moves BatchNorm's running statistics towards those of the batch x.
void track(const Table& x, double momentum, ColumnStatistics& running);

struct NormGradients {
  Table input;
  Table weight;
  Table bias;
};

NormGradients batch_norm_gradients(const Table& x, const Table& weight, const Table& dy,
                                   double eps);
NormGradients layer_norm_gradients(const Table& x, const Table& weight, const Table& dy,
                                   double eps);

}  // namespace lamina::reference
