#pragma once

#include <chrono>
#include <span>

#include "lamina/lamina.h"

namespace lamina::cli {

/// Reports a fit on standard error: a line for each epoch, or for some of many, and on a terminal
/// a bar beneath them.
class ProgressBar {
 public:
  explicit ProgressBar(Index epochs);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  /// For a fit that is resumed.
  void start_after(Index epochs) { shown_ = skipped_ = epochs; }
  void show(const Progress& progress);
  void show(std::span<const Epoch> finished);

 private:
  using Clock = std::chrono::steady_clock;

  void show(const Epoch& epoch);
  void erase();

  Index epochs_;
  Index skipped_ = 0;
  Index shown_ = 0;
  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_drawn_ = started_;
};

}  // namespace lamina::cli
