#include "backend/planned/device_state.h"

#include <algorithm>

#include "base/half_precision.h"

namespace lamina {
namespace {

std::vector<float> reciprocals(std::vector<float> values) {
  for (float& value : values) value = 1 / value;
  return values;
}

}  // namespace

template <class T>
T* DeviceState::allocate(Index count, std::vector<std::shared_ptr<void>>& owner) {
  return static_cast<T*>(owner.emplace_back(storage_.allocate(count * Index{sizeof(T)})).get());
}

const float* DeviceState::upload(const std::vector<float>& values,
                                 std::vector<std::shared_ptr<void>>& owner) {
  if (values.empty()) return nullptr;
  auto* copy = allocate<float>(round_up(std::ssize(values), vector_padding), owner);
  storage_.write(copy, values.data(), std::ssize(values) * Index{sizeof(float)});
  return copy;
}

template <class T>
std::vector<T> DeviceState::download(const T* source, Index count) const {
  std::vector<T> values(count);
  storage_.read(values.data(), source, count * Index{sizeof(T)});
  return values;
}

DeviceState::DeviceState(const Job& job, Storage& storage, const Target& target, Index total_slots)
    : job_(job),
      storage_(storage),
      total_slots_(total_slots),
      target_(target),
      layout_(job, target_) {
  at_.parameters = allocate<float>(layout_.size(), blocks_);
  if (target_.element != Element::f32)
    at_.rounded = allocate<std::uint16_t>(layout_.size(), blocks_);
  at_.cursor = allocate<Cursor>(1, blocks_);
  at_.scoring_totals = allocate<Totals>(total_slots, blocks_);
  at_.loss_columns = upload(column_weights(job.loss), blocks_);
  if (!job.optimizer) return;

  const UpdateRule rule = update_rule(*job.optimizer);
  at_.gradients = allocate<float>(layout_.trained_size(), blocks_);
  if (rule.keeps_first) at_.first = allocate<float>(layout_.trained_size(), blocks_);
  if (rule.keeps_second) at_.second = allocate<float>(layout_.trained_size(), blocks_);
  at_.training_totals = allocate<Totals>(total_slots, blocks_);
  at_.clock = allocate<Clock>(1, blocks_);
  const Clock clock(rule, job.precision == Precision::fp16);
  storage_.write(at_.clock, &clock, sizeof clock);
}

void DeviceState::set_weights(const Weights& weights) {
  const std::vector<float> flat = layout_.pack(weights);
  storage_.write(at_.parameters, flat.data(), layout_.size() * size_of(Element::f32));
  if (at_.rounded == nullptr) return;
  std::vector<std::uint16_t> rounded(flat.size());
  std::ranges::transform(flat, rounded.begin(), [&](float x) {
    return target_.element == Element::bf16 ? to_bf16(x) : to_f16(x);
  });
  storage_.write(at_.rounded, rounded.data(), layout_.size() * size_of(target_.element));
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

OptimizerState DeviceState::optimizer_state() const {
  const auto moment = [&](const float* values) {
    return layout_.unpack(download(values, values != nullptr ? layout_.trained_size() : 0));
  };
  OptimizerState state = {moment(at_.first), moment(at_.second)};
  storage_.read(&state.clock, at_.clock, sizeof state.clock);
  return state;
}

void DeviceState::set_optimizer_state(const OptimizerState& state) {
  for (const auto& [values, to] :
       {std::pair(&state.first, at_.first), std::pair(&state.second, at_.second)}) {
    if (to != nullptr)
      storage_.write(to, layout_.pack(*values).data(),
                     layout_.trained_size() * size_of(Element::f32));
  }
  storage_.write(at_.clock, &state.clock, sizeof state.clock);
}

Resident DeviceState::resident(const ResidentFit& work) {
  Resident model = plan_resident(job_, layout_, at_, work);
  if (work.course.patience == 0) return model;
  if (best_ == nullptr) best_ = allocate<float>(layout_.trained_size(), blocks_);
  model.best = best_;
  return model;
}

Weights DeviceState::best_weights() const {
  std::vector<float> flat = download(at_.parameters, layout_.size());
  storage_.read(flat.data(), best_, layout_.trained_size() * size_of(Element::f32));
  return layout_.unpack(flat);
}

void DeviceState::set_scaling(const Scaling& features, const Scaling& targets) {
  ++scalings_;
  scaling_blocks_.clear();
  const auto put = [&](const std::vector<float>& values) {
    return upload(values, scaling_blocks_);
  };
  at_.feature_scaling = {put(features.mean), put(reciprocals(features.deviation))};
  at_.target_scaling = {put(targets.mean), put(reciprocals(targets.deviation))};
  at_.target_unscaling = {at_.target_scaling.offset, put(targets.deviation)};
  if (!classifies(job_.loss)) at_.loss_columns = at_.target_unscaling.factor;
}

void DeviceState::join(Fellows fellows) {
  fellows.unread_totals = allocate<Totals>(total_slots_, blocks_);
  at_.fellows = fellows;
}

void DeviceState::set_rate(const RatePlan& plan, Index step) {
  const auto rate = static_cast<float>(rate_at(plan, step));
  storage_.write(&at_.clock->plan, &plan, sizeof plan);
  storage_.write(&at_.clock->factors.rate, &rate, sizeof rate);
}

void DeviceState::set_cursor(const Cursor& cursor) {
  storage_.write(at_.cursor, &cursor, sizeof cursor);
}

void DeviceState::prepare_part(const Request& request) {
  if (at_.dials == nullptr) {
    const Index width = round_up(job_.graph.widest(), vector_padding);
    at_.zeros = allocate<float>(width, blocks_);
    at_.ones = upload(std::vector<float>(width, 1), blocks_);
    at_.dials = allocate<Dials>(1, blocks_);
  }
  if (request.adds && at_.addend == nullptr)
    at_.addend = allocate<float>(layout_.trained_size(), blocks_);
}

void DeviceState::set_dials(const Dials& dials) { storage_.write(at_.dials, &dials, sizeof dials); }

Totals DeviceState::take(Totals* slots) {
  Totals sum;
  for (const Totals& slot : download(slots, total_slots_)) sum.add(slot);
  storage_.clear(slots, total_slots_ * Index{sizeof(Totals)});
  return sum;
}

}  // namespace lamina
