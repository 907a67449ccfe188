// Trains a classifier on Fashion-MNIST.

#include <lamina/lamina.h>
#include <iostream>

int main() try {
  using namespace lamina;
  const std::filesystem::path folder = "/usr/share/datasets/fashion-mnist";
  const Dataset train = {read_features(folder / "train-images-idx3-ubyte.gz").values,
                         read_targets(folder / "train-labels-idx1-ubyte.gz").values};

  Model model = sequential(784, {Linear{256}, ReLU{}, Dropout{0.2f}, Linear{10}});
  Trainer trainer(model, CrossEntropy{}, Adam{.lr = 1e-3});
  const History history = trainer.fit(train, {.epochs = 3, .batch_size = 256});
  std::cout << "accuracy " << *history.epochs.back().train.accuracy << '\n';
  model.save("fashion.safetensors");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
