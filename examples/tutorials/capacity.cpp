// Learning curves tell a network that is too small from one that lacks data. With more rows, the
// small one's two errors meet far above the noise, and the larger one's close in on it.
//
// Any arguments after the table are the numbers of rows to try.

#include "trials.h"

using namespace tutorials;

namespace {

/// A network of two sigmoid layers, on the table's first rows. Rows 600 to 799 are its test.
Runs train(const DataView& data, Index width, Index rows, Index steps) {
  return repeat([&](std::uint64_t seed) {
    const std::vector<Layer> layers = {Linear{width}, Sigmoid{}, Linear{2}, Sigmoid{}, Linear{1}};
    return Trial(data.slice(0, rows), data.slice(600, 200),
                 {.model = sequential(2, layers, {.seed = seed}),
                  .optimizer = Adam{.lr = 1e-3},
                  .fit = {.epochs = steps, .batch_size = FitOptions::all_rows}});
  });
}

void learning_curves(const DataView& data, Index width, const std::vector<Index>& sizes) {
  const std::string network = "2-" + std::to_string(width) + "-2-1";
  Series training = {.name = "training", .style = Series::Style::line_and_points};
  Series test = {.name = "test", .style = Series::Style::line_and_points};
  for (const Index rows : sizes) {
    const Runs runs = train(data, width, rows, 100'000);
    show_losses(network + ", " + std::to_string(rows) + " rows", runs);
    add(training, rows, median(train_loss(runs)));
    add(test, rows, median(test_loss(runs)));
  }
  show_losses(network + ", 600 rows, 10,000 steps", train(data, width, 600, 10'000));
  save({.title = network + " on Himmelblau's function",
        .x = {"training rows"},
        .y = {.label = "median MSE", .guides = {{"noise", 0.9}}},
        .series = {training, test}},
       "capacity-" + network);
}

}  // namespace

int main(int argc, char** argv) try {
  const Dataset data = read_csv(argument(argc, argv, "examples/data/himmelblau.csv"), "y");
  std::vector<Index> sizes;
  for (int i = 2; i < argc; ++i) sizes.push_back(count(argv[i], 600));
  if (sizes.empty()) sizes = {100, 200, 300, 400, 500, 600};
  for (const Index width : {2, 6}) learning_curves(data, width, sizes);
} catch (const std::exception& error) {
  return complain(error);
}
