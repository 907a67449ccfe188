#pragma once

// Where a schema's columns and a caller's rows are in a table.

#include <span>
#include <vector>

#include "data/table/table_state.h"
#include "lamina/schema.h"

namespace lamina::data {

/// Refuses a schema that contradicts itself, as one from a damaged file may.
void check_schema(const Schema& schema);

/// The table that holds the targets. Refuses labels for some other number of rows.
const Table& target_table(const Labelled& data);

/// The positions of `data.targets` in that table.
std::vector<Index> named_targets(const Labelled& data);

std::vector<Index> feature_positions(const Schema& schema, const Labelled& data);
std::vector<Index> target_positions(const Schema& schema, const Labelled& data);

/// A list of a table's rows, or all of them if it is empty.
class ChosenRows {
 public:
  ChosenRows(const Table& table, std::span<const Index> list);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index operator[](Index i) const { return list_.empty() ? i : list_[i]; }

 private:
  std::span<const Index> list_;
  Index size_;
};

}  // namespace lamina::data
