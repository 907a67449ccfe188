// The fused path in bf16 and fp16, against the reference.

#include <gmock/gmock.h>

#include <functional>
#include <map>

#include "backend/backends.h"
#include "graph/activation_table.h"
#include "plan/job.h"
#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"
#include "verify/random_fit.h"

namespace lamina::testing::fused {
namespace {

using checks::Dice;

struct Case {
  Model model;
  Dataset data = {};
  Loss loss = MSE{};
  Optimizer optimizer = SGD{0.1};
  TrainerOptions options = {};
  Index batch_size = FitOptions::all_rows;
  /// Whether 16 bits hold every value of the forward pass, so that rounding crosses no kink.
  bool is_exact = false;
};

using Results = std::map<std::string, std::vector<double>>;

/// Predictions, and then what one epoch makes of each tensor.
Results run(Case c, const Device& device, Precision precision) {
  const Path path = device.kind == Device::Kind::reference ? Path::automatic : Path::fused;
  Results results;
  const auto keep = [&](const std::string& name, const Floats& values) {
    results[name] = {values.begin(), values.end()};
  };
  const auto keep_metrics = [&](const std::string& name, const Metrics& metrics) {
    results[name + " loss"] = {metrics.loss};
    if (metrics.mse) results[name + " mse"] = {*metrics.mse};
    if (metrics.accuracy && c.is_exact) results[name + " accuracy"] = {*metrics.accuracy};
  };
  const Predictor predictor(c.model, {device, precision, path, c.loss});
  keep("forward outputs", values_of(predictor.outputs(c.data.features)));
  if (classifies(c.loss))
    keep("forward probabilities", values_of(predictor.probabilities(c.data.features)));
  keep_metrics("forward scored", predictor.evaluate(c.data));

  c.options.device = device;
  c.options.precision = precision;
  c.options.path = path;
  const Model before = c.model;
  Trainer trainer(c.model, c.loss, c.optimizer, c.options);
  keep_metrics("forward training",
               trainer.fit(c.data, {.batch_size = c.batch_size}).epochs[0].train);
  for (const Tensor& gradient : trainer.gradients())
    keep("gradient of " + gradient.name, gradient.values);
  for (Tensor& tensor : c.model.tensors()) {
    std::ranges::transform(tensor.values, before.tensor(tensor.name).values, tensor.values.begin(),
                           std::minus());
    keep("change of " + tensor.name, tensor.values);
  }
  return results;
}

/// Moves each row's weight by a share `by` of itself and, unless the case is exact, each feature
/// and parameter too.
Case nudged(Case c, Dice& dice, float by) {
  const auto nudge = [&](std::span<float> values) {
    for (float& value : values) value *= dice.flip() ? 1 + by : 1 - by;
  };
  if (c.data.weights.rows() == 0) c.data.weights = filled(c.data.features.rows(), 1, 1);
  nudge(c.data.weights.values());
  if (c.is_exact) return c;
  nudge(c.data.features.values());
  for (Tensor& tensor : c.model.tensors()) {
    nudge(tensor.values);
    c.model.set_tensor(tensor.name, tensor.values);
  }
  return c;
}

// The bound. A rounding changes a value by a share of at most u, which is 2⁻⁸ in bf16 and 2⁻¹¹ in
// fp16, and its variance is about u² / 5. A link rounds five things: its inputs, its weights, its
// slopes, the gradient for its outputs, and the product of those two. So it adds about u² to the
// variance of each term that passes through it, and a result is off by about u √links. Where terms
// cancel, the network magnifies that. Nudging every weight by ±u adds the same variance in the same
// places, so the reference measures how much. The limit is twice the sum of the two, relative
// to the largest value in each tensor. An exact case's forward pass has only float32's error.
void expect_as_the_reference(const Case& c, const Device& device, Precision precision) {
  SCOPED_TRACE(fmt::format("{} rows of {} through {} with {} in {}", c.data.features.rows(),
                           c.model.inputs(), to_string(c.model.layers()), name(c.loss),
                           name(precision)));
  constexpr double floor = 1e-4;  // Below it, a change is lost in its float32 weight's rounding.
  const float u = precision == Precision::bf16 ? 0x1p-8f : 0x1p-11f;
  const auto links = std::ranges::count_if(
      c.model.layers(), [](const Layer& layer) { return std::holds_alternative<Linear>(layer); });

  const Results want = run(c, Device::reference(), Precision::fp32);
  std::map<std::string, double> moved;
  Dice dice(c.options.seed);
  for (int round = 0; round < 3; ++round) {
    for (const auto& [what, values] : run(nudged(c, dice, u), Device::reference(), Precision::fp32))
      moved[what] = std::max(moved[what], checks::relative_error(values, want.at(what), floor));
  }

  const Results got = run(c, device, precision);
  for (const auto& [what, values] : want) {
    const bool is_exact = c.is_exact && what.starts_with("forward");
    const double limit = is_exact ? 1e-5 : 2 * (u * std::sqrt(links) + moved[what]);
    EXPECT_LE(checks::relative_error(got.at(what), values, floor), limit) << what;
  }
  EXPECT_TRUE(got == run(c, device, precision)) << "two runs gave different bits";
}

Matrix random_matrix(Index rows, Index cols, const auto& draw) {
  Matrix matrix(rows, cols);
  for (float& value : matrix.values()) value = static_cast<float>(draw());
  return matrix;
}

/// Widths at and around the edges of tiles come up often.
Index random_width(Dice& dice, Index widest) {
  const Index near_edge = 16 * dice.from(1, widest / 16) + dice.from(-1, 1);
  return dice.flip() ? dice.from(1, widest) : std::min(near_edge, widest);
}

/// A chain of 1 to `most_links` links, whose gradients a GPU's registers can hold.
std::vector<Layer> random_links(Dice& dice, Index most_links, Index& inputs, const auto& add_tail) {
  const Index links = dice.from(1, most_links);
  const Index widest = links <= 2 ? 128 : 64;
  inputs = random_width(dice, widest);
  std::vector<Layer> layers;
  for (Index link = 0; link < links; ++link) {
    const bool is_last = link + 1 == links;
    const Index width = random_width(dice, is_last && dice.flip() ? 16 : widest);
    layers.emplace_back(Linear{is_last ? std::max<Index>(width, 2) : width, dice.from(0, 3) > 0});
    if (!is_last || dice.from(0, 3) == 0) add_tail(layers);
  }
  return layers;
}

/// Draws all but the model and the features.
void complete(Case& c, Dice& dice, LossKind kind) {
  const Index rows = c.data.features.rows();
  const Index outputs = c.model.outputs();
  c.loss = checks::random_loss(dice, kind, outputs);
  c.data.targets = kind == LossKind::cross_entropy
                       ? random_matrix(rows, 1, [&] { return dice.from(0, outputs - 1); })
                       : random_matrix(rows, outputs, [&] { return dice.between(0, 1); });
  if (dice.flip()) c.data.weights = random_matrix(rows, 1, [&] { return dice.between(0.1f, 3); });
  c.optimizer = checks::random_optimizer(dice, dice.from(0, 3));
  c.options = {.seed = dice.word(), .clip_norm = dice.from(0, 2) == 0 ? 0.05 : 0};
  const std::vector<Layer>& layers = c.model.layers();
  for (Index position = 0, trained = 0; position < std::ssize(layers); ++position) {
    if (!std::holds_alternative<Linear>(layers[position])) continue;
    const bool others_train = trained > 0 || position + 3 < std::ssize(layers);
    if (others_train && dice.from(0, 4) == 0) {
      c.options.frozen.push_back(position);
    } else {
      ++trained;
    }
  }
}

/// Dense weights, a few shuffled steps, and no kinks.
Case smooth_case(std::uint64_t seed) {
  Dice dice(seed);
  std::vector<Activation> smooth;
  for (const ActivationEntry& entry : activation_table) {
    const ActivationKind kind = entry.standard.kind;
    if (kind != ActivationKind::relu && kind != ActivationKind::leaky_relu)
      smooth.push_back(entry.standard);
  }
  Index inputs = 0;
  std::uint64_t turn = seed;
  const auto layers = random_links(dice, 6, inputs, [&](std::vector<Layer>& so_far) {
    so_far.emplace_back(smooth[turn++ % smooth.size()]);
    if (dice.from(0, 2) == 0) so_far.emplace_back(Dropout{dice.between(0.05f, 0.4f)});
  });
  Case c = {sequential(inputs, layers, {Initializer::Scheme::xavier, 0, seed})};
  for (Tensor& tensor : c.model.tensors()) {
    for (float& value : tensor.values) value += tensor.shape.size() == 1 ? dice.between(-1, 1) : 0;
    c.model.set_tensor(tensor.name, tensor.values);
  }
  c.batch_size = dice.from(1, dice.flip() ? 40 : 160);
  const Index rows = c.batch_size + dice.from(0, c.batch_size);
  c.data.features = random_matrix(rows, inputs, [&] { return dice.between(-2, 2); });
  constexpr std::array losses = {LossKind::mse, LossKind::huber, LossKind::bce,
                                 LossKind::cross_entropy};
  complete(c, dice, losses.at(seed % losses.size()));

  const auto scaling = [&](Index cols, bool allowed) {
    if (!allowed || dice.flip()) return Scaling{};
    return Scaling{values_of(random_matrix(1, cols, [&] { return dice.between(-1, 1); })),
                   values_of(random_matrix(1, cols, [&] { return dice.between(0.7f, 2); }))};
  };
  Scaling features = scaling(inputs, true);
  c.model.set_scaling(std::move(features), scaling(c.model.outputs(), !classifies(c.loss)));
  return c;
}

/// ReLU and leaky ReLU, and every loss, for one step. Features and biases are -1, 0 or 1, and each
/// unit adds or subtracts two inputs. So the values after four links are eighths, of at most 31.
Case kinked_case(std::uint64_t seed) {
  Dice dice(seed);
  Index inputs = 0;
  const auto layers = random_links(dice, 4, inputs, [&](std::vector<Layer>& so_far) {
    dice.from(0, 2) == 0 ? so_far.emplace_back(LeakyReLU(0.5f)) : so_far.emplace_back(ReLU{});
    if (dice.from(0, 3) == 0) so_far.emplace_back(Dropout{0.5f});
  });
  Case c = {.model = sequential(inputs, layers), .is_exact = true};
  for (Tensor& tensor : c.model.tensors()) {
    const Index position = std::stoi(tensor.name);
    // A dropout before it has doubled the inputs.
    const float size =
        position > 0 && std::holds_alternative<Dropout>(layers[position - 1]) ? 0.5f : 1;
    const bool is_bias = tensor.shape.size() == 1;
    for (float& value : tensor.values) value = is_bias ? static_cast<float>(dice.from(-1, 1)) : 0;
    for (Index term = 0; !is_bias && term < 2 * tensor.shape[0]; ++term) {
      const Index at = term / 2 * tensor.shape[1] + dice.from(0, tensor.shape[1] - 1);
      tensor.values[at] = dice.flip() ? size : -size;
    }
    c.model.set_tensor(tensor.name, tensor.values);
  }
  c.data.features = random_matrix(dice.from(1, 300), inputs, [&] { return dice.from(-1, 1); });
  complete(c, dice, static_cast<LossKind>(seed % 5));
  return c;
}

/// GELU and dropout after each hidden layer.
Model perceptron(const std::vector<Index>& widths) {
  std::vector<Layer> layers;
  for (const Index width : std::span(widths).subspan(1)) {
    if (!layers.empty()) layers.insert(layers.end(), {GELU{}, Dropout{0.1f}});
    layers.emplace_back(Linear{width});
  }
  return sequential(widths[0], layers, {Initializer::Scheme::kaiming});
}

Case regression(const Model& model, Index rows) {
  return {model, {noise(rows, model.inputs()), noise(rows, model.outputs(), 2)}};
}

class Fused16 : public OnDevice {
 protected:
  static bool fuses_in(Precision precision) {
    if (!has(device(), precision)) return false;
    try {
      const Predictor predictor(perceptron({16, 16}), {device(), precision, Path::fused});
      EXPECT_EQ(predictor.outputs(noise(1, 16)).rows(), 1);
    } catch (const Error&) {
      // Only a CPU, or a card too old for bf16, may refuse.
      if (device().kind == Device::Kind::cuda && has(device(), Precision::bf16)) throw;
      return false;
    }
    return true;
  }

