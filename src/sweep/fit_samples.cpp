#include <utility>

#include "base/fail.h"
#include "lamina/sweep.h"
#include "sweep/cross_validation.h"

namespace lamina {

Winner fit_samples(const Samples& samples, const Design& design, const Conditions& conditions,
                   std::function<bool()> should_stop) {
  require(samples.rows() >= 2, "training needs at least 2 rows, not {}", samples.rows());
  // No fold is trained, so there are as few as may be.
  const SweepOptions options = {
      .folds = 2, .conditions = conditions, .should_stop = std::move(should_stop)};
  CrossValidation validation(samples, design, options, {});
  validation.enter(Variant{});
  return validation.refit({});
}

}  // namespace lamina
