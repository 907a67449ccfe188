#include "train/checkpoint.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "data/file_errors.h"
#include "io/safetensors.h"

namespace lamina {
namespace {

constexpr const char* checkpoint_version_key = "lamina.checkpoint.version";
constexpr const char* checkpoint_key = "lamina.checkpoint";
constexpr std::string_view checkpoint_version = "1";
constexpr std::size_t figures_per_epoch = 10;

/// Calls `use(name, value)` for each number that changes as a fit runs.
template <class State, class Use>
void for_numbers(State& checkpoint, Use use) {
  auto& course = checkpoint.course;
  auto& clock = checkpoint.optimizer.clock;
  use("epochs_before", checkpoint.epochs_before);
  use("epoch", course.epoch);
  use("best_epoch", course.best_epoch);
  use("best_loss", course.best_loss);
  use("plateau_loss", course.cuts.lowest_loss);
  use("plateau_epochs", course.cuts.bad_epochs);
  use("first_step", clock.plan.first_step);
  use("step", clock.step);
  use("peak_rate", clock.plan.peak);
  use("beta1_power", clock.beta1_power);
  use("beta2_power", clock.beta2_power);
  use("first_correction", clock.factors.first);
  use("second_correction", clock.factors.second);
  use("loss_scale", clock.loss_scale);
  use("calm_steps", clock.calm_steps);
}

/// Calls `use(name, spec, values)` for each tensor that the job's checkpoints have.
template <class State, class Use>
void for_tensors(const Job& job, State& checkpoint, Use use) {
  const UpdateRule rule = update_rule(*job.optimizer);
  for (std::size_t i = 0; i < job.graph.tensors().size(); ++i) {
    const TensorSpec& spec = job.graph.tensors()[i];
    use("weights." + spec.name(), spec, checkpoint.weights[i]);
    if (checkpoint.course.patience > 0) use("best." + spec.name(), spec, checkpoint.best[i]);
    if (!job.trains(spec)) continue;
    if (rule.keeps_first) use("first." + spec.name(), spec, checkpoint.optimizer.first[i]);
    if (rule.keeps_second) use("second." + spec.name(), spec, checkpoint.optimizer.second[i]);
  }
}

std::vector<double> figures_of(const std::vector<Epoch>& epochs) {
  std::vector<double> figures;
  figures.reserve(epochs.size() * figures_per_epoch);
  for (const Epoch& epoch : epochs) {
    figures.insert(figures.end(), {epoch.rate, epoch.seconds});
    for (const Metrics& each : {epoch.train, epoch.validation.value_or(Metrics{NAN})}) {
      figures.insert(figures.end(), {each.loss, each.accuracy.value_or(NAN), each.mse.value_or(NAN),
                                     each.r2.value_or(NAN)});
    }
  }
  return figures;
}

std::vector<Epoch> epochs_of(std::span<const double> figures) {
  const auto unless_nan = [](double x) { return std::isnan(x) ? std::nullopt : std::optional(x); };
  const auto metrics = [&](std::span<const double> at) {
    return Metrics{at[0], unless_nan(at[1]), unless_nan(at[2]), unless_nan(at[3])};
  };
  std::vector<Epoch> epochs;
  for (; figures.size() >= figures_per_epoch; figures = figures.subspan(figures_per_epoch)) {
    Epoch& epoch = epochs.emplace_back(
        Epoch{std::ssize(epochs) + 1, metrics(figures.subspan(2)), {}, figures[0], figures[1]});
    if (!std::isnan(figures[6])) epoch.validation = metrics(figures.subspan(6));
  }
  return epochs;
}

void require_same(const std::filesystem::path& path, const Settings& saved, const Settings& now) {
  for (const auto& [what, text] : saved) {
    const auto found = now.find(what);
    require(found != now.end() && found->second == text,
            "{}: cannot resume, as this run differs in its {}: {}, where the checkpoint has {}",
            path.string(), what, found == now.end() ? "none" : found->second, text);
  }
}

void read_numbers(const std::filesystem::path& path, const std::string& text,
                  const Settings& settings, Checkpoint& checkpoint) {
  try {
    const auto json = nlohmann::json::parse(text);
    require_same(path, json.at("settings").get<Settings>(), settings);
    for_numbers(checkpoint, [&](const char* name, auto& value) { json.at(name).get_to(value); });
  } catch (const nlohmann::json::exception& error) {
    data::refuse(path, "damaged checkpoint: {}", error.what());
  }
}

void read_tensors(const std::filesystem::path& path, const Job& job, std::vector<Tensor> tensors,
                  Checkpoint& checkpoint) {
  std::map<std::string, Tensor> by_name;
  for (Tensor& tensor : tensors) by_name[std::string(tensor.name)] = std::move(tensor);
  checkpoint.weights = checkpoint.best = checkpoint.optimizer.first = checkpoint.optimizer.second =
      Weights(job.graph.tensors().size());
  for_tensors(job, checkpoint, [&](const std::string& name, const TensorSpec& spec, auto& values) {
    const auto found = by_name.find(name);
    if (found == by_name.end() || found->second.shape != spec.shape)
      data::refuse(path, "damaged checkpoint: tensor '{}' is missing or has the wrong shape", name);
    values = std::move(found->second.values);
  });
}

bool counts_agree(const Checkpoint& checkpoint) {
  constexpr Index most = Index{1} << 62;
  const Course& course = checkpoint.course;
  const Clock& clock = checkpoint.optimizer.clock;
  const auto within = [](Index value, Index low, Index high) {
    return value >= low && value <= high;
  };
  return course.epoch >= 1 && course.epoch == std::ssize(checkpoint.epochs) &&
         within(course.best_epoch, course.patience > 0 ? 1 : 0, course.epoch) &&
         within(course.cuts.bad_epochs, 0, course.epoch) &&
         within(checkpoint.epochs_before, 0, most) && within(clock.plan.first_step, 0, most) &&
         clock.step == clock.plan.first_step + course.epoch * course.pass.batches;
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Job& job, const Settings& settings,
                     const Checkpoint& checkpoint) {
  nlohmann::json json = {{"settings", settings}};
  for_numbers(checkpoint, [&](const char* name, auto value) { json[name] = value; });
  io::TensorFile file;
  file.metadata = {{checkpoint_version_key, std::string(checkpoint_version)},
                   {checkpoint_key, json.dump()}};
  file.doubles["history"] = figures_of(checkpoint.epochs);
  for_tensors(job, checkpoint,
              [&](const std::string& name, const TensorSpec& spec, const auto& values) {
                file.tensors.push_back({name, spec.shape, values});
              });
  io::write_safetensors(path, file);
}

Checkpoint load_checkpoint(const std::filesystem::path& path, const Job& job,
                           const Settings& settings, const Course& start, const RatePlan& plan) {
  io::TensorFile file = io::read_safetensors(path, io::Doubles::kept);
  const auto version = file.metadata.find(checkpoint_version_key);
  if (version == file.metadata.end()) data::refuse(path, "is not a checkpoint");
  if (version->second != checkpoint_version) {
    data::refuse(path, "is a checkpoint of version {}, and this release reads version {}",
                 version->second, checkpoint_version);
  }
  Checkpoint checkpoint;
  checkpoint.course = start;
  checkpoint.optimizer.clock = Clock(update_rule(*job.optimizer), job.precision == Precision::fp16);
  checkpoint.optimizer.clock.plan = plan;
  read_numbers(path, file.metadata[checkpoint_key], settings, checkpoint);
  read_tensors(path, job, std::move(file.tensors), checkpoint);
  checkpoint.epochs = epochs_of(file.doubles["history"]);
  if (!counts_agree(checkpoint))
    data::refuse(path, "damaged checkpoint: its counts of epochs and steps disagree");
  return checkpoint;
}

}  // namespace lamina
