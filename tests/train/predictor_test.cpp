#include <gmock/gmock.h>

#include <thread>

#include "support/allocations.h"
#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

Model scaled_model(Index inputs, const std::string& layers) {
  Model model = sequential(inputs, parse_layers(layers));
  model.set_scaling({Floats(inputs, 0.5f), Floats(inputs, 2)});
  return model;
}

TEST(Predictor, SmallAndLargeBatchesOfAnyModelEqualTheReference) {
  for (const char* layers :
       {"3", "64,relu,64,relu,16", "300,gelu,dropout:0.5,7,tanh", "2500,relu,5", "20000,relu,2",
        "batchnorm,9,silu,9,residual:2,layernorm,4"}) {
    const Model model = scaled_model(13, layers);
    const Predictor fast(model, {.device = test_cpu(), .loss = CrossEntropy{}});
    const Predictor slow(model, {.device = Device::reference(), .loss = CrossEntropy{}});
    for (const Index rows : {1, 2, 5, 49, model.parameter_count() < 10'000 ? 2101 : 300}) {
      const Matrix wider = noise(rows, 15);
      const MatrixView x = {wider.data() + 1, rows, 13, 15};
      EXPECT_THAT(values_of(fast.outputs(x)), Near(values_of(slow.outputs(x)), 1e-5f)) << layers;
      EXPECT_THAT(values_of(fast.probabilities(x)), Near(values_of(slow.probabilities(x)), 1e-5f));
    }
  }
}

TEST(Predictor, ASmallBatchAllocatesNothing) {
  for (const char* layers : {"64,relu,64,relu,16", "64,layernorm,gelu,16"}) {
    const Predictor predictor(scaled_model(32, layers), {.loss = CrossEntropy{}});
    const Matrix x = noise(20, 32);
    Matrix y(20, 16);
    const Index before = allocations();
    predictor.outputs(x.view().slice(0, 1), MatrixSpan(y).slice(0, 1));
    predictor.probabilities(x, y);
    EXPECT_EQ(allocations(), before);
    EXPECT_EQ(values_of(y), values_of(predictor.probabilities(x)));
    EXPECT_EQ(predictor.placement()->device.threads, 1);
  }
  const Index before = allocations();
  const Model model = one_weight(0);
  EXPECT_GT(allocations(), before) << "the count must see the library's allocations";
}

TEST(Predictor, ManyThreadsMayShareOne) {
  const Predictor predictor(scaled_model(32, "64,relu,64,relu,16"), {test_cpu()});
  const Matrix x = noise(2000, 32);
  const std::array<Index, 4> sizes = {1, 7, 900, 2000};
  std::vector<Floats> want;
  want.reserve(sizes.size());
  for (const Index rows : sizes)
    want.push_back(values_of(predictor.outputs(x.view().slice(0, rows))));

  std::array<std::jthread, 6> threads;
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    threads.at(thread) = std::jthread([&, thread] {
      for (std::size_t call = thread; call < thread + 40; ++call) {
        EXPECT_TRUE(values_of(predictor.outputs(x.view().slice(0, sizes.at(call % 4)))) ==
                    want[call % 4]);
      }
    });
  }
}

TEST(Predictor, RefusesMemoryOfTheWrongSize) {
  Matrix y(3, 1);
  EXPECT_THAT([&] { Predictor(one_weight(1)).outputs(noise(2, 1), y); },
              FailsWith(ErrorKind::invalid_argument, "2 x 1", "3 x 1"));
}

}  // namespace
}  // namespace lamina::testing
