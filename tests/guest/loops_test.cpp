// Steps in parts: forward, backward, accumulate and update.

#include <gmock/gmock.h>

#include <numeric>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

constexpr Index inputs = 5;
constexpr Index outputs = 3;

struct Network {
  std::vector<Layer> layers;
  std::vector<Index> frozen = {};
  bool is_scaled = false;
  bool is_smooth = true;

  [[nodiscard]] Model model() const {
    Model made = sequential(inputs, layers, {.seed = 3});
    if (is_scaled)
      made.set_scaling({{1, 0, -1, 2, 0}, {2, 1, 4, 3, 0.5}}, {{5, 0, -2}, {3, 1, 0.5}});
    return made;
  }
};

std::vector<Network> networks() {
  const Linear last = {outputs};
  const std::vector<Layer> norms = {Linear{8},   BatchNorm{}, SiLU{}, Dropout{0.2f}, Linear{17},
                                    LayerNorm{}, Tanh{},      last,   Sigmoid{}};
  const std::vector<Layer> residuals = {Linear{inputs}, Tanh{},      Residual{2}, Dropout{0.3f},
                                        Linear{inputs}, Residual{3}, GELU{},      last};
  return {{{Linear{9}, Tanh{}, last}},
          {{Dropout{0.2f}, Linear{18}, ReLU{}, Dropout{0.4f}, last}, {}, true, false},
          {norms, {}, true},
          {norms, {0, 1, 5}},
          {residuals, {}, true},
          {residuals, {0, 4}},
          {{BatchNorm{}, Linear{outputs, false}, LayerNorm{0.1f}}, {1}, true},
          {{Linear{6}, Mish{}, last}, {2}}};
}

Matrix scaled(Matrix matrix, float factor) {
  for (float& value : matrix.values()) value *= factor;
  return matrix;
}

