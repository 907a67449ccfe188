#pragma once

// What the tutorials share. A single run of a small network says little, so they repeat each
// experiment over several seeds and print the spread.

#include <lamina/lamina.h>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace tutorials {

using namespace lamina;

inline constexpr std::uint64_t seed_count = 9;

/// A model to train, with a copy of its own rows.
struct Trial {
  Trial(const DataView& train_rows, const DataView& test_rows, Candidate model);

  Dataset train;
  Dataset test;
  Candidate candidate;
};

/// A trained model. If it diverged, both its losses are infinite.
struct Run {
  Model model;
  Metrics train;
  Metrics test;
  double first_loss = 0;  ///< Of its first epoch.
};

using Runs = std::vector<Run>;

/// Makes a trial for each seed from 0, and trains them all in one call to fit_all. The seed also
/// fixes each one's shuffles.
Runs repeat(const std::function<Trial(std::uint64_t seed)>& make_trial,
            std::uint64_t seeds = seed_count);

/// One number for each run.
using Figure = std::vector<double>;

Figure each(const Runs& runs, const std::function<double(const Run&)>& measure);
Figure train_loss(const Runs& runs);
Figure test_loss(const Runs& runs);
/// Run by run.
Figure minus(Figure figure, const Figure& other);
double median(Figure figure);

/// Prints a line with the median, the lowest and the highest, and returns the first.
double show(const std::string& name, const Figure& figure);
void show_losses(const std::string& name, const Runs& runs);

void add(Series& series, auto x, double y) {
  series.x.push_back(static_cast<double>(x));
  series.y.push_back(y);
}

/// Writes it as NAME.svg in the current folder, and says so.
void save(const Plot& plot, const std::string& name);

/// The Euclidean length.
double norm(std::span<const float> values);

/// A table of 1,000 rows as it is, with `target` as the targets.
Dataset read_csv(const std::string& path, const std::string& target);

/// The program's first argument. Without it, this throws a message that asks for `what`.
std::string argument(int argc, char** argv, const std::string& what);

/// The number from 1 to `most` that `text` spells.
Index count(const std::string& text, Index most);

/// Prints the message, and returns an exit status.
int complain(const std::exception& error);

}  // namespace tutorials
