#include "settings.h"

#include <nanobind/stl/pair.h>

#include <cstdint>

namespace lamina::python {
namespace {

/// Reads whichever of these members the choice has.
template <class Choice>
void read_optimizer(const Settings& fields, Choice& chosen) {
  fields.read("lr", chosen.lr);
  fields.read("weight_decay", chosen.weight_decay);
  if constexpr (requires { chosen.momentum; }) fields.read("momentum", chosen.momentum);
  if constexpr (requires { chosen.nesterov; }) fields.read("nesterov", chosen.nesterov);
  if constexpr (requires { chosen.decoupled; }) fields.read("decoupled", chosen.decoupled);
  if constexpr (requires { chosen.alpha; }) fields.read("alpha", chosen.alpha);
  if constexpr (requires { chosen.eps; }) fields.read("eps", chosen.eps);
  if constexpr (requires { chosen.beta1; }) {
    if (const auto betas = fields.find<std::pair<double, double>>("betas"))
      std::tie(chosen.beta1, chosen.beta2) = *betas;
  }
}

}  // namespace

void Settings::refuse(const char* name) const {
  const std::string value = nb::repr((*this)[name]).c_str();
  throw nb::type_error((std::string(name) + " cannot be " + value).c_str());
}

std::pair<std::string, Settings> Settings::choice(const char* name) const {
  const nb::object given = (*this)[name];
  // lamina._settings has the union of the classes that may be given, as Loss for "loss".
  const nb::object classes =
      nb::module_::import_("lamina._settings").attr(nb::str(name).attr("title")());
  if (!nb::isinstance(given, classes)) refuse(name);
  return {nb::cast<std::string>(given.attr("_kind")),
          Settings(nb::cast<nb::dict>(given.attr("__dict__")))};
}

std::optional<Loss> Settings::loss() const {
  if ((*this)["loss"].is_none()) return std::nullopt;
  const auto [kind, fields] = choice("loss");
  Loss loss = parse_loss(kind);
  if (auto* huber = std::get_if<Huber>(&loss)) fields.read("delta", huber->delta);
  if (auto* bce = std::get_if<BCEWithLogits>(&loss))
    fields.read("positive_weights", bce->positive_weights);
  if (auto* entropy = std::get_if<CrossEntropy>(&loss)) {
    fields.read("class_weights", entropy->class_weights);
    fields.read("label_smoothing", entropy->label_smoothing);
  }
  return loss;
}

std::optional<Optimizer> Settings::optimizer() const {
  if ((*this)["optimizer"].is_none()) return std::nullopt;
  const auto [kind, fields] = choice("optimizer");
  Optimizer optimizer = parse_optimizer(kind);
  std::visit([&](auto& chosen) { read_optimizer(fields, chosen); }, optimizer);
  return optimizer;
}

std::optional<Schedule> Settings::schedule() const {
  if ((*this)["schedule"].is_none()) return std::nullopt;
  const auto [kind, fields] = choice("schedule");
  Schedule schedule = parse_schedule(kind);
  if (auto* decay = std::get_if<StepDecay>(&schedule)) {
    fields.read("epochs", decay->epochs);
    fields.read("factor", decay->factor);
  }
  if (auto* cosine = std::get_if<Cosine>(&schedule)) fields.read("floor", cosine->floor);
  if (auto* plateau = std::get_if<Plateau>(&schedule)) {
    fields.read("patience", plateau->patience);
    fields.read("factor", plateau->factor);
    fields.read("threshold", plateau->threshold);
  }
  return schedule;
}

std::optional<Index> Settings::batch_size() const {
  if ((*this)["batch_size"].equal(nb::str("all"))) return FitOptions::all_rows;
  const auto rows = find<Index>("batch_size");
  if (rows.value_or(1) < 1)
    throw Error(ErrorKind::invalid_argument, "batch_size must be at least 1, or 'all'");
  return rows;
}

Initializer Settings::initializer() const {
  return parse_initializer(find<std::string>("initializer").value_or("pytorch"),
                           find<std::uint64_t>("seed").value_or(0));
}

Conditions Settings::conditions() const {
  Conditions conditions = {parse_device(find<std::string>("device").value_or("auto")),
                           parse_precision(find<std::string>("precision").value_or("fp32")),
                           parse_path(find<std::string>("path").value_or("auto"))};
  read("threads", conditions.device.threads);
  if (const auto stream = find<std::uintptr_t>("stream").value_or(0)) {
    if (conditions.device.kind != Device::Kind::cuda)
      throw Error(ErrorKind::invalid_argument, "a stream needs its device, as in device='cuda:0'");
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python knows a stream by its address.
    conditions.device.stream = reinterpret_cast<void*>(stream);
  }
  read("seed", conditions.seed);
  read("stopping_share", conditions.stopping_share);
  return conditions;
}

}  // namespace lamina::python
