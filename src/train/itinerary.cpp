#include "train/itinerary.h"

#include <algorithm>

#include "base/fail.h"
#include "base/overloaded.h"

namespace lamina {
namespace {

constexpr Index max_epochs = 1'000'000'000;

void require_share(double value, std::string_view what) {
  require(value >= 0 && value <= 1, "{} must be from 0 to 1, but is {}", what, value);
}

RateCuts cuts_of(const Schedule& schedule) {
  return match(
      schedule,
      [](const StepDecay& decay) {
        require(decay.epochs >= 1, "the rate cannot decay every {} epochs", decay.epochs);
        require_share(decay.factor, "the factor of a step schedule");
        return RateCuts{.factor = decay.factor, .period = decay.epochs};
      },
      [](const Plateau& plateau) {
        require(plateau.patience >= 0, "a plateau cannot last {} epochs", plateau.patience);
        require_share(plateau.factor, "the factor of a plateau schedule");
        require_share(plateau.threshold, "the threshold of a plateau schedule");
        return RateCuts{
            .factor = plateau.factor, .patience = plateau.patience, .threshold = plateau.threshold};
      },
      [](const auto&) { return RateCuts{}; });
}

}  // namespace

Pass batches_of(const Graph& graph, Index rows, Index batch_size) {
  const Index size = batch_size == FitOptions::all_rows ? rows : std::min(batch_size, rows);
  Pass pass = {size, ceil_div(rows, size), (rows - 1) % size + 1};
  if (!graph.has_batch_norm()) return pass;
  require(size > 1, "batchnorm cannot train on batches of one row, which have no variance");
  if (pass.last_rows == 1) pass = {size, pass.batches - 1, size + 1};
  return pass;
}

Course course_for(const Job& job, const FitOptions& options, Index rows, bool validates,
                  Index epochs_before) {
  require(options.epochs >= 1 && options.epochs <= max_epochs,
          "epochs must be from 1 to {}, not {}", max_epochs, options.epochs);
  require(options.batch_size >= 0, "a batch cannot have {} rows", options.batch_size);
  require(options.patience >= 0, "patience cannot be {} epochs", options.patience);
  require(options.patience == 0 || validates, "early stopping needs validation data");
  Pass pass = batches_of(job.graph, rows, options.batch_size);
  if (options.shuffle && pass.batches > 1) pass.shuffle = Shuffle(rows, job.seed, epochs_before);
  return {options.epochs, pass, validates, options.patience, cuts_of(options.schedule)};
}

RatePlan rate_plan_for(const FitOptions& options, const Course& course, double rate,
                       Index first_step) {
  require(options.warmup_steps >= 0, "the warm-up cannot last {} steps", options.warmup_steps);
  RatePlan plan = {rate, first_step, options.warmup_steps};
  if (const auto* cosine = std::get_if<Cosine>(&options.schedule)) {
    require_share(cosine->floor, "the floor of a cosine schedule");
    plan.cosine_steps = std::max<Index>(course.epochs * course.pass.batches - plan.warmup_steps, 0);
    plan.floor = cosine->floor;
  }
  return plan;
}

}  // namespace lamina
