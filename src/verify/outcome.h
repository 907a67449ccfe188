#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

namespace lamina::checks {

/// max |got - want| over the larger of max |want| and `floor`. NaN must stand where NaN is wanted.
inline double relative_error(std::span<const double> got, std::span<const double> want,
                             double floor) {
  double error = got.size() == want.size() ? 0 : INFINITY;
  double scale = floor;
  for (std::size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) {
      if (std::isfinite(want[i])) scale = std::max(scale, std::abs(want[i]));
    } else if (std::isfinite(got[i]) && std::isfinite(want[i])) {
      scale = std::max(scale, std::abs(want[i]));
      error = std::max(error, std::abs(got[i] - want[i]));
    } else {
      return INFINITY;
    }
  }
  return error == 0 ? 0 : error / scale;
}

/// The comparison that came nearest its limit, and the first thing that went wrong.
struct Outcome {
  double error = 0;
  double limit = 0;
  std::string failure = {};

  void fail(std::string reason) {
    if (failure.empty()) failure = std::move(reason);
  }

  void add(std::string_view what, double found, double allowed) {
    if (found > allowed)
      fail(fmt::format("{} is off by {:.3g}, over {:.3g}", what, found, allowed));
    keep_if_worse(found, allowed);
  }

  void add(std::string_view where, const Outcome& other) {
    if (!other.failure.empty()) fail(fmt::format("{}: {}", where, other.failure));
    keep_if_worse(other.error, other.limit);
  }

 private:
  void keep_if_worse(double found, double allowed) {
    if (limit > 0 && found * limit <= error * allowed) return;
    error = found;
    limit = allowed;
  }
};

}  // namespace lamina::checks
