#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "lamina/layers.h"

namespace lamina {

struct ActivationEntry {
  std::string_view name;
  Activation standard;
  bool has_parameter = false;
};

/// Every activation, in the order of ActivationKind. The parser, the checks against the reference
/// and the benchmarks all walk this table.
inline constexpr auto activation_table = std::to_array<ActivationEntry>({
    {"identity", {ActivationKind::identity}},
    {"relu", {ActivationKind::relu}},
    {"leaky_relu", {ActivationKind::leaky_relu, 0.01f}, true},
    {"sigmoid", {ActivationKind::sigmoid}},
    {"tanh", {ActivationKind::tanh}},
    {"softplus", {ActivationKind::softplus}},
    {"silu", {ActivationKind::silu}},
    {"gelu", {ActivationKind::gelu}},
    {"gelu_tanh", {ActivationKind::gelu_tanh}},
    {"elu", {ActivationKind::elu, 1}, true},
    {"mish", {ActivationKind::mish}},
    {"sine", {ActivationKind::sine, 1}, true},
});

inline const ActivationEntry& entry_for(ActivationKind kind) {
  return activation_table.at(static_cast<std::size_t>(kind));
}

}  // namespace lamina
