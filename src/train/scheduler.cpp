#include "train/scheduler.h"

#include <algorithm>

#include "base/fail.h"
#include "base/overloaded.h"

namespace lamina {
namespace {

void require_share(double value, std::string_view what) {
  require(value >= 0 && value <= 1, "{} must be from 0 to 1, but is {}", what, value);
}

}  // namespace

Scheduler::Scheduler(const Schedule& schedule, const RatePlan& start, Index total_steps)
    : schedule_(schedule), plan_(start) {
  require(start.warmup_steps >= 0, "the warm-up cannot last {} steps", start.warmup_steps);
  match(
      schedule, [](const ConstantRate&) {},
      [](const StepDecay& decay) {
        require(decay.epochs >= 1, "the rate cannot decay every {} epochs", decay.epochs);
        require_share(decay.factor, "the factor of a step schedule");
      },
      [&](const Cosine& cosine) {
        require_share(cosine.floor, "the floor of a cosine schedule");
        plan_.cosine_steps = std::max<Index>(total_steps - start.warmup_steps, 0);
        plan_.floor = cosine.floor;
      },
      [](const Plateau& plateau) {
        require(plateau.patience >= 0, "a plateau cannot last {} epochs", plateau.patience);
        require_share(plateau.factor, "the factor of a plateau schedule");
        require_share(plateau.threshold, "the threshold of a plateau schedule");
      });
}

bool Scheduler::end_epoch(Index epoch, double loss) {
  const double factor = match(
      schedule_,
      [&](const StepDecay& decay) { return epoch % decay.epochs == 0 ? decay.factor : 1; },
      [&](const Plateau& plateau) {
        const bool better = loss < best_loss_ * (1 - plateau.threshold);
        if (better) best_loss_ = loss;
        bad_epochs_ = better ? 0 : bad_epochs_ + 1;
        if (bad_epochs_ <= plateau.patience) return 1.0;
        bad_epochs_ = 0;
        return plateau.factor;
      },
      [](const auto&) { return 1.0; });
  plan_.peak *= factor;
  return factor != 1;
}

}  // namespace lamina
