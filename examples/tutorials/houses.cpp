// Every mix of three activations on house prices, the last of them on the output. That one decides
// the result: sigmoid and tanh cannot pass 1, and a ReLU there may die. So this first shows what
// that costs, and then chooses as one should: with a linear output, and without the test rows.
//
// It takes the Boston housing table, whose column B rests on a racist assumption. The table is good
// for repeating this experiment, and for no conclusion about housing.

#include <algorithm>
#include <limits>

#include "trials.h"

using namespace tutorials;

namespace {

struct Houses {
  Dataset train;
  Dataset test;
};

/// The table is sorted by town, so every fifth row is for testing. Only the others set the scaling.
Houses read_houses(const std::string& path) {
  const Labelled table = {read_table(path), {"MEDV"}};
  std::vector<Index> train;
  std::vector<Index> test;
  for (Index row = 0; row < table.table.rows(); ++row) (row % 5 == 0 ? test : train).push_back(row);
  const Schema schema = infer_schema(table).fitted(table, train, {.scale_targets = false});
  return {schema.encode(table, train), schema.encode(table, test)};
}

Candidate recipe(Model model) {
  return {.model = std::move(model),
          .optimizer = Adam{.lr = 0.01},
          .fit = {.epochs = 100, .batch_size = FitOptions::all_rows}};
}

/// Networks of one shape and one seed start from the same weights, and so tend to die together.
/// Each `draw` has seeds of its own.
Figure test_mse(const Houses& houses, const std::string& layers, Index draw = 0) {
  return test_loss(repeat([&](std::uint64_t seed) {
    const Initializer start = {.seed = draw * seed_count + seed};
    return Trial(houses.train, houses.test, recipe(sequential(13, parse_layers(layers), start)));
  }));
}

void activate_the_output(const Houses& houses) {
  const Grid mixes = {
      {"layers", "16,{relu|sigmoid|tanh},8,{relu|sigmoid|tanh},1,{relu|sigmoid|tanh}"}};
  Figure best(seed_count, std::numeric_limits<double>::infinity());
  Figure best_capped = best;
  Figure capped;
  for (Index mix = 0; mix < static_cast<Index>(mixes.size()); ++mix) {
    const std::string layers = mixes[mix]["layers"];
    const Figure mse = test_mse(houses, layers, mix);
    show(layers + ": test loss", mse);
    std::ranges::transform(best, mse, best.begin(), std::ranges::min);
    if (layers.ends_with(",relu")) continue;
    std::ranges::transform(best_capped, mse, best_capped.begin(), std::ranges::min);
    capped.append_range(mse);
  }
  show("best of the 27 in hindsight: test loss", best);
  show("its lead over sigmoid and tanh outputs", minus(best_capped, best));
  show("sigmoid and tanh outputs: test loss", capped);
}

/// The folds come from the training rows, and only the winner ever sees the test rows.
void choose_by_cross_validation(const Houses& houses) {
  const Grid mixes = {{"layers", "16,{relu|sigmoid|tanh},8,{relu|sigmoid|tanh},out"}};
  const auto design = [](const FitContext& fit) {
    return recipe(fit.model(fit.variant["layers"]));
  };
  const SweepResult result = sweep(houses.train, mixes, design, {.folds = 5, .test = houses.test});
  for (const Evaluation& mix : result.ranking)
    show(mix.variant["layers"] + ": validation loss", {mix.validation.score.mean});
  show("chosen by cross-validation: test loss", {result.winner.value().test->loss});
}

}  // namespace

int main(int argc, char** argv) try {
  const Houses houses = read_houses(argument(argc, argv, "the path of boston.csv"));
  activate_the_output(houses);
  show("16,relu,8,relu,1: test loss", test_mse(houses, "16,relu,8,relu,1"));
  choose_by_cross_validation(houses);
} catch (const std::exception& error) {
  return complain(error);
}
