#include "plan/step_end.h"

namespace lamina {

float mean_to_sum(const Job& job, Index rows) {
  return job.precision == Precision::fp16 ? static_cast<float>(rows * job.target_columns()) : 1;
}

float loss_factor_for(const Job& job, Index rows, double share) {
  return static_cast<float>(share) * mean_to_sum(job, rows) /
         static_cast<float>(rows * job.target_columns());
}

std::vector<Op> collection_for(const Job& job, const Target& target, const Layout& layout,
                               const Addresses& addresses, const Request& request) {
  const bool scales_loss = job.precision == Precision::fp16;
  if (!job.optimizer || !(request.adds || scales_loss)) return {};
  const Index cols = target.tensor_alignment;  // As a matrix, since threads share out rows.
  const auto flat = [&](float* values) { return View{values, layout.trained_size() / cols, cols}; };
  const View sum = flat(addresses.gradients);
  std::vector<Op> ops = {Pointwise{.x = request.adds ? flat(addresses.addend) : sum,
                                   .y = sum,
                                   .dropout = {.scale = 1 / mean_to_sum(job, request.rows)},
                                   .skip = request.adds ? sum : View{}}};
  if (scales_loss && !request.adds) {
    const Clock* clock = addresses.clock;
    ops.emplace_back(Emit{row_at(&clock->loss_scale), row_at(&clock->gradient_scale)});
  }
  return ops;
}

Totals* training_totals_for(const Addresses& addresses, const Share& share) {
  const bool is_copy = share.copies > 1 && addresses.fellows.rank > 0;
  return is_copy ? addresses.fellows.unread_totals : addresses.training_totals;
}

void end_step(Program& program, const Job& job, const Target& target, const Layout& layout,
              const Addresses& addresses, const Request& request) {
  const Addresses& at = addresses;
  if (at.fellows.link != nullptr)
    program.add("sum gradients over ranks",
                at.fellows.sum(at.gradients, at.gradients, layout.trained_size()));
  InspectGradients inspection = inspection_for(job, layout, at, share_of(request, at).all_rows());
  if (request.is_part()) inspection.loss_terms = 1;  // See collection_for.
  if (inspection.clock != nullptr) program.add("gradient norm", inspection);
  program.add("update", update_for(job, target, layout, at, request.rows));
}

InspectGradients inspection_for(const Job& job, const Layout& layout, const Addresses& addresses,
                                Index rows) {
  if (job.clip_norm == 0 && job.precision != Precision::fp16) return {};
  return {addresses.gradients, layout.trained_size(), static_cast<float>(job.clip_norm),
          addresses.clock, rows * job.target_columns()};
}

Update update_for(const Job& job, const Target& target, const Layout& layout,
                  const Addresses& addresses, Index rows) {
  const Addresses& at = addresses;
  const Index size = layout.trained_size();
  const View rounded = at.rounded ? View{at.rounded, 1, size, size, size, target.element} : View{};
  return {update_rule(*job.optimizer),
          size,
          at.parameters,
          at.gradients,
          at.first,
          at.second,
          rounded,
          at.clock,
          at.cursor,
          rows};
}

}  // namespace lamina
