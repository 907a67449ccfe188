// Fashion-MNIST by plain SGD, with one hidden layer and then with two and dropout. Test accuracy
// can drop by several points from one epoch to the next, so the plot shows them all. It is only
// watched: to stop early or to choose by it would need validation rows of their own.
//
// An argument is the number of epochs.

#include "trials.h"

using namespace tutorials;

namespace {

Dataset images(const std::string& part) {
  const std::string stem = "/usr/share/datasets/fashion-mnist/" + part;
  return {read_features(stem + "-images-idx3-ubyte.gz").values,
          read_targets(stem + "-labels-idx1-ubyte.gz").values};
}

}  // namespace

int main(int argc, char** argv) try {
  const Index epochs = argc > 1 ? count(argv[1], 1000) : 10;
  const Dataset train = images("train");
  const Dataset test = images("t10k");

  const auto fit = [&](const std::string& name, const std::string& layers, double rate) {
    Model model = sequential(784, parse_layers(layers), {Initializer::Scheme::normal, 0.01f});
    const History history =
        Trainer(model, CrossEntropy{}, SGD{.lr = rate})
            .fit(train, {.epochs = epochs, .batch_size = 256, .validation = test.view()});
    Series accuracy = {.name = name, .style = Series::Style::line_and_points};
    for (const Epoch& epoch : history.epochs)
      add(accuracy, epoch.number, *epoch.validation->accuracy);
    show(name + ": last epoch's loss", {history.epochs.back().train.loss});
    show(name + ": test accuracy over the epochs", accuracy.y);
    return accuracy;
  };
  save({.title = "Fashion-MNIST",
        .x = {"epoch"},
        .y = {"test accuracy"},
        .series = {fit("784-256-10", "256,relu,10", 0.1),
                   fit("784-256-256-10", "256,relu,dropout:0.2,256,relu,dropout:0.5,10", 0.5)}},
       "clothes");
} catch (const std::exception& error) {
  return complain(error);
}
