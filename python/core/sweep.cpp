#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "arrays.h"
#include "bindings.h"
#include "communicator.h"
#include "lamina/sweep.h"
#include "recipe.h"
#include "results.h"
#include "shared_model.h"
#include "tables.h"

namespace lamina::python {
namespace {

SampleOptions sample_options(Index classes, bool scale) {
  return {.classes = classes, .scale_features = scale, .scale_targets = scale};
}

/// These borrow the arrays.
Samples array_samples(const Data& data, Index classes, bool scale) {
  return without_gil(
      [&](Interpreter&) { return Samples(view_of(data), sample_options(classes, scale)); });
}

nb::tuple table_samples(const Table& features, const Table& targets,
                        const std::optional<Rows>& weights, nb::dict given) {
  using enum SchemaOptions::Task;
  const Settings settings(std::move(given));
  Labelled data = {features, {}, targets};
  settings.read("targets", data.targets);
  SchemaOptions options = {
      .task = settings.find<bool>("has_classes").value_or(false) ? classification : regression,
      .exact_text = true};
  settings.read("categorical", options.categorical);
  const bool scale = settings.find<bool>("scale").value_or(true);

  Remarks remarks;
  Samples samples = without_gil([&](Interpreter&) {
    const Schema schema = infer_schema(data, options, &remarks);
    // Only to hear of the gaps, which each fit fills from its own rows.
    const std::vector<Index> rows = schema.labelled_rows(data, &remarks);
    std::ignore = schema.fitted(data, rows).encode_features(features, rows, &remarks);
    return Samples(data, schema, sample_options(0, scale),
                   weights ? Matrix(view_of(*weights)) : Matrix());
  });
  return nb::make_tuple(std::move(samples), to_python(remarks));
}

nb::object trained(Winner winner) {
  return nb::make_tuple(std::make_unique<SharedModel>(std::move(winner.model)),
                        to_python(winner.history));
}

nb::object train(const Samples& samples, nb::dict given) {
  const Settings settings(std::move(given));
  const Recipe recipe(settings);
  const Conditions conditions = settings.conditions();
  return trained(without_gil([&](Interpreter& interpreter) {
    return fit_samples(
        samples, [&](const FitContext& fit) { return recipe.candidate(fit, conditions); },
        conditions, [&] { return interpreter.has_raised(); });
  }));
}

/// Python's values for a variant, which `look_up` finds from its texts.
nb::dict values_of(const Variant& variant, nb::handle look_up) {
  nb::dict texts;
  for (const auto& [name, text] : variant.settings) texts[name.c_str()] = text;
  return nb::cast<nb::dict>(look_up(texts));
}

SweepResult run_sweep(const Samples& samples, const Grid& grid, nb::handle look_up,
                      const nb::dict& given) {
  const Settings settings(given);
  SweepOptions options = {.held_out = settings.find<double>("held_out"),
                          .conditions = settings.conditions()};
  settings.read("folds", options.folds);
  settings.read("repeats", options.repeats);
  settings.read("refit", options.refit);
  options.communicator = communicator_in(settings);
  if (const auto criterion = settings.find<std::string>("criterion"))
    options.criterion = parse_criterion(*criterion);
  const nb::object on_progress = settings["on_progress"];

  return without_gil([&](Interpreter& interpreter) {
    options.should_stop = [&] { return interpreter.has_raised(); };
    if (!on_progress.is_none()) {
      options.on_progress = [&](const SweepProgress& progress) {
        interpreter.visit([&] { on_progress(progress.done, progress.models); });
      };
    }
    // A variant's fits come together, so they share one wait for the GIL.
    std::optional<std::pair<Variant, Recipe>> latest;
    const auto design = [&](const FitContext& fit) {
      if (!latest || latest->first != fit.variant) {
        interpreter.visit([&] {
          nb::dict all;
          all.update(given);
          all.update(values_of(fit.variant, look_up));
          latest.emplace(fit.variant, Settings(all));
        });
        interpreter.pass_on();
      }
      return latest->second.candidate(fit, options.conditions);
    };
    return sweep(samples, grid, design, options);
  });
}

nb::tuple sweep_patterns(const Samples& samples,
                         const std::vector<std::pair<std::string, std::string>>& patterns,
                         nb::handle look_up, const nb::dict& given) {
  Grid grid;
  for (const auto& [name, pattern] : patterns) grid.add(name, pattern);
  SweepResult result = run_sweep(samples, grid, look_up, given);
  nb::list ranking;
  for (const Evaluation& evaluation : result.ranking)
    ranking.append(to_python(evaluation, values_of(evaluation.variant, look_up)));
  return nb::make_tuple(ranking, result.winner ? trained(std::move(*result.winner)) : nb::none(),
                        name(result.criterion), result.seconds, to_python(result.placement));
}

}  // namespace

void bind_sweep(nb::module_& module) {
  nb::class_<Samples>(module, "Samples")
      .def_static("of_arrays", array_samples, nb::keep_alive<0, 1>())
      .def_static("of_tables", on_tables(table_samples));
  module.def("train", on_tables(train));
  module.def("sweep", on_tables(sweep_patterns));
}

}  // namespace lamina::python
