#pragma once

#include <CLI/App.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "lamina/lamina.h"

namespace lamina::cli {

/// The options that say how long a fit runs, and how its rate moves.
struct RunOptions {
  std::optional<Index> epochs;
  std::string batch_size;
  std::optional<Index> patience;
  std::string schedule;
  std::optional<Index> warmup;
  double clip_norm = 0;
  bool no_shuffle = false;
  std::uint64_t seed = 0;
  std::string checkpoint;
  double checkpoint_seconds = Checkpoints().seconds;
  bool resume = false;

  void declare(CLI::App& app);
  void declare_checkpoints(CLI::App& app);

  [[nodiscard]] std::optional<Index> batch_rows() const;
  /// What goes with an optimizer that was named.
  [[nodiscard]] FitOptions plain() const;
  /// `usual`, with whatever was given in its place.
  [[nodiscard]] FitOptions over(FitOptions usual, bool validates) const;
};

}  // namespace lamina::cli
