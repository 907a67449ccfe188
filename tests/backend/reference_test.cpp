// The reference judges everything else, so its gradients are checked against its own values.

#include <gtest/gtest.h>

#include "backend/reference/losses.h"
#include "backend/reference/network.h"
#include "base/philox.h"
#include "graph/activation_table.h"
#include "verify/dice.h"

namespace lamina::reference {
namespace {

void expect_gradients_match_differences(const std::string& layers, const Loss& loss) {
  SCOPED_TRACE(layers + " with " + std::string(name(loss)));
  constexpr Index rows = 6;
  constexpr Index outputs = 3;
  checks::Dice dice(7);
  const auto random = [&](Index table_rows, Index cols, float low, float high) {
    return tabulate(table_rows, cols, [&](Index, Index) { return dice.between(low, high); });
  };
  const Graph graph(4, parse_layers(layers, outputs));
  Network network(graph);
  for (Table& tensor : network.tensors()) tensor = random(tensor.rows, tensor.cols, -1, 1);
  const Table x = random(rows, 4, -2, 2);
  const Table weights = random(rows, 1, 0.5f, 2);
  const Table y = std::holds_alternative<CrossEntropy>(loss) ? Table{rows, 1, {0, 2, 1, 1, 0, 2}}
                                                             : random(rows, outputs, 0, 1);
  const auto run = [&] {
    return compute_loss(loss, network.forward(x, Network::Training{5, 9}), y, weights);
  };
  const auto mean_loss = [&] {
    const Totals totals = run().totals;
    return totals.loss / totals.divisor;
  };

  const std::vector<Table> gradients = network.backward(run().gradient).tensors;
  for (std::size_t t = 0; t < gradients.size(); ++t) {
    const TensorSpec& spec = graph.tensors()[t];
    for (Index i = 0; spec.is_parameter() && i < spec.size(); ++i) {
      constexpr double step = 1e-6;
      double& value = network.tensors()[t].values[i];
      value += step;
      const double above = mean_loss();
      value -= 2 * step;
      const double below = mean_loss();
      value += step;
      EXPECT_NEAR(gradients[t].values.at(i), (above - below) / (2 * step), 1e-7) << spec.name();
    }
  }
}

TEST(ReferenceGradients, OfEachActivation) {
  for (const ActivationEntry& entry : activation_table) {
    expect_gradients_match_differences("5," + std::string(entry.name) + ",out", MSE{});
  }
}

TEST(ReferenceGradients, OfEachLoss) {
  for (const Loss& loss :
       std::vector<Loss>{MSE{}, L1{}, Huber{0.7f}, BCEWithLogits{}, BCEWithLogits{{0.5f, 2, 3}},
                         CrossEntropy{}, CrossEntropy{{0.5f, 2, 3}, 0.2f}}) {
    expect_gradients_match_differences("5,tanh,out", loss);
  }
}

TEST(ReferenceGradients, OfNormsDropoutAndResiduals) {
  for (const char* layers :
       {"5:nobias,dropout:0.4,flatten,out", "5,layernorm,tanh,out", "5,batchnorm,tanh,out",
        "4,tanh,residual:2,4,silu,residual:4,residual:2,layernorm,out"}) {
    expect_gradients_match_differences(layers, MSE{});
  }
}

TEST(Philox, GivesThePublishedWords) {
  EXPECT_EQ(philox({0, 0, 0, 0}, 0), (RandomWords{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
}

}  // namespace
}  // namespace lamina::reference
