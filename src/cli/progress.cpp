#include "progress.h"

#include <unistd.h>

namespace lamina::cli {

Meter::Meter() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Meter::draw(double done, std::string_view caption) {
  constexpr auto pause = std::chrono::milliseconds(50);
  constexpr int width = 30;
  if (!on_terminal_) return;
  const Clock::time_point now = Clock::now();
  if (now - last_drawn_ < pause) return;
  const double elapsed = std::chrono::duration<double>(now - started_).count();
  say("\r[{:<{}}] {:3.0f}%  {}  {:.0f} s left\033[K",
      std::string(static_cast<std::size_t>(done * width), '#'), width, 100 * done, caption,
      elapsed * (1 - done) / done);
  drawn_ = true;
  last_drawn_ = now;
}

void Meter::erase() {
  if (std::exchange(drawn_, false)) say("\r\033[K");
}

void ProgressBar::show(const Progress& progress) {
  show(progress.finished);
  if (progress.batch == 0) return;
  const double within = static_cast<double>(progress.batch) / static_cast<double>(progress.batches);
  meter_.draw((static_cast<double>(progress.epoch - 1 - skipped_) + within) /
                  static_cast<double>(epochs_ - skipped_),
              fmt::format("epoch {}", progress.epoch));
}

void ProgressBar::show(std::span<const Epoch> finished) {
  while (shown_ < std::ssize(finished)) show(finished[shown_++]);
}

void ProgressBar::show(const Epoch& epoch) {
  constexpr Index most_lines = 50;
  const Index every = (epochs_ + most_lines - 1) / most_lines;
  if (epoch.number % every != 0 && epoch.number != 1 && epoch.number != epochs_) return;
  meter_.erase();
  say("epoch {:>{}}/{}  {}{}  {:.2f} s\n", epoch.number, std::to_string(epochs_).size(), epochs_,
      describe(epoch.train),
      epoch.validation ? "  | validation " + describe(*epoch.validation) : "", epoch.seconds);
}

}  // namespace lamina::cli
