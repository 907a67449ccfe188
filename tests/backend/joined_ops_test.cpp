// Steps whose ops the CPU joins, at sizes that the random fits are too small to reach.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "backend/cpu/backsweep.h"
#include "backend/cpu/bands.h"
#include "backend/cpu/cpu_executor.h"
#include "backend/planned/planned_engine.h"
#include "support/instruction_sets.h"
#include "support/samples.h"
#include "verify/outcome.h"

namespace lamina::testing::joined {
namespace {

struct Case {
  Index inputs;
  const char* layers;
  Index batch_size;
  Optimizer optimizer = SGD{0.1, 0.9};
  std::vector<Index> frozen = {};
  double clip_norm = 0;

  [[nodiscard]] Model model() const { return sequential(inputs, parse_layers(layers)); }
};

/// The losses, the last gradients and the parameters' changes, after two whole batches and a part.
std::array<std::vector<double>, 3> fit(const Case& c, const Device& device) {
  Model model = c.model();
  const Floats before = values_of(model);
  const Index rows = 2 * c.batch_size + c.batch_size / 2;
  const Dataset data = {noise(rows, c.inputs), noise(rows, model.outputs(), 2)};
  const Path path = device.kind == Device::Kind::cpu ? Path::layered : Path::automatic;
  Trainer trainer(model, MSE{}, c.optimizer,
                  {.device = device, .path = path, .clip_norm = c.clip_norm, .frozen = c.frozen});
  const double loss = trainer.fit(data, {.batch_size = c.batch_size}).epochs[0].train.loss;
  const Floats gradients = values_of(trainer.gradients());
  std::vector<double> changes(before.size());
  std::ranges::transform(values_of(model), before, changes.begin(), std::minus());
  return {{{loss}, {gradients.begin(), gradients.end()}, changes}};
}

void expect_as_the_reference(const Case& c) {
  SCOPED_TRACE(fmt::format("{} rows through {}", c.batch_size, c.layers));
  const auto want = fit(c, Device::reference());
  for_each_instruction_set(Device::cpu(), [&] {
    for (const int threads : {1, 3}) {
      const auto got = fit(c, Device::cpu(threads));
      for (std::size_t part = 0; part < got.size(); ++part)
        EXPECT_LT(checks::relative_error(got[part], want[part], 1e-4), 1e-4) << part;
      EXPECT_TRUE(got == fit(c, Device::cpu(threads)));
    }
  });
}

/// Whether `join` takes the ops of a step from any of them on.
template <class Join>
bool is_joined(const Case& c, Join join) {
  PlannedEngine engine({Graph(c.inputs, parse_layers(c.layers)), MSE{}, c.optimizer,
                        Precision::fp32, 0, c.clip_norm, c.frozen, Path::layered},
                       cpu::make_executor(1));
  std::span<const Op> ops = engine.program({Task::train, c.batch_size}).ops;
  while (!ops.empty() && !join(ops, 3)) ops = ops.subspan(1);
  return !ops.empty();
}

TEST(Bands, TrainAsTheReferenceDoes) {
  constexpr const char* layers = "70,layernorm,gelu,dropout:0.2,70,tanh,residual:2,2,silu,90,elu,5";
  for (const Case& c : {Case{21, layers, 701}, Case{21, layers, 333, SGD{1}, {1, 7}, 0.01},
                        Case{64, "128,dropout:0.6,128,dropout:0.6,1", 400}}) {
    EXPECT_TRUE(is_joined(c, cpu::Bands::for_step));
    expect_as_the_reference(c);
  }
}

TEST(Bands, LeaveABatchNormItsWholeBatch) {
  EXPECT_FALSE(is_joined({21, "70,batchnorm,relu,5", 701}, cpu::Bands::for_step));
}

constexpr const char* wide = "130,tanh,256,layernorm,gelu,256,silu,residual:2,19,elu,301";

TEST(Backsweeps, TrainAsTheReferenceDoes) {
  const Adam adam = {.lr = 0.01, .eps = 0.01};  // A small eps would magnify rounding errors.
  for (const Case& c :
       {Case{90, wide, 1}, Case{90, wide, 11, adam}, Case{90, wide, 7, SGD{0.1}, {2}}}) {
    EXPECT_TRUE(is_joined(c, cpu::Backsweep::at_start_of));
    expect_as_the_reference(c);
  }
}

TEST(Backsweeps, LeaveClippingItsGradients) {
  EXPECT_FALSE(is_joined({90, wide, 11, SGD{0.1}, {}, 0.01}, cpu::Backsweep::at_start_of));
}

}  // namespace
}  // namespace lamina::testing::joined
