#include "sweep/pooling.h"

#include <algorithm>
#include <cstring>
#include <ranges>

namespace lamina {
namespace {

/// One rank's part of the study. A Tidings for each entrant follows it.
struct Effort {
  Index models;
  Index waves;
  bool stopped;
};

/// Its scores follow it, and then the message of its failure.
struct Tidings {
  Index fits_done;
  Index parameters;
  std::size_t scores;
  bool has_failed;
  FitName failed_fit;
  ErrorKind kind;
  std::size_t message_bytes;
};

template <class Value>
void put(std::string& bytes, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Value>
Value take(std::string_view& bytes) {
  Value value{};
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

void put_results(std::string& bytes, const Entrant& entrant) {
  const Evaluation& own = entrant.evaluation;
  const Error failure = own.failure.value_or(Error({}, ""));
  const std::string_view message = failure.what();
  put(bytes, Tidings{entrant.fits_done, own.parameters, own.fits.size(), own.failure.has_value(),
                     entrant.failed_fit, failure.kind(), message.size()});
  for (const FoldScores& scores : own.fits) put(bytes, scores);
  bytes += message;
}

void take_results(std::string_view& bytes, Entrant& entrant) {
  const auto other = take<Tidings>(bytes);
  Evaluation& evaluation = entrant.evaluation;
  entrant.fits_done += other.fits_done;
  evaluation.parameters = std::max(evaluation.parameters, other.parameters);
  for (std::size_t i = 0; i < other.scores; ++i) evaluation.fits.push_back(take<FoldScores>(bytes));
  if (other.has_failed)
    entrant.fail(other.failed_fit, {other.kind, std::string(bytes.substr(0, other.message_bytes))});
  bytes.remove_prefix(other.message_bytes);
}

}  // namespace

void pool_results(const Ranks& ranks, std::deque<Entrant>& entrants, Study& study) {
  std::string own;
  put(own, Effort{study.models, study.waves, study.stopped});
  for (const Entrant& entrant : entrants) put_results(own, entrant);

  for (const auto& [rank, text] : std::views::enumerate(ranks.gather_text(std::move(own)))) {
    if (rank == ranks.own()) continue;
    std::string_view bytes = text;
    const auto effort = take<Effort>(bytes);
    study.models += effort.models;
    study.waves += effort.waves;
    study.stopped = study.stopped || effort.stopped;
    for (Entrant& entrant : entrants) take_results(bytes, entrant);
  }
  for (Entrant& entrant : entrants) {
    std::ranges::sort(entrant.evaluation.fits, {},
                      [](const FoldScores& fit) { return FitName{fit.fold, fit.repeat}; });
  }
}

}  // namespace lamina
