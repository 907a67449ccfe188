// Losses, optimizers, schedules and initializers from the text that every interface takes.

#include <array>

#include "base/names.h"
#include "base/overloaded.h"
#include "graph/item.h"
#include "lamina/loss.h"
#include "lamina/model.h"
#include "lamina/optimizer.h"
#include "lamina/schedule.h"

namespace lamina {
namespace {

/// In the order of the variant's alternatives.
template <class Variant>
using NamesOf = std::array<std::string_view, std::variant_size_v<Variant>>;

constexpr NamesOf<Loss> loss_names = {"mse", "l1", "huber", "bce", "cross_entropy"};
constexpr NamesOf<Optimizer> optimizer_names = {"sgd", "adam", "adamw", "rmsprop"};
constexpr NamesOf<Schedule> schedule_names = {"constant", "step", "cosine", "plateau"};

/// The alternative at this position, with its default settings.
template <class... Alternatives>
void choose(std::variant<Alternatives...>& variant, std::size_t position) {
  variant = std::array{std::variant<Alternatives...>(Alternatives{})...}.at(position);
}

template <class Variant>
Variant alternative_named(const NamesOf<Variant>& names, std::string_view name,
                          std::string_view what) {
  Variant variant;
  choose(variant, find_name(names, name, what));
  return variant;
}

}  // namespace

std::string_view name(const Loss& loss) { return loss_names.at(loss.index()); }

Loss parse_loss(std::string_view name) { return alternative_named<Loss>(loss_names, name, "loss"); }

Optimizer parse_optimizer(std::string_view name) {
  return alternative_named<Optimizer>(optimizer_names, name, "optimizer");
}

Schedule parse_schedule(std::string_view text) {
  Item item(text, "the schedule");
  const auto take = [&](auto&... settings) { ((settings = item.number_or(settings)), ...); };
  auto schedule = alternative_named<Schedule>(schedule_names, item.name(), "schedule");
  match(
      schedule, [](ConstantRate&) {}, [&](StepDecay& step) { take(step.epochs, step.factor); },
      [&](Cosine& cosine) { take(cosine.floor); },
      [&](Plateau& plateau) { take(plateau.patience, plateau.factor, plateau.threshold); });
  item.finish();
  return schedule;
}

Initializer parse_initializer(std::string_view text, std::uint64_t seed) {
  constexpr std::array<std::string_view, 4> schemes = {"pytorch", "kaiming", "xavier", "normal"};
  Item item(text, "the initializer");
  Initializer initializer = {
      .scheme = static_cast<Initializer::Scheme>(find_name(schemes, item.name(), "initializer")),
      .seed = seed};
  if (initializer.scheme == Initializer::Scheme::normal)
    initializer.deviation = item.number_or(initializer.deviation);
  item.finish();
  return initializer;
}

}  // namespace lamina
