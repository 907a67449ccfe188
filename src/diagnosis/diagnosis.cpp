#include "lamina/diagnosis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "base/figures.h"
#include "diagnosis/rules.h"

namespace lamina {
namespace diagnostics {
namespace {

/// A finding is left out where another explains it, since its advice would mislead.
std::vector<Verdict> verdicts(const Evidence& evidence) {
  const Verdict bounded = bounded_output(evidence);
  const Verdict stacked = stacked_linear_layers(evidence);
  const Verdict exploding = exploding_gradients(evidence);
  if (const Verdict failed = diverged(evidence)) return {failed, bounded, stacked, exploding};

  if (evidence.train.constant == 0) return {bounded, stacked};
  const Verdict dead = dead_relus(evidence);
  const Verdict vanishing = bounded || dead ? Verdict() : vanishing_gradients(evidence);
  const Verdict saturated = bounded ? Verdict() : saturated_units(evidence);
  const bool blocked = bounded || (has_stalled(evidence) &&
                                   (stacked || dead || exploding || vanishing || saturated));
  return {bounded,
          stacked,
          dead,
          exploding,
          vanishing,
          saturated,
          bounded ? Verdict() : not_converged(evidence),
          blocked ? Verdict() : underfitting(evidence),
          overfitting(evidence),
          no_better_than_mean(evidence)};
}

std::string overview(const Evidence& evidence) {
  if (evidence.failure)
    return "The model is back at its starting weights, and any figures are theirs.";
  if (!std::isfinite(evidence.train.model)) return "The model cannot be scored.";
  if (evidence.train.constant == 0) return "Every training row has the same target.";
  const Losses& train = evidence.train;
  std::string text;
  if (const auto& held = evidence.validation; held && evidence.folds_train_loss) {
    text = fmt::format(
        "The winner's training loss is {}, and its fits in the sweep had {} on the rows held out, "
        "where {} would give about {}.",
        figure(train.model), figure(held->model), evidence.baseline, figure(train.constant));
  } else if (held) {
    text = fmt::format(
        "The loss is {} on the training rows and {} on the validation rows, where {} would give {} "
        "and {}.",
        figure(train.model), figure(held->model), evidence.baseline, figure(train.constant),
        figure(held->constant));
  } else {
    text = fmt::format(
        "The training loss is {}, where {} would give {}. With no validation rows, overfitting "
        "cannot be seen.",
        figure(train.model), evidence.baseline, figure(train.constant));
  }
  if (has_doubtful_gap(evidence))
    text += " That gap is wide, but there are too few rows to tell overfitting from chance.";
  if (evidence.epochs < 2) text += " It takes two epochs to see whether training has converged.";
  if (evidence.layers.empty()) text += " The model is large, so its layers were not inspected.";
  return text;
}

/// Inspecting makes a few copies of the parameters, at about 40 ms a million.
bool is_worth_inspecting(const Evidence& evidence) {
  const bool is_ill = diverged(evidence) || fits_poorly(evidence);
  return evidence.model.parameter_count() <= Index{1} << (is_ill ? 26 : 21);
}

Diagnosis judge(Evidence evidence, const InspectOptions& inspect) {
  if (is_worth_inspecting(evidence))
    evidence.layers = inspect_layers(evidence.model, evidence.rows, inspect);
  Diagnosis diagnosis = {{}, overview(evidence), evidence.train, evidence.validation};
  for (Verdict& verdict : verdicts(evidence)) {
    if (verdict) diagnosis.findings.push_back(std::move(*verdict));
  }
  diagnosis.layers = std::move(evidence.layers);
  return diagnosis;
}

/// `text` in lines beside a margin, the first of which holds `label`.
std::string paragraph(std::string_view label, std::string_view text) {
  constexpr std::size_t margin = 12;
  constexpr std::size_t columns = 100;
  std::string lines;
  std::string line = fmt::format("{:<{}}", label, margin - 1);
  for (const auto part : text | std::views::split(' ')) {
    const std::string_view word(part);
    if (line.size() >= margin && line.size() + 1 + word.size() > columns)
      lines += std::exchange(line, std::string(margin - 1, ' ')) + '\n';
    line += fmt::format(" {}", word);
  }
  return lines + line + '\n';
}

}  // namespace
}  // namespace diagnostics

std::string_view name(Problem problem) {
  constexpr auto names = std::to_array<std::string_view>(
      {"diverged", "bounded_output", "stacked_linear_layers", "dead_relus", "exploding_gradients",
       "vanishing_gradients", "saturated_units", "not_converged", "underfitting", "overfitting",
       "no_better_than_mean"});
  return names.at(std::to_underlying(problem));
}

const Finding* Diagnosis::find(Problem problem) const {
  const auto found = std::ranges::find(findings, problem, &Finding::problem);
  return found == findings.end() ? nullptr : &*found;
}

Diagnosis diagnose(const Model& model, const History& history, const DataView& train,
                   const DiagnosisOptions& options) {
  return diagnostics::judge(diagnostics::gather(model, history, train, options), options.inspect);
}

Diagnosis diagnose(const SweepResult& result, const DiagnosisOptions& options) {
  return diagnostics::judge(diagnostics::gather(result, options), options.inspect);
}

std::string to_string(const Diagnosis& diagnosis) {
  using diagnostics::paragraph;
  if (diagnosis.findings.empty())
    return paragraph("diagnosis", "Nothing looks wrong. " + diagnosis.overview);
  std::string text;
  for (const Finding& finding : diagnosis.findings) {
    text += paragraph("diagnosis", finding.summary) + paragraph("  evidence", finding.evidence) +
            paragraph("  try", finding.advice);
  }
  return text;
}

}  // namespace lamina
