// Linear layers with nothing between them make one linear layer. They fit a line, but they cannot
// part two rings however long they train. With ReLU between them, they can.

#include "trials.h"

using namespace tutorials;

namespace {

Runs classify(const DataView& rings, const std::string& layers, Index steps) {
  return repeat([&](std::uint64_t seed) {
    return Trial(rings.slice(0, 800), rings.slice(800, 200),
                 {.model = sequential(2, parse_layers(layers), {.seed = seed}),
                  .loss = BCEWithLogits{},
                  .optimizer = SGD{.lr = 0.1},
                  .fit = {.epochs = steps, .batch_size = FitOptions::all_rows}});
  });
}

void show_scores(const std::string& name, const Runs& runs) {
  show(name + ": training loss", train_loss(runs));
  show(name + ": fall in that loss",
       each(runs, [](const Run& run) { return run.first_loss - run.train.loss; }));
  show(name + ": test accuracy",
       each(runs, [](const Run& run) { return run.test.accuracy.value_or(0); }));
}

/// L1 has no gentle slope near its minimum, so the loss ends up swinging from step to step.
Runs fit_line() {
  const Dataset line = make_curve([](double x) { return 0.7 * x + 0.3; }, {.last = 0.99});
  return repeat([&](std::uint64_t seed) {
    return Trial(line.view().slice(0, 80), line.view().slice(80, 20),
                 {.model = sequential(1, {Linear{10}, Linear{10}, Linear{1}}, {.seed = seed}),
                  .loss = L1{},
                  .optimizer = SGD{.lr = 0.01},
                  .fit = {.epochs = 1000, .batch_size = FitOptions::all_rows}});
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const Dataset rings = read_csv(argument(argc, argv, "examples/data/circles.csv"), "label");
  show_scores("rings, no activation", classify(rings, "10,10,1", 1000));
  show_scores("rings, relu", classify(rings, "10,relu,10,relu,1", 1000));
  show_scores("rings, relu, 3,000 steps", classify(rings, "10,relu,10,relu,1", 3000));
  show_losses("line, no activation", fit_line());
} catch (const std::exception& error) {
  return complain(error);
}
