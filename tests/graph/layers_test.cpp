#include <gmock/gmock.h>

#include <numbers>
#include <numeric>

#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

TEST(LayerText, ReadsBackWhatItWrites) {
  const std::string text =
      "8,leaky_relu:0.2,8:nobias,sine:30,residual:2,dropout:0.1,layernorm:1e-05,batchnorm:0.001:0."
      "5,flatten,3";
  EXPECT_EQ(to_string(parse_layers(text)), text);
}

TEST(LayerText, ForgivesCaseAndBlanksAndFillsInDefaults) {
  EXPECT_EQ(to_string(parse_layers(" 16 , ReLU,Swish, ELU,Dropout , OUT", 5)),
            "16,relu,silu,elu:1,dropout:0.5,5");
}

TEST(LayerText, RefusesWhatItCannotReadWhole) {
  const auto expect_refused = [](const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { return sequential(4, parse_layers(text)); },
                FailsWith(ErrorKind::invalid_argument, cause))
        << text;
  };
  expect_refused("8,rleu,2", "layer 1 ('rleu')");
  expect_refused("8,,2", "layer 1 ('')");
  expect_refused("8x", "layer 0 ('8x')");
  expect_refused("8,relu:3", "no setting '3'");
  expect_refused("8,dropout:0.5x", "'0.5x' is not a number");
  expect_refused("8,dropout:1.5", "from 0 to 1");
  expect_refused("8,dropout:nan", "from 0 to 1");
  expect_refused("0", "width must be from 1");
  expect_refused("2000000", "width must be from 1 to 1048576");
  expect_refused("out", "no target");
  expect_refused("8,residual", "residual:3");
  expect_refused("8,residual:2", "only 1 layers precede");
  expect_refused("8,relu,residual:2", "4 wide, to a value 8 wide");
}

TEST(Model, TooLargeForTheMachineIsRefusedAtOnce) {
  EXPECT_THAT([] { return sequential(1 << 20, {Linear{1 << 20}, Linear{1 << 20}}); },
              FailsWith(ErrorKind::out_of_memory, "the model's parameters"));
}

TEST(Initializer, GivesEachSchemesSpread) {
  using enum Initializer::Scheme;
  using std::numbers::sqrt3;
  const auto expect_spread = [](Initializer::Scheme scheme, double deviation, double bound) {
    const Model model = sequential(400, {Linear{200}}, {scheme, 0.03f});
    const Floats w = model.tensor("0.weight").values;
    const auto n = static_cast<double>(w.size());
    EXPECT_NEAR(std::accumulate(w.begin(), w.end(), 0.0) / n, 0, deviation / 50);
    EXPECT_NEAR(std::sqrt(std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / n), deviation,
                deviation / 100);
    EXPECT_NEAR(std::ranges::max(w), bound * deviation, bound * deviation / 5);
    EXPECT_EQ(model.tensor("0.bias").values == Floats(200), scheme != pytorch);
  };
  expect_spread(pytorch, 0.05 / sqrt3, sqrt3);
  expect_spread(xavier, 0.1 / sqrt3, sqrt3);
  expect_spread(kaiming, std::sqrt(2.0 / 400), 4.4);
  expect_spread(normal, 0.03, 4.4);
}

TEST(Initializer, DependsOnTheSeedAndTheLayer) {
  const auto model = [](std::uint64_t seed) {
    return sequential(5, {Linear{5}, Linear{5}}, {.seed = seed});
  };
  EXPECT_EQ(values_of(model(1)), values_of(model(1)));
  EXPECT_NE(values_of(model(1)), values_of(model(2)));
  EXPECT_NE(model(1).tensor("0.weight").values, model(1).tensor("1.weight").values);
}

}  // namespace
}  // namespace lamina::testing
