#include "train/settings.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <array>

#include "base/overloaded.h"

namespace lamina {
namespace {

class Checksum {
 public:
  void add(std::span<const float> values) {
    if (values.empty()) return;  // zlib takes a null pointer as a call to start again.
    sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(values.data()), values.size_bytes());
  }

  void add(MatrixView view) {
    if (view.empty() || view.data == nullptr || view.memory != Memory::host) return;
    const Index run = view.stride == view.cols ? view.rows : 1;
    for (Index row = 0; row < view.rows; row += run)
      add(std::span(view.data + row * view.stride, run * view.cols));
  }

  [[nodiscard]] std::string text() const { return fmt::format("checksum {:08x}", sum_); }

 private:
  uLong sum_ = 0;
};

std::string describe_scaling(const ModelState& model) {
  Checksum sum;
  for (const Scaling* scaling : {&model.feature_scaling, &model.target_scaling}) {
    sum.add(scaling->mean);
    sum.add(scaling->deviation);
  }
  return sum.text();
}

std::string describe(const UpdateRule& rule) {
  constexpr std::array kinds = {"sgd", "adam", "rmsprop"};
  return fmt::format("{}{}, betas {},{}, eps {}, decay {} and {} decoupled",
                     kinds.at(static_cast<std::size_t>(rule.kind)),
                     rule.nesterov ? ", nesterov" : "", rule.beta1, rule.beta2, rule.eps, rule.l2,
                     rule.decoupled);
}

std::string describe(const Schedule& schedule) {
  return match(
      schedule, [](const ConstantRate&) { return std::string("constant"); },
      [](const StepDecay& step) { return fmt::format("step:{}:{}", step.epochs, step.factor); },
      [](const Cosine& cosine) { return fmt::format("cosine:{}", cosine.floor); },
      [](const Plateau& plateau) {
        return fmt::format("plateau:{}:{}:{}", plateau.patience, plateau.factor, plateau.threshold);
      });
}

}  // namespace

std::string checksum_of(const DataView& data) {
  Checksum sum;
  for (const MatrixView part : {data.features, data.targets, data.weights}) sum.add(part);
  return fmt::format("{} rows, {}", data.rows(), sum.text());
}

std::string checksum_of(const Weights& weights) {
  Checksum sum;
  for (const std::vector<float>& tensor : weights) sum.add(tensor);
  return sum.text();
}

std::string describe_loss(const Loss& loss, Index outputs) {
  const LossRule rule = loss_rule(loss, outputs);
  return fmt::format("{}, delta {}, smoothing {}, weights [{}]", name(loss), rule.delta,
                     rule.smoothing, fmt::join(column_weights(loss), ","));
}

Settings settings_of(const Job& job, const ModelState& model) {
  return {{"network", fmt::format("{}>{}", job.graph.inputs(), to_string(job.graph.layers()))},
          {"frozen layers", fmt::format("[{}]", fmt::join(job.frozen, ","))},
          {"loss", describe_loss(job.loss, job.graph.outputs())},
          {"optimizer", describe(update_rule(*job.optimizer))},
          {"clipping", fmt::to_string(job.clip_norm)},
          {"precision", std::string(name(job.precision))},
          {"seed", fmt::to_string(job.seed)},
          {"units", describe_scaling(model)}};
}

Settings settings_of(const Fit& fit) {
  const FitOptions& options = fit.options();
  const auto yes_if = [](bool condition) { return condition ? "yes" : "no"; };
  Settings settings = settings_of(fit.session().job(), fit.session().model());
  settings.insert(
      {{"learning rate", fmt::to_string(fit.plan().peak)},
       {"schedule", describe(options.schedule)},
       {"warm-up", fmt::to_string(options.warmup_steps)},
       {"batch size", fmt::to_string(fit.course().pass.batch_rows)},
       {"shuffling", yes_if(options.shuffle)},
       {"early stopping", yes_if(options.patience > 0)},
       {"training data", checksum_of(fit.train().data)},
       {"validation data", fit.validation() ? checksum_of(fit.validation()->data) : "none"}});
  return settings;
}

}  // namespace lamina
