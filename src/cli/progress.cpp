#include "progress.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "common.h"

namespace lamina::cli {
namespace {

/// Progress that nobody reads is no reason to stop training.
template <class... Args>
void say(fmt::format_string<Args...> text, Args&&... args) {
  std::fputs(fmt::format(text, std::forward<Args>(args)...).c_str(), stderr);
}

}  // namespace

ProgressBar::ProgressBar(Index epochs)
    : epochs_(epochs), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(const Progress& progress) {
  constexpr auto pause = std::chrono::milliseconds(50);
  constexpr int width = 30;
  show(progress.finished);
  if (!on_terminal_ || progress.batch == 0) return;
  const Clock::time_point now = Clock::now();
  if (now - last_drawn_ < pause) return;

  const double within = static_cast<double>(progress.batch) / static_cast<double>(progress.batches);
  const double done = (static_cast<double>(progress.epoch - 1 - skipped_) + within) /
                      static_cast<double>(epochs_ - skipped_);
  const double elapsed = std::chrono::duration<double>(now - started_).count();
  say("\r[{:<{}}] {:3.0f}%  epoch {}  {:.0f} s left\033[K",
      std::string(static_cast<std::size_t>(done * width), '#'), width, 100 * done, progress.epoch,
      elapsed * (1 - done) / done);
  drawn_ = true;
  last_drawn_ = now;
}

void ProgressBar::show(std::span<const Epoch> finished) {
  while (shown_ < std::ssize(finished)) show(finished[shown_++]);
}

void ProgressBar::show(const Epoch& epoch) {
  constexpr Index most_lines = 50;
  const Index every = (epochs_ + most_lines - 1) / most_lines;
  if (epoch.number % every != 0 && epoch.number != 1 && epoch.number != epochs_) return;
  erase();
  say("epoch {:>{}}/{}  {}{}  {:.2f} s\n", epoch.number, std::to_string(epochs_).size(), epochs_,
      describe(epoch.train),
      epoch.validation ? "  | validation " + describe(*epoch.validation) : "", epoch.seconds);
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace lamina::cli
