// The ops around the layers: batches, losses, outputs and updates.

#include <utility>

#include "backend/reference/layers.h"
#include "backend/reference/losses.h"
#include "backend/reference/optimizers.h"
#include "plan/job.h"
#include "verify/random_fit.h"
#include "verify/trial.h"

namespace lamina::checks {
namespace {

using namespace reference;  // NOLINT(google-build-using-namespace)

Table negated(const Table& x) {
  return tabulate(x, [&](Index row, Index col) { return -x(row, col); });
}

/// Half the time absent.
struct RandomAffine {
  Operand offset;
  Operand factor;

  RandomAffine(Trial& trial, Index cols) {
    if (trial.dice.flip()) return;
    offset = trial.vector(trial.random(1, cols));
    factor = trial.vector(trial.random(1, cols, 0.5f, 2));
  }

  [[nodiscard]] Affine on_device() const { return {offset.floats(), factor.floats()}; }
  [[nodiscard]] Table apply(const Table& x) const {
    return times(plus(x, negated(offset.values)), factor.values);
  }
};

void gather(Trial& trial) {
  const Index position = trial.dice.from(0, 9);
  const Index total = position + trial.rows + trial.dice.from(0, 9);
  const Shuffle shuffle = trial.dice.flip() ? Shuffle(total, trial.dice.word(), 3) : Shuffle();
  const auto source = [&](Index cols) {
    return trial.matrix(trial.random(total, cols), Element::f32);
  };
  const auto at = [](const Operand& data) {
    return Cursor::Source{data.floats(), data.view.stride};
  };
  const auto batch_of = [&](const Operand& data) {
    return tabulate(trial.rows, data.view.cols, [&](Index row, Index col) {
      return data.values(shuffle(position + row), col);
    });
  };
  const Operand features = source(trial.cols);
  const Operand targets = source(trial.dice.from(1, 20));
  const Operand weights = source(1);
  const RandomAffine feature_scaling(trial, trial.cols);
  const RandomAffine target_scaling(trial, targets.view.cols);
  const View x = trial.blank(trial.rows, trial.cols, trial.element);
  const View y =
      trial.dice.from(0, 3) > 0 ? trial.blank(trial.rows, targets.view.cols, Element::f32) : View{};
  const Operand w = trial.dice.flip() ? trial.blank_vector(trial.rows) : Operand{};

  trial.expect("features", x, feature_scaling.apply(batch_of(features)));
  trial.expect("targets", y, target_scaling.apply(batch_of(targets)));
  trial.expect("weights", w.view, batch_of(weights));
  trial.run(
      {Gather{trial.place<Cursor>({{at(features), at(targets), at(weights), shuffle, position}}), x,
              feature_scaling.on_device(), y, target_scaling.on_device(), w.floats()}});
}

Table random_targets(Trial& trial, const Loss& loss, bool with_bad_label) {
  if (!std::holds_alternative<CrossEntropy>(loss)) {
    return classifies(loss) ? trial.random(trial.rows, trial.cols, 0, 1)
                            : trial.random(trial.rows, trial.cols);
  }
  Table labels = tabulate(trial.rows, 1, [&](Index, Index) {
    return static_cast<double>(trial.dice.from(0, trial.cols - 1));
  });
  if (with_bad_label && trial.rows > 2)
    labels(1, 0) = trial.dice.flip() ? 0.5 : static_cast<double>(trial.cols);
  return labels;
}

void compare_totals(Trial& trial, const Totals* placed, const Totals& want) {
  std::vector<Totals> slots(trial.total_slots());
  trial.read(placed, slots);
  Totals got;
  for (const Totals& slot : slots) got.add(slot);
  trial.compare("the loss", got.loss, want.loss);
  trial.compare("the divisor", got.divisor, want.divisor);
  trial.compare("the score", got.score, want.score);
  trial.compare("the number of answers", got.answers, want.answers);
  trial.compare("the number of bad labels", got.bad_labels, want.bad_labels);
}

void loss(Trial& trial, LossKind kind, bool trains) {
  const Loss loss = random_loss(trial.dice, kind, trial.cols);
  const bool labels = kind == LossKind::cross_entropy;
  const Operand outputs = trial.activations(-8, 8);
  const Operand bias = trial.dice.flip() ? trial.column_vector() : Operand{};
  const Operand row_weights =
      trial.vector(trial.random(trial.dice.flip() ? trial.rows : 0, 1, 0.1f, 3));
  const Operand targets = trial.matrix(random_targets(trial, loss, !trains), Element::f32);

  // For regression, the columns are the units that the totals are taken in.
  const std::vector<float> weights = column_weights(loss);
  const Table units =
      trial.random(!classifies(loss) && trial.dice.flip() ? 1 : 0, trial.cols, 0.5f, 3);
  const Operand columns = trial.vector(
      classifies(loss) ? Table{1, std::ssize(weights), {weights.begin(), weights.end()}} : units);

  const LossResult result = compute_loss(loss, times(plus(outputs.values, bias.values), units),
                                         times(targets.values, units), row_weights.values);
  ComputeLoss op = {loss_rule(loss, trial.cols),
                    outputs.view,
                    targets.view,
                    trial.place(std::vector<Totals>(trial.total_slots())),
                    bias.floats(),
                    row_weights.floats(),
                    columns.floats()};
  std::vector<Op> ops;
  if (trains) {
    // With a loss scale the gradient is near 1, and errors show. The random fits go without one.
    constexpr double scale = 0.5;
    Table want = in_scaled_units(loss, result.gradient, units);
    for (double& value : want.values)
      value *= scale * static_cast<double>(trial.rows * (labels ? 1 : trial.cols));
    const Operand sums = bias.view ? trial.blank_vector(trial.cols) : Operand{};
    op.gradient = trial.result_for(outputs);
    op.bias_gradient = sums.floats();
    op.loss_scale = trial.vector({1, 1, {scale}}).floats();
    if (op.row_weights || (labels && op.columns)) {
      auto* inverse = trial.place<float>({0});
      ops.emplace_back(SumWeights{targets.view, op.row_weights, labels ? op.columns : nullptr,
                                  trial.cols, inverse});
      op.inverse_weight = inverse;
    }
    trial.expect("the gradient", op.gradient, want);
    // A kernel may sum the gradient after rounding it.
    const double rounding = trial.element == Element::f32 ? 1 : 1000;
    trial.expect_flat("the bias gradient", sums.view, column_sums(want),
                      rounding * std::sqrt(trial.rows));
  }
  ops.emplace_back(op);
  trial.run(ops);
  compare_totals(trial, op.totals, result.totals);
}

void outputs(Trial& trial) {
  const Operand x = trial.activations();
  const Operand bias = trial.dice.flip() ? trial.column_vector() : Operand{};
  const RandomAffine scaling(trial, trial.cols);
  const bool sigmoid = trial.dice.flip();
  const View y = trial.blank(trial.rows, trial.cols, Element::f32);
  const Table want =
      plus(times(plus(x.values, bias.values), scaling.factor.values), scaling.offset.values);
  trial.expect("y", y, sigmoid ? activate(Sigmoid{}, want) : want);
  trial.run({Emit{x.view, y, bias.floats(), scaling.on_device(), sigmoid}});
}

void probabilities(Trial& trial) {
  const Operand x = trial.activations(90, 100);
  const Operand bias = trial.dice.flip() ? trial.column_vector() : Operand{};
  const View y = trial.blank(trial.rows, trial.cols, Element::f32);
  trial.expect("y", y, softmax(plus(x.values, bias.values)));
  trial.run({Softmax{x.view, y, bias.floats()}});
}

/// Three steps from one gradient, through a warm-up and into a cosine.
void updates(Trial& trial, Index which) {
  constexpr Index steps = 3;
  const Optimizer optimizer = random_optimizer(trial.dice, which);
  const UpdateRule rule = update_rule(optimizer);
  const Index size = round_up(trial.rows * trial.cols, vector_padding);
  const Operand parameters = trial.vector(trial.random(1, size));
  const Operand gradients = trial.vector(trial.random(1, size));
  const Operand first = trial.vector({rule.keeps_first ? 1 : 0, size});
  const Operand second = trial.vector({rule.keeps_second ? 1 : 0, size});
  const View rounded =
      trial.element == Element::f32 ? View{} : trial.blank_vector(size, trial.element).view;
  const float clip_norm =
      trial.dice.flip() ? trial.dice.between(0.5f, 2) * std::sqrt(static_cast<float>(size)) : 0;

  std::vector<Clock> clock = {Clock(rule, false)};
  clock[0].plan = {
      .peak = 0.3, .warmup_steps = trial.dice.from(0, 2), .cosine_steps = 4, .floor = 0.1};
  clock[0].factors.rate = static_cast<float>(scheduled_rate(clock[0].plan, 0));
  std::vector<Cursor> cursor(1);
  const Update op = {rule,
                     size,
                     parameters.floats(),
                     gradients.floats(),
                     first.floats(),
                     second.floats(),
                     rounded,
                     trial.place(clock),
                     trial.place(cursor),
                     trial.rows};

  Table want = parameters.values;
  Table clipped = gradients.values;
  const double clip = clip_factor({&clipped, 1}, clip_norm);
  for (double& value : clipped.values) value *= clip;
  reference::Moments moments = {{1, size}, {1, size}};
  for (Index step = 0; step < steps; ++step) {
    update(optimizer, scheduled_rate(clock[0].plan, step), step + 1, clipped, want, moments);
  }
  trial.expect("the parameters", parameters.view, want);
  trial.expect("their rounded copy", rounded, want);
  trial.expect("the first moment", first.view, moments.first);
  trial.expect("the second moment", second.view, moments.second, 1e-3);

  std::vector<Op> ops;
  if (clip_norm > 0)
    ops.emplace_back(InspectGradients{gradients.floats(), size, clip_norm, op.clock});
  ops.emplace_back(op);
  trial.run(ops, steps);
  trial.read(op.clock, clock);
  trial.read(op.cursor, cursor);
  trial.compare("the step count", static_cast<double>(clock[0].step), steps);
  trial.compare("the cursor", static_cast<double>(cursor[0].position),
                static_cast<double>(steps * trial.rows));
}

}  // namespace

std::vector<Check> step_checks() {
  std::vector<Check> checks = {
      {"gather", gather, true}, {"outputs", outputs}, {"softmax", probabilities}};
  for (const Loss& each :
       std::vector<Loss>{MSE{}, L1{}, Huber{}, BCEWithLogits{}, CrossEntropy{}}) {
    const LossKind kind = loss_rule(each, 1).kind;
    const bool large = kind == LossKind::mse || kind == LossKind::cross_entropy;
    checks.push_back(
        {fmt::format("{} score", name(each)), [=](Trial& trial) { loss(trial, kind, false); }});
    checks.push_back({fmt::format("{} gradient", name(each)),
                      [=](Trial& trial) { loss(trial, kind, true); }, large});
  }
  Index which = 0;
  for (const char* name : {"sgd", "adam", "adamw", "rmsprop"}) {
    checks.push_back({fmt::format("{} update", name),
                      [which](Trial& trial) { updates(trial, which); }, which == 0});
    ++which;
  }
  return checks;
}

}  // namespace lamina::checks
