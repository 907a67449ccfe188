#pragma once

// How sweeps and curves are printed.

#include <span>
#include <string>

#include "common.h"

namespace lamina::cli {

/// The keys that sweeps and curves share.
Json to_json(const Study& study);
Json to_json(const Variant& variant);
Json to_json(const Evaluation& evaluation, Criterion criterion);

/// A row for each, with its settings and scores. With `ranked`, the rows are numbered.
std::string table_of(std::span<const Evaluation> evaluations, Criterion criterion, bool ranked);

/// How many models were trained, and how.
std::string describe(const Study& study);

/// Throws if the study was interrupted, or if none of its evaluations has a score.
void conclude(const Study& study, std::span<const Evaluation> evaluations);

}  // namespace lamina::cli
