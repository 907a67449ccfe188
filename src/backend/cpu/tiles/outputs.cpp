// What becomes of a tile of outputs: a loss with its gradient, or rows of results.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/tiles/outputs.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"
#include "backend/cpu/tiles/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::tiles::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

/// The softmax of a vector of rows, whose logits are `stride` apart.
struct RowSoftmax {
  Floats largest = -INFINITY;
  Floats best = 0.0f;  ///< The first class with that logit, or NaN.
  Floats sum = 0.0f;   ///< Of exp(logit - largest).

  HWY_INLINE RowSoftmax(const float* logits, Index stride, Index classes) {
    for (Index unit = 0; unit < classes; ++unit) {
      const Floats logit = load(logits + unit * stride);
      best = select(logit > largest, static_cast<float>(unit), best);
      largest = select(logit > largest, logit, largest);
    }
    for (Index unit = 0; unit < classes; ++unit)
      sum = sum + exp(load(logits + unit * stride) - largest);
    best = unless_nan(sum, best);
  }
};

HWY_INLINE void write_gradient(const Scoring& op, Index at, Floats gradient) {
  if (!op.trains) return;
  store(op.outputs.data + at, op.slopes != nullptr ? gradient * load(op.slopes + at) : gradient);
}

HWY_FLATTEN Totals score_classes(const Scoring& shared) {
  const Scoring op = shared;
  Floats loss = 0.0f;
  Floats divisor = 0.0f;
  Floats right = 0.0f;
  Floats answers = 0.0f;
  for (Index row = 0; row < op.length; row += lanes) {
    const Floats label = load(op.targets + row);
    const Floats weight = load(op.weights + row);
    Floats label_weight = 1.0f;
    for (Index unit = 0; op.columns != nullptr && unit < op.units; ++unit)
      label_weight = select(label == static_cast<float>(unit), op.columns[unit], label_weight);

    const RowSoftmax softmax(op.outputs.data + row, op.outputs.stride, op.units);
    const EntropyRow<Floats> entropy(op.rule, label_weight, softmax.sum, log(softmax.sum));
    Floats row_loss = softmax.sum * 0.0f;  // A NaN must show, whatever the weights.
    for (Index unit = 0; unit < op.units; ++unit) {
      const Index at = unit * op.outputs.stride + row;
      const Floats shifted = load(op.outputs.data + at) - softmax.largest;
      const LossTerm<Floats> term =
          entropy.term(shifted, exp(shifted), label == static_cast<float>(unit),
                       op.columns != nullptr ? op.columns[unit] : 1);
      row_loss = row_loss + term.loss;
      write_gradient(op, at, term.slope * weight);
    }
    loss = loss + weight * row_loss;
    divisor = divisor + weight * label_weight;
    right = right + select(softmax.best == label, weight, 0.0f);
    answers = answers + weight;
  }
  return {sum_of(loss), sum_of(divisor), sum_of(right), sum_of(answers)};
}

template <LossKind Kind>
HWY_FLATTEN Totals score_elements(const Scoring& shared) {
  const Scoring op = shared;
  const LossRule rule = {Kind, op.rule.delta};
  Floats loss = 0.0f;
  Floats score = 0.0f;
  Floats terms = 0.0f;
  for (Index unit = 0; unit < op.units; ++unit) {
    const Floats column = op.columns != nullptr ? op.columns[unit] : 1;
    // Summed by line first, so that rounding errors do not grow with the width.
    Floats line_loss = 0.0f;
    Floats line_score = 0.0f;
    terms = 0.0f;
    for (Index row = 0; row < op.length; row += lanes) {
      const Index at = unit * op.outputs.stride + row;
      const Floats weight = load(op.weights + row);
      const LossTerm<Floats> term =
          loss_term(rule, load(op.outputs.data + at), load(op.targets + at), column);
      line_loss = line_loss + weight * term.loss;
      line_score = line_score + weight * term.score;
      terms = terms + weight;
      write_gradient(op, at, term.slope * weight);
    }
    loss = loss + line_loss;
    score = score + line_score;
  }
  const double divisor = double{sum_of(terms)} * static_cast<double>(op.units);
  return {sum_of(loss), divisor, sum_of(score), divisor};
}

Bound<Scoring, Totals> bind_scoring(const Scoring& op) {
  switch (op.rule.kind) {
    case LossKind::mse: return {op, score_elements<LossKind::mse>};
    case LossKind::l1: return {op, score_elements<LossKind::l1>};
    case LossKind::huber: return {op, score_elements<LossKind::huber>};
    case LossKind::bce: return {op, score_elements<LossKind::bce>};
    case LossKind::cross_entropy: break;
  }
  return {op, score_classes};
}

HWY_INLINE void convert_outputs(const Results& op) {
  const auto for_units = [&](Index row, auto convert) {
    for (Index unit = 0; unit < op.units; ++unit) {
      float* at = op.outputs.line(unit) + row;
      store(at, convert(load(at), unit));
    }
  };
  for (Index row = 0; row < op.rows; row += lanes) {
    if (op.softmax) {
      const RowSoftmax softmax(op.outputs.data + row, op.outputs.stride, op.units);
      const Floats inverse = 1.0f / softmax.sum;
      for_units(row, [&](Floats x, Index) { return exp(x - softmax.largest) * inverse; });
    } else if (op.sigmoid) {
      for_units(row, [](Floats x, Index) { return SigmoidFormula<Floats>().value(x); });
    } else if (op.unscaling.factor != nullptr) {
      for_units(row, [&](Floats x, Index unit) {
        return x * op.unscaling.factor[unit] + op.unscaling.offset[unit];
      });
    }
  }
}

HWY_FLATTEN void write_results_here(const Results op) {
  convert_outputs(op);
  const Index whole_units = op.units / lanes * lanes;
  const Index whole_rows = op.rows / 4 * 4;
  if (whole_units > 0) transpose({op.outputs, whole_units, whole_rows, {op.to, op.units}});
  for (Index unit = 0; unit < op.units; ++unit) {
    const float* line = op.outputs.line(unit);
    for (Index row = unit < whole_units ? whole_rows : 0; row < op.rows; ++row)
      op.to[row * op.units + unit] = line[row];
  }
}

}  // namespace
}  // namespace lamina::cpu::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu::tiles {

HWY_EXPORT(bind_scoring);
Bound<Scoring, Totals> bind(const Scoring& op) { return HWY_DYNAMIC_DISPATCH(bind_scoring)(op); }

HWY_EXPORT(write_results_here);
void write_results(const Results& op) { HWY_DYNAMIC_DISPATCH(write_results_here)(op); }

}  // namespace lamina::cpu::tiles
#endif
