#pragma once

#include <chrono>
#include <span>
#include <string_view>
#include <utility>

#include "common.h"

namespace lamina::cli {

/// A bar with the time that is left, if standard error is a terminal.
class Meter {
 public:
  Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { erase(); }

  /// `done` is a share above 0. It does nothing so soon after the last time that no eye could
  /// follow.
  void draw(double done, std::string_view caption);
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_drawn_ = started_;
};

/// Reports a fit on standard error: a line for each epoch, or for some of many, and on a terminal
/// a bar beneath them.
class ProgressBar {
 public:
  explicit ProgressBar(Index epochs) : epochs_(epochs) {}

  /// For a fit that is resumed.
  void start_after(Index epochs) { shown_ = skipped_ = epochs; }
  void show(const Progress& progress);
  void show(std::span<const Epoch> finished);

 private:
  void show(const Epoch& epoch);

  Index epochs_;
  Index skipped_ = 0;
  Index shown_ = 0;
  Meter meter_;
};

}  // namespace lamina::cli
