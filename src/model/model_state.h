#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "graph/graph.h"
#include "lamina/model.h"

namespace lamina {

/// What a Model holds. Its trainers share it, so either side may outlive the other.
///
/// After a step the newest weights are on the trainer's device. The trainer then leaves a `fetch`
/// function here instead of copying them, and the next reader calls it.
struct ModelState {
  ModelState(Graph network, Weights weights)
      : graph(std::move(network)), weights_(std::move(weights)) {}

  static const std::shared_ptr<ModelState>& of(const Model& model) { return model.state_; }

  /// The newest weights.
  const Weights& weights();
  /// The same, to change. Trainers will reload them.
  Weights& edit_weights();
  void replace_weights(Weights weights);
  /// Says where newer weights can be had; null withdraws that.
  void defer_to(std::function<Weights()> fetch);

  /// Refuses weights that are not finite. `path` is for the message.
  void check_savable(const std::filesystem::path& path);

  const Graph graph;
  Scaling feature_scaling;
  Scaling target_scaling;
  std::shared_ptr<const Schema> schema;
  std::optional<Loss> loss;
  std::map<std::string, std::string> notes;
  /// Grows whenever the weights or the scalings change.
  std::uint64_t revision = 0;

 private:
  Weights weights_;
  std::function<Weights()> fetch_;
  std::mutex fetching_;  // Reading a const Model stays safe from several threads.
};

/// The position of a tensor among the graph's. Refuses a name that it lacks.
std::size_t index_of(const Graph& graph, std::string_view name);

/// The first tensor that holds a NaN or an infinity.
std::optional<std::size_t> first_non_finite(const Weights& weights);

}  // namespace lamina
