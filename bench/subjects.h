#pragma once

// What the benchmarks time.

#include <string>
#include <vector>

#include "graph/activation_table.h"
#include "lamina/lamina.h"
#include "plan/planner.h"

namespace lamina::bench {

struct Network {
  std::string name;
  Index inputs;
  std::string layers;
  Index cpu_batch;
  Index gpu_batch = cpu_batch;
  Loss loss = MSE{};
  Optimizer optimizer = SGD{};
  double clip_norm = 0;
};

/// Whole steps: the jobs that bench/peers times beside PyTorch and JAX.
inline std::vector<Network> whole_networks() {
  return {
      {"fashion", 784, "256,relu,10", 256, 256, CrossEntropy{}},
      {"fashion-dropout", 784, "256,relu,dropout:0.2,256,relu,dropout:0.5,10", 256, 256,
       CrossEntropy{}},
      {"himmelblau", 2, "6,sigmoid,2,sigmoid,1", 600, 600, MSE{}, Adam{}},
      {"narrow", 32, "64,relu,64,relu,64,relu,16", 16'384, 1 << 18, MSE{}, Adam{}},
      {"wide", 1024, "1024,relu,1024,relu,1024", 1024, 8192, MSE{}, Adam{}},
  };
}

/// One op of a network's step: the first whose label ends in `label`.
struct Part {
  Network network;
  std::string label;
  Task task = Task::train;
};

/// Each layer, loss and optimizer by itself, 1000 wide. The linear layer before it has a thin input
/// and no bias, so that it costs little and leaves the op to be timed as it is.
inline std::vector<Part> parts() {
  const auto around = [](const std::string& name, const std::string& layer, Loss loss = MSE{}) {
    return Network{name, 8,      "1000:nobias" + (layer.empty() ? "" : "," + layer),
                   512,  16'384, std::move(loss)};
  };
  std::vector<Part> all;
  const auto both_ways = [&](const std::string& name, const std::string& layer) {
    all.push_back({around(name + "/forward", layer), name + " forward"});
    all.push_back({around(name + "/backward", layer), name + " backward"});
  };

  const auto linear = [](const std::string& name) {
    return Network{"linear/" + name, 8, "1000,1000", 512, 16'384};
  };
  all.push_back({linear("forward"), "1000>1000 forward"});
  all.push_back({linear("input-gradient"), "1000>1000 input gradient"});
  all.push_back({linear("weight-gradient"), "1000>1000 weight gradient"});
  for (const ActivationEntry& entry : activation_table) {
    const std::string layer = to_string({entry.standard});
    if (entry.standard.kind != ActivationKind::identity) both_ways(layer, layer);
  }
  for (const char* layer : {"dropout", "layernorm", "batchnorm"}) both_ways(layer, layer);
  both_ways("residual", "1000:nobias,residual:1");

  for (const Loss& loss :
       std::vector<Loss>{MSE{}, L1{}, Huber{}, BCEWithLogits{}, CrossEntropy{}}) {
    all.push_back({around(std::string(name(loss)), "", loss), "loss"});
  }
  const std::vector<std::pair<std::string, Optimizer>> optimizers = {
      {"sgd", SGD{}},
      {"momentum", SGD{.momentum = 0.9}},
      {"adam", Adam{}},
      {"adamw", AdamW{}},
      {"rmsprop", RMSprop{}}};
  for (const auto& [name, optimizer] : optimizers)
    all.push_back({{name, 2000, "2000", 8, 8, MSE{}, optimizer}, "update"});
  all.push_back({around("softmax", "", CrossEntropy{}), "softmax", Task::probabilities});
  all.push_back(
      {around("class-weights", "", CrossEntropy{std::vector<float>(1000, 2)}), "sum weights"});
  all.push_back({{"clipping", 2000, "2000", 8, 8, MSE{}, SGD{}, 1}, "gradient norm"});
  all.push_back({{"gather", 1000, "1", 512, 16'384}, "gather batch"});
  return all;
}

}  // namespace lamina::bench