  /// The precisions take turns, three seeds at a time, so that each meets every loss.
  static void check_cases(Case (*draw)(std::uint64_t), std::uint64_t count) {
    std::vector<Precision> precisions = {Precision::bf16, Precision::fp16};
    std::erase_if(precisions, std::not_fn(fuses_in));
    if (precisions.empty()) GTEST_SKIP() << "the device has no fused path in 16 bits";
    for (std::uint64_t seed = 0; seed < count; ++seed) {
      SCOPED_TRACE(fmt::format("seed {}", seed));
      expect_as_the_reference(draw(seed), device(), precisions[seed / 3 % precisions.size()]);
    }
  }
};

TEST_P(Fused16, SmoothNetworksAgreeWithTheReference) { check_cases(smooth_case, 24); }

TEST_P(Fused16, KinkedNetworksAgreeWithTheReference) { check_cases(kinked_case, 15); }

LAMINA_TEST_ON(Fused16, fast_devices());

class CudaFused : public OnCuda {
 protected:
  void SetUp() override {
    if (!has(Device::cuda(), Precision::bf16)) GTEST_SKIP() << "there is no GPU from sm_80";
  }

  static TrainerOptions in(Precision precision, double clip_norm = 0) {
    return {Device::cuda(), precision, Path::fused, 0, clip_norm};
  }
};

TEST_F(CudaFused, TakesCommonShapesWithGeluAndDropout) {
  for (const auto& widths :
       std::vector<std::vector<Index>>{{64, 64, 64, 64, 64, 16},
                                       {3, 48, 100, 20, 1},
                                       {32, 128, 128, 16},
                                       {32, 32, 32, 32, 32, 32, 32, 32, 32, 4}}) {
    expect_as_the_reference(regression(perceptron(widths), 270), Device::cuda(), Precision::bf16);
  }
}

TEST_F(CudaFused, FillsEveryRegisterForGradients) {
  const Model forty_patches = perceptron(std::vector<Index>(11, 33));
  expect_as_the_reference(regression(forty_patches, 50), Device::cuda(), Precision::fp16);
}

// The sigmoid of the padding's 0 is not 0, so the gaps beside the last weights would learn.
TEST_F(CudaFused, PaddingLearnsNothing) {
  Case c = regression(sequential(3, {Linear{1}, Sigmoid{}, Linear{2}}), 40);
  c.data.targets = filled(40, 2, 3);
  c.batch_size = 10;
  expect_as_the_reference(c, Device::cuda(), Precision::fp16);
}

TEST_F(CudaFused, ReadsOnlyTheRowsOfAnyViewAndCountsBadLabels) {
  const auto gpu = open_executor(Device::cuda(), Precision::fp32, {}).executor;
  std::vector<std::shared_ptr<void>> blocks;
  const auto upload = [&](const Matrix& matrix, Index offset, Index stride) {
    Floats spread(offset + matrix.rows() * stride, NAN);
    for (Index row = 0; row < matrix.rows(); ++row)
      std::copy_n(&matrix.values()[row * matrix.cols()], matrix.cols(),
                  &spread[offset + row * stride]);
    const Index bytes = std::ssize(spread) * Index{sizeof(float)};
    auto* data = static_cast<float*>(blocks.emplace_back(gpu->allocate(bytes)).get());
    gpu->write(data, spread.data(), bytes);
    return MatrixView{data + offset, matrix.rows(), matrix.cols(), stride, Memory::device};
  };
  const auto train = [](const DataView& data) {
    Model model = perceptron({22, 9, 3});
    Trainer(model, CrossEntropy{{1, 2, 3}}, SGD{0.1}, in(Precision::bf16))
        .fit(data, {.batch_size = 30});
    return values_of(model);
  };

  Dataset data = largest_feature(50, 22, 3);
  data.weights = noise(50, 1);
  for (float& weight : data.weights.values()) weight += 1;
  const auto on_gpu = [&](Index offset) {
    return DataView{upload(data.features, offset, 24), upload(data.targets, offset, 4),
                    upload(data.weights, offset, 3)};
  };
  EXPECT_EQ(train(on_gpu(0)), train(data));
  EXPECT_EQ(train(on_gpu(1)), train(data));

  std::ranges::copy(Floats{3, -1, 0.5f, NAN, 1e20f}, data.targets.values().end() - 5);
  EXPECT_THAT([&] { train(on_gpu(0)); }, FailsWith(ErrorKind::invalid_argument, "5 labels"));
}

TEST_F(CudaFused, SaysWhatDoesNotFit) {
  const auto step = [](const std::vector<Index>& widths, Precision precision = Precision::bf16) {
    return [=] {
      Case c = regression(perceptron(widths), 1);
      Trainer(c.model, c.loss, c.optimizer, in(precision)).step(c.data);
    };
  };
  const auto refused = [](const char* cause) {
    return FailsWith(ErrorKind::invalid_argument, cause);
  };
  EXPECT_THAT(step({8, 8}, Precision::fp32), refused("it needs bf16 or fp16"));
  EXPECT_THAT(step({8, 200, 8}), refused("a layer is 200 wide, and the limit is 128"));
  EXPECT_THAT(step({129, 8}), refused("the input is 129 wide"));
  EXPECT_THAT(step({128, 128, 128, 128}), refused("fill 48 patches of 32 x 32"));

  const Model deep = perceptron(std::vector<Index>(9, 128));
  EXPECT_THAT(
      [&] {
        Predictor(deep, {Device::cuda(), Precision::bf16, Path::fused}).outputs(noise(1, 128));
      },
      refused("KiB of shared memory"));
}

TEST_F(CudaFused, AnOverflowInAnyBlockSkipsTheStepAndHalvesTheScale) {
  for (const double clip_norm : {0.0, 0.01}) {
    Case c = regression(perceptron({5, 20, 3}), 300);
    Trainer trainer(c.model, c.loss, Adam{0.1}, in(Precision::fp16, clip_norm));
    const Floats start = values_of(c.model);
    // Its slope of 800 overflows at the first scale of 128, and not at 64.
    c.data.targets(299, 2) = 400;
    trainer.step(c.data);
    EXPECT_EQ(values_of(c.model), start);
    trainer.step(c.data);
    // Adam's first step moves a weight by its rate.
    EXPECT_NEAR(values_of(c.model).back() - start.back(), 0.1, 1e-4) << clip_norm;
  }
}

TEST_F(CudaFused, RowWeightsOfAnySizeStayWithinFp16) {
  Case c = regression(perceptron({5, 20, 3}), 300);
  const auto gradients_with = [&](float weight) {
    c.data.weights = filled(300, 1, weight);
    std::ranges::fill(c.data.weights.values().first(128), 0);  // All of some block's.
    Trainer trainer(c.model, c.loss, SGD{0}, in(Precision::fp16));
    trainer.step(c.data);
    return values_of(trainer.gradients());
  };
  const Floats want = gradients_with(1);
  EXPECT_EQ(gradients_with(0x1p-40f), want);
  EXPECT_EQ(gradients_with(0x1p40f), want);
  EXPECT_THAT(gradients_with(0), ::testing::Each(0));
}

TEST_F(CudaFused, NanAndInfinityStayInTheirRows) {
  for (const Activation activation : {Activation(ReLU{}), Activation(Tanh{})}) {
    Model model = sequential(1, {Linear{3, false}, activation, Linear{1, false}});
    model.set_tensor("0.weight", Floats{1, 1, 1});
    model.set_tensor("2.weight", Floats{1, 1, 1});
    const Matrix features = column_of({NAN, -INFINITY, 0, INFINITY});
    const Floats want = values_of(Predictor(model, {Device::reference()}).outputs(features));
    for (const Precision precision : {Precision::bf16, Precision::fp16}) {
      const Predictor predictor(model, {Device::cuda(), precision, Path::fused});
      EXPECT_THAT(values_of(predictor.outputs(features)), Near(want, 0));
    }
  }
}

}  // namespace
}  // namespace lamina::testing::fused