double dot(const Floats& a, const Floats& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// The length of the difference, over the length of `want`.
double error_of(const Floats& got, const Floats& want) {
  EXPECT_EQ(got.size(), want.size());
  Floats difference = want;
  for (std::size_t i = 0; i < std::min(got.size(), want.size()); ++i) difference[i] -= got[i];
  return std::sqrt(dot(difference, difference) / dot(want, want));
}

/// The slope of `loss` along each of `values`, which it reads.
template <class Loss>
Floats finite_differences(std::span<float> values, Loss loss) {
  constexpr float nudge = 0x1p-8f;
  Floats slopes;
  for (float& value : values) {
    const float middle = value;
    value = middle + nudge;
    const double above = loss();
    value = middle - nudge;
    slopes.push_back(static_cast<float>((above - loss()) / (2 * nudge)));
    value = middle;
  }
  return slopes;
}

// Float32 outputs, over a nudge of 2⁻⁸, leave differences with about three digits.
constexpr double difference_error = 2e-3;

TEST(OwnLoss, TheReferencesGradientsAreTheSlopesOfItsOutputs) {
  for (const Network& network : networks()) {
    if (!network.is_smooth) continue;
    SCOPED_TRACE(to_string(network.layers));
    Model model = network.model();
    Trainer trainer(model, SGD{}, {.device = Device::reference(), .frozen = network.frozen});
    Matrix x = noise(6, inputs);
    const Matrix dy = noise(6, outputs, 2);
    const auto loss = [&] { return dot(values_of(trainer.forward(x)), values_of(dy)); };
    const Floats input_slopes = finite_differences(x.values(), loss);
    std::map<std::string, Floats> slopes;
    for (Tensor& tensor : model.tensors()) {
      slopes[tensor.name] = finite_differences(tensor.values, [&] {
        model.set_tensor(tensor.name, tensor.values);
        return loss();
      });
      model.set_tensor(tensor.name, tensor.values);
    }

    Matrix dx(6, inputs);
    trainer.forward(x);
    trainer.backward(dy, dx);
    EXPECT_LT(error_of(values_of(dx), input_slopes), difference_error);
    std::vector<Tensor> want = trainer.gradients();
    for (Tensor& tensor : want) tensor.values = slopes.at(tensor.name);
    EXPECT_LT(error_of(values_of(trainer.gradients()), values_of(want)), difference_error);
  }
}

/// A model whose running statistics are not the ones that it starts with.
Model seasoned(const Network& network) {
  Model model = network.model();
  Trainer(model, MSE{}, SGD{0.1}, {Device::reference()})
      .fit({noise(40, inputs), noise(40, outputs, 2)}, {.batch_size = 4});
  return model;
}

TEST(OwnLoss, APredictorsGradientsAreTheSlopesOfItsOutputs) {
  for (const Network& network : networks()) {
    if (!network.is_smooth) continue;
    const Predictor predictor(seasoned(network), {Device::reference()});
    Matrix x = noise(6, inputs);
    const Matrix dy = noise(6, outputs, 2);
    const Floats slopes = finite_differences(
        x.values(), [&] { return dot(values_of(predictor.outputs(x)), values_of(dy)); });
    EXPECT_LT(error_of(values_of(predictor.input_gradient(x, dy)), slopes), difference_error)
        << to_string(network.layers);
  }
}

/// All that comes out of two steps, each of parts of every kind.
std::vector<Floats> loop_in_parts(const Network& network, const Device& device,
                                  Precision precision) {
  Model model = network.model();
  Trainer trainer(model, MSE{}, SGD{.lr = 0.1, .momentum = 0.5},
                  {device, precision, Path::automatic, 7, 0.5, network.frozen});
  const Dataset data = {noise(21, inputs), noise(21, outputs, 2), filled(21, 1, 3)};
  const Matrix dy = scaled(noise(21, outputs, 3), 0.02f);
  Matrix dx(21, inputs);
  std::vector<Floats> seen;
  for (int step = 0; step < 2; ++step) {
    const Floats before = values_of(model);
    seen.push_back(values_of(trainer.forward(data.features)));
    trainer.evaluate(data);  // Other work must leave the forward pass be.
    trainer.backward(dy, dx);
    seen.push_back(values_of(dx));
    seen.push_back(values_of(trainer.gradients()));
    trainer.forward(data.features.view().slice(2, 12));
    trainer.backward(dy.view().slice(0, 12));
    trainer.backward(dy.view().slice(9, 12));
    trainer.accumulate(data, 0.75, dx);
    seen.push_back(values_of(dx));
    seen.push_back(values_of(trainer.gradients()));
    trainer.update();
    Floats& change = seen.emplace_back(values_of(model));
    std::ranges::transform(change, before, change.begin(), std::minus());
  }
  return seen;
}

/// A few dozen roundings of the precision's.
double tolerance_of(Precision precision) {
  if (precision == Precision::fp32) return 2e-5;
  return precision == Precision::bf16 ? 0x1p-4 : 0x1p-7;
}

class OwnLoop : public OnDevice {
 protected:
  static TrainerOptions layered() { return {.device = device(), .path = Path::layered}; }
};

class FastOwnLoop : public OwnLoop {};

TEST_P(FastOwnLoop, EveryPartAgreesWithTheReference) {
  for (const Network& network : networks()) {
    const auto want = loop_in_parts(network, Device::reference(), Precision::fp32);
    for (const Precision precision : precisions_of(device())) {
      // Rounding may put a ReLU's input on the other side of 0.
      if (!network.is_smooth && precision != Precision::fp32) continue;
      const auto got = loop_in_parts(network, device(), precision);
      for (std::size_t i = 0; i < want.size(); ++i) {
        EXPECT_LT(error_of(got[i], want[i]), tolerance_of(precision))
            << to_string(network.layers) << " in " << name(precision) << ", result " << i;
      }
    }
  }
}

TEST_P(FastOwnLoop, APredictorsGradientsAgreeWithTheReference) {
  const Matrix x = noise(21, inputs);
  const Matrix dy = noise(21, outputs, 2);
  for (const Network& network : networks()) {
    const Model model = seasoned(network);
    const Floats want = values_of(Predictor(model, {Device::reference()}).input_gradient(x, dy));
    for (const Precision precision : precisions_of(device())) {
      if (!network.is_smooth && precision != Precision::fp32) continue;
      const Matrix got = Predictor(model, {device(), precision}).input_gradient(x, dy);
      EXPECT_LT(error_of(values_of(got), want), tolerance_of(precision))
          << to_string(network.layers) << " in " << name(precision);
    }
  }
}

TEST_P(OwnLoop, APredictorsGradientsReachTheLastOfManyRows) {
  const Matrix dy = noise(4100, 1);
  const Predictor predictor(one_weight(2), {device()});
  EXPECT_EQ(values_of(predictor.input_gradient(noise(4100, 1, 2), dy)), values_of(scaled(dy, 2)));
}

TEST_P(OwnLoop, OnePartAndAnUpdateGiveTheBitsOfAStep) {
  const Dataset data = largest_feature(20, inputs, outputs);
  const auto train = [&](bool in_parts) {
    Model model = sequential(inputs, {Linear{8}, BatchNorm{}, ReLU{}, Dropout{}, Linear{outputs}});
    Trainer trainer(model, CrossEntropy{{1, 2, 3}}, Adam{0.01}, layered());
    for (int step = 0; step < 4; ++step) {
      trainer.set_learning_rate(0.01 * (step + 1));
      if (in_parts && step != 2) {
        trainer.accumulate(data, 1);
        trainer.update();
      } else {
        trainer.step(data);
      }
    }
    return std::tuple(values_of(model), values_of(trainer.gradients()),
                      trainer.take_metrics().loss);
  };
  EXPECT_EQ(train(true), train(false));
}

TEST_P(OwnLoop, UnevenSharesOfABatchMakeItsStep) {
  const Dataset data = largest_feature(20, inputs, outputs);
  const auto train = [&](const std::vector<Index>& parts) {
    Model model = sequential(inputs, {Linear{8}, Tanh{}, Linear{outputs}});
    Trainer trainer(model, CrossEntropy{}, SGD{1}, {.device = device(), .clip_norm = 0.05});
    for (Index first = 0; const Index rows : parts) {
      trainer.accumulate(data.view().slice(first, rows), static_cast<double>(rows) / 20);
      first += rows;
    }
    trainer.update();
    Floats result = values_of(model);
    result.push_back(static_cast<float>(trainer.take_metrics().loss));
    return result;
  };
  EXPECT_THAT(train({7, 1, 12}), Near(train({20}), 1e-6f));
}

TEST_P(OwnLoop, ALossOfOnesOwnTrainsAsTheSameBuiltInOneDoes) {
  const Dataset data = {noise(16, inputs), noise(16, outputs, 2)};
  Model built_in = sequential(inputs, {Linear{8}, Tanh{}, Dropout{0.25f}, Linear{outputs}});
  Model own = built_in;
  Trainer stepper(built_in, MSE{}, SGD{0.5}, layered());
  Trainer trainer(own, SGD{0.5}, layered());
  for (int step = 0; step < 5; ++step) {
    stepper.step(data);
    Matrix errors = trainer.forward(data.features);
    std::ranges::transform(errors.values(), data.targets.values(), errors.data(), std::minus());
    trainer.backward(scaled(errors, 2.0f / (16 * outputs)));
    trainer.update();
  }
  EXPECT_THAT(values_of(own), Near(values_of(built_in), 1e-6f));
  EXPECT_FALSE(own.loss().has_value());
}

TEST_P(OwnLoop, EachPartOfAStepHasMasksOfItsOwn) {
  constexpr Index side = 64;
  Model model = constant(Floats(side, 1), {Dropout{}});
  Trainer trainer(model, SGD{0}, {device()});
  std::vector<Floats> masks;
  for (int part = 0; part < 4; ++part) {
    masks.push_back(values_of(trainer.forward(Matrix(side, 1))));
    trainer.backward(Matrix(side, side));
    if (part % 2 == 1) trainer.update();
  }
  for (std::size_t a = 0; a < masks.size(); ++a) {
    // Each element is 0 or 2, so independent masks have a mean product of 1.
    for (std::size_t b = 0; b < a; ++b)
      EXPECT_NEAR(dot(masks[a], masks[b]) / (side * side), 1, 0.1);
  }
}

TEST_P(OwnLoop, DiscardedGradientsLeaveNoTrace) {
  Model model = one_weight(1);
  Trainer trainer(model, SGD{0.5}, {device()});
  trainer.forward(Matrix{{2}});
  trainer.backward(Matrix{{100}});
  trainer.discard_gradients();
  trainer.backward(Matrix{{3}});
  trainer.update();
  EXPECT_EQ(values_of(model), Floats{-2});
}

TEST_P(OwnLoop, ResultsAndTensorsKeepToTheirRows) {
  Model model = sequential(2, {Linear{2, false}});
  Trainer trainer(model, SGD{}, {device()});
  Floats memory = {1, 2, 9, 3, 4, 9};
  const MatrixSpan rows(memory.data(), 2, 2, 3);
  trainer.write_tensor("0.weight", rows);
  EXPECT_EQ(values_of(model), (Floats{1, 2, 3, 4}));
  const Matrix x = {{1, 0}, {1, 1}};
  trainer.predict(x, rows);
  EXPECT_EQ(memory, (Floats{1, 3, 9, 3, 7, 9}));
  trainer.forward(x, rows);
  trainer.backward(x, rows);
  EXPECT_EQ(memory, (Floats{1, 2, 9, 4, 6, 9}));
  Predictor(model, {device()}).outputs(x, rows);
  EXPECT_EQ(memory, (Floats{1, 3, 9, 3, 7, 9}));
  trainer.read_tensor("0.weight", rows);
  EXPECT_EQ(memory, (Floats{1, 2, 9, 3, 4, 9}));
}

TEST_P(OwnLoop, AnEpochsCallbackCanEndTheFit) {
  const Dataset data = largest_feature(20, inputs, outputs);
  const auto train = [&](Index epochs) {
    Model model = sequential(inputs, {Linear{outputs}});
    bool is_enough = false;
    const History history =
        Trainer(model, CrossEntropy{}, SGD{0.1}, {device()})
            .fit(data, {.epochs = epochs,
                        .on_epoch = [&](const Epoch& epoch) { is_enough = epoch.number == 3; },
                        .should_stop = [&] { return is_enough; }});
    EXPECT_EQ(history.stopped, epochs > 3);
    return values_of(model);
  };
  EXPECT_EQ(train(1000), train(3));
}

LAMINA_TEST_ON(OwnLoop, all_devices());
LAMINA_TEST_ON(FastOwnLoop, fast_devices());

using CudaOwnLoop = OnCuda;

TEST_F(CudaOwnLoop, InFp16AnOverflowSkipsTheUpdateUntilTheScaleSuits) {
  Model model = one_weight(1);
  Trainer trainer(model, SGD{0x1p-12}, {Device::cuda(), Precision::fp16});
  Matrix dx(1, 1);
  for (const float weight : {1.0f, 1.0f, 0.75f}) {  // At scales of 128, 64 and 32.
    trainer.forward(Matrix{{1}});
    trainer.backward(Matrix{{1024}}, dx);
    trainer.update();
    EXPECT_EQ(values_of(model), Floats{weight});
    EXPECT_EQ(dx(0, 0), weight == 1 ? INFINITY : 1024);
  }
}

TEST_F(CudaOwnLoop, InFp16TinyGradientsOfALargeBatchDoNotVanish) {
  Model model = one_weight(1);
  Trainer trainer(model, SGD{}, {Device::cuda(), Precision::fp16});
  Matrix dx(4096, 1);
  trainer.forward(filled(4096, 1, 1));
  trainer.backward(filled(4096, 1, 0x1p-32f), dx);
  EXPECT_EQ(values_of(trainer.gradients()), Floats{0x1p-20f});
  EXPECT_EQ(values_of(dx), Floats(4096, 0x1p-32f));
}

TEST(OwnLoss, CallsOutOfOrderOrOfTheWrongShapeAreRefused) {
  const auto refused = [](const char* words) {
    return FailsWith(ErrorKind::invalid_argument, words);
  };
  Model model = sequential(2, {Linear{1}});
  Trainer trainer(model, MSE{}, SGD{}, {Device::cpu()});
  const Dataset data = {noise(3, 2), noise(3, 1)};
  Matrix wide(3, 4);
  EXPECT_THAT([&] { trainer.backward(data.targets); }, refused("needs a forward pass"));
  EXPECT_THAT([&] { trainer.update(); }, refused("nothing to update from"));
  EXPECT_THAT([&] { trainer.forward(data.features, wide); }, refused("3 x 1, not 3 x 4"));
  EXPECT_THAT([&] { trainer.forward(data.features, {nullptr, 3, 1}); }, refused("to nothing"));
  EXPECT_THAT([&] { trainer.predict(data.features, {wide.data(), 3, 1, Memory::device}); },
              refused("device memory"));
  EXPECT_THAT([&] { trainer.accumulate(data, NAN); }, refused("share must be finite"));
  EXPECT_THAT([&] { trainer.read_tensor("0.weight", wide); }, refused("0.weight must be 1 x 2"));
  EXPECT_THAT([&] { trainer.write_tensor("9.bias", wide); }, refused("no tensor named"));

  trainer.forward(data.features);
  EXPECT_THAT([&] { trainer.backward(noise(2, 1)); }, refused("3 x 1, not 2 x 1"));
  EXPECT_THAT([&] { trainer.backward(data.targets, wide); }, refused("3 x 2, not 3 x 4"));
  trainer.backward(data.targets);
  EXPECT_THAT([&] { trainer.step(data); }, refused("await an update"));
  EXPECT_THAT([&] { trainer.fit(data); }, refused("await an update"));
  trainer.update();
  EXPECT_THAT([&] { trainer.update(); }, refused("nothing to update from"));
  EXPECT_THAT([&] { trainer.backward(data.targets); }, refused("changed since"));
  trainer.forward(data.features);
  model.set_tensor("0.bias", Floats{1});
  EXPECT_THAT([&] { trainer.backward(data.targets); }, refused("changed since"));
  EXPECT_THAT(
      [&] { trainer.fit(data, {.on_epoch = [&](const Epoch&) { trainer.accumulate(data, 1); }}); },
      refused("callback cannot train"));

  EXPECT_THAT([&] { Trainer(model, SGD{}).step(data); }, refused("has no loss"));
  EXPECT_THAT([&] { Trainer(model, SGD{}).evaluate(data); }, refused("has no loss"));
  EXPECT_THAT([&] { Trainer(model, MSE{}, SGD{}, {.path = Path::fused}).accumulate(data, 1); },
              refused("only whole steps"));
}

}  // namespace
}  // namespace lamina::testing
