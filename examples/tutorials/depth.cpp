// Activations and depth, on y = 2a² - b², where predicting the mean scores about 10. Layers of four
// units are fragile: deep ReLU networks die, and deep sigmoid ones get almost no gradient. That is
// a fact about this width and this rate, and no rule for the depth of other networks.

#include "trials.h"

using namespace tutorials;

namespace {

Model network(const std::string& activation, Index depth, std::uint64_t seed) {
  std::string layers;
  for (Index layer = 0; layer < depth; ++layer) layers += "4," + activation + ",";
  return sequential(2, parse_layers(layers + "1"), {.seed = seed});
}

Figure loss_after(Index epochs, const std::string& activation, Index depth) {
  return train_loss(repeat([&](std::uint64_t seed) {
    const Dataset data = make_saddle({.rows = 1000, .seed = seed});
    return Trial(data.view().slice(0, 700), data.view().slice(700, 300),
                 {.model = network(activation, depth, seed),
                  .optimizer = SGD{.lr = 0.03},
                  .fit = {.epochs = epochs, .batch_size = 10}});
  }));
}

/// The size of the first layer's gradient, before any training.
Figure first_gradient(const std::string& activation, Index depth) {
  Figure sizes;
  for (std::uint64_t seed = 0; seed < seed_count; ++seed) {
    Model model = network(activation, depth, seed);
    Trainer trainer(model, MSE{}, SGD{});
    trainer.step(make_saddle({.rows = 700, .seed = seed}));
    sizes.push_back(norm(trainer.gradients().front().values));
  }
  return sizes;
}

Series deepen(const std::string& activation, Index epochs) {
  Series losses = {.name = activation + ", " + std::to_string(epochs) + " epochs",
                   .style = Series::Style::line_and_points};
  for (Index depth = 1; depth <= 4; ++depth) {
    const std::string name = activation + ", depth " + std::to_string(depth);
    add(losses, depth - 1, show(name + ": training loss", loss_after(epochs, activation, depth)));
    show(name + ": first gradient", first_gradient(activation, depth));
  }
  return losses;
}

}  // namespace

int main() try {
  show("2-1: training loss", loss_after(20, "identity", 0));
  show("2-4-1, no activation: training loss", loss_after(20, "identity", 1));
  for (const std::string activation : {"relu", "sigmoid", "tanh"})
    show("2-4-1, " + activation + ": training loss", loss_after(30, activation, 1));

  save({.title = "Layers of four units",
        .x = {.label = "hidden layers", .names = {"1", "2", "3", "4"}},
        .y = {"median training MSE"},
        .series = {deepen("relu", 20), deepen("sigmoid", 50), deepen("tanh", 50)}},
       "depth");
} catch (const std::exception& error) {
  return complain(error);
}
