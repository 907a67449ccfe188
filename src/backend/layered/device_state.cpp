#include "backend/layered/device_state.h"

#include <algorithm>

#include "base/half_precision.h"
#include "base/host_memory.h"

namespace lamina {
namespace {

std::vector<float> reciprocals(std::vector<float> values) {
  for (float& value : values) value = 1 / value;
  return values;
}

void require_room(const Job& job, const Layout& layout) {
  // The model's own copy, the executor's, and one on its way between them.
  Index floats = 3 * layout.size();
  if (job.optimizer) floats += layout.trained_size() * (1 + update_rule(*job.optimizer).moments());
  require_host_memory(floats * Index{sizeof(float)},
                      "the parameters with their copies and optimizer state");
}

}  // namespace

template <class T>
T* DeviceState::allocate(Index count, std::vector<std::shared_ptr<void>>& owner) {
  return static_cast<T*>(owner.emplace_back(executor_.allocate(count * Index{sizeof(T)})).get());
}

const float* DeviceState::upload(const std::vector<float>& values,
                                 std::vector<std::shared_ptr<void>>& owner) {
  if (values.empty()) return nullptr;
  auto* copy = allocate<float>(round_up(std::ssize(values), vector_padding), owner);
  executor_.write(copy, values.data(), std::ssize(values) * Index{sizeof(float)});
  return copy;
}

template <class T>
std::vector<T> DeviceState::download(const T* source, Index count) const {
  std::vector<T> values(count);
  executor_.read(values.data(), source, count * Index{sizeof(T)});
  return values;
}

DeviceState::DeviceState(const Job& job, Executor& executor)
    : job_(job),
      executor_(executor),
      target_(executor.target(job.precision)),
      layout_(job, target_) {
  if (executor.capabilities().memory == Memory::host) require_room(job, layout_);
  const Index slots = executor.capabilities().total_slots;
  at_.parameters = allocate<float>(layout_.size(), blocks_);
  if (target_.element != Element::f32)
    at_.rounded = allocate<std::uint16_t>(layout_.size(), blocks_);
  at_.cursor = allocate<Cursor>(1, blocks_);
  at_.scoring_totals = allocate<Totals>(slots, blocks_);
  at_.loss_columns = upload(column_weights(job.loss), blocks_);
  if (!job.optimizer) return;

  const UpdateRule rule = update_rule(*job.optimizer);
  at_.gradients = allocate<float>(layout_.trained_size(), blocks_);
  if (rule.keeps_first) at_.first = allocate<float>(layout_.trained_size(), blocks_);
  if (rule.keeps_second) at_.second = allocate<float>(layout_.trained_size(), blocks_);
  at_.training_totals = allocate<Totals>(slots, blocks_);
  at_.clock = allocate<Clock>(1, blocks_);
  const Clock clock(rule, job.precision == Precision::fp16);
  executor_.write(at_.clock, &clock, sizeof clock);
}

void DeviceState::set_weights(const Weights& weights) {
  const std::vector<float> flat = layout_.pack(weights);
  executor_.write(at_.parameters, flat.data(), layout_.size() * size_of(Element::f32));
  if (at_.rounded == nullptr) return;
  std::vector<std::uint16_t> rounded(flat.size());
  std::ranges::transform(flat, rounded.begin(), [&](float x) {
    return target_.element == Element::bf16 ? to_bf16(x) : to_f16(x);
  });
  executor_.write(at_.rounded, rounded.data(), layout_.size() * size_of(target_.element));
}

Weights DeviceState::weights() const {
  return layout_.unpack(download(at_.parameters, layout_.size()));
}

Weights DeviceState::gradients() const {
  const float scale = download(&at_.clock->gradient_scale, 1).front();
  std::vector<float> flat = download(at_.gradients, layout_.trained_size());
  for (float& gradient : flat) gradient /= scale;
  return layout_.unpack(flat);
}

void DeviceState::set_scaling(const Scaling& features, const Scaling& targets) {
  scaling_blocks_.clear();
  const auto put = [&](const std::vector<float>& values) {
    return upload(values, scaling_blocks_);
  };
  at_.feature_scaling = {put(features.mean), put(reciprocals(features.deviation))};
  at_.target_scaling = {put(targets.mean), put(reciprocals(targets.deviation))};
  at_.target_unscaling = {at_.target_scaling.offset, put(targets.deviation)};
  if (!classifies(job_.loss)) at_.loss_columns = at_.target_unscaling.factor;
}

void DeviceState::set_rate(const RatePlan& plan, Index step) {
  const auto rate = static_cast<float>(rate_at(plan, step));
  executor_.write(&at_.clock->plan, &plan, sizeof plan);
  executor_.write(&at_.clock->factors.rate, &rate, sizeof rate);
}

void DeviceState::set_cursor(const Cursor& cursor) {
  executor_.write(at_.cursor, &cursor, sizeof cursor);
}

Totals DeviceState::take(Totals* slots) {
  const Index count = executor_.capabilities().total_slots;
  Totals sum;
  for (const Totals& slot : download(slots, count)) sum.add(slot);
  executor_.clear(slots, count * Index{sizeof(Totals)});
  return sum;
}

}  // namespace lamina
