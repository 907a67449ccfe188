#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace lamina {

/// Deals out pieces of work, each to the first of the hands that have least so far.
class Dealer {
 public:
  explicit Dealer(std::size_t hands) : loads_(hands) {}

  std::size_t deal(double cost) {
    const auto lightest = std::ranges::min_element(loads_);
    *lightest += cost;
    return lightest - loads_.begin();
  }

 private:
  std::vector<double> loads_;
};

}  // namespace lamina
