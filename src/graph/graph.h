#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "lamina/layers.h"

namespace lamina {

inline constexpr Index max_layers = 4096;
inline constexpr Index max_width = Index{1} << 20;

enum class Role { weight, bias, running_mean, running_var, num_batches_tracked };

/// A tensor that a layer owns.
struct TensorSpec {
  Index layer = 0;
  Role role = Role::weight;
  std::vector<Index> shape;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_parameter() const { return role == Role::weight || role == Role::bias; }
  [[nodiscard]] Index rows() const { return shape.size() == 2 ? shape.front() : 1; }
  [[nodiscard]] Index cols() const { return shape.empty() ? 1 : shape.back(); }
  [[nodiscard]] Index size() const { return rows() * cols(); }
};

/// Dense values for each tensor of a graph, in the graph's order.
using Weights = std::vector<std::vector<float>>;

/// Layers with their shapes checked and their tensors listed.
///
/// Value v is the input of layer v, and value size() is the output. Layer v reads value v, and a
/// Residual also reads value v - span, so the layers are a DAG in topological order.
class Graph {
 public:
  Graph(Index inputs, std::vector<Layer> layers);

  [[nodiscard]] Index size() const { return std::ssize(layers_); }
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] const Layer& layer(Index position) const { return layers_[position]; }

  [[nodiscard]] Index width(Index value) const { return widths_[value]; }
  [[nodiscard]] Index inputs() const { return widths_.front(); }
  [[nodiscard]] Index outputs() const { return widths_.back(); }
  [[nodiscard]] Index widest() const;

  [[nodiscard]] const std::vector<TensorSpec>& tensors() const { return tensors_; }
  [[nodiscard]] std::optional<std::size_t> find(Index layer, Role role) const;
  [[nodiscard]] Index parameter_count() const;

  [[nodiscard]] bool has_batch_norm() const;

 private:
  Index add_layer(Index position, Index inputs);

  std::vector<Layer> layers_;
  std::vector<Index> widths_;
  std::vector<TensorSpec> tensors_;
};

}  // namespace lamina
