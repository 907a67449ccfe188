#include "c_api/results.h"

#include <cmath>
#include <utility>

#include "c_api/boundary.h"

namespace lamina::c_api {

lamina_metrics to_c(const Metrics& metrics) {
  return {metrics.loss, metrics.accuracy.value_or(NAN), metrics.mse.value_or(NAN),
          metrics.r2.value_or(NAN)};
}

lamina_epoch to_c(const Epoch& epoch) {
  return {epoch.number, to_c(epoch.train), to_c(epoch.validation.value_or(Metrics{NAN})),
          epoch.rate, epoch.seconds};
}

OwnedArray::OwnedArray(Matrix values, const Remarks& lines)
    : lamina_array{}, values_(std::move(values)) {
  matrix = {values_.data(), values_.rows(), values_.cols(), values_.cols(), false};
  for (const std::string& line : lines) remarks_ += line + '\n';
  remarks = remarks_.c_str();
}

OwnedTensors::OwnedTensors(std::vector<Tensor> tensors)
    : lamina_tensors{std::ssize(tensors), nullptr}, tensors_(std::move(tensors)) {
  for (const auto& [name, shape, values] : tensors_) {
    items_.push_back(
        {name.c_str(), std::ssize(shape), shape.data(), std::ssize(values), values.data()});
  }
  items = items_.data();
}

OwnedHistory::OwnedHistory(const History& history)
    : lamina_history{.count = std::ssize(history.epochs),
                     .epochs = nullptr,
                     .steps = history.steps,
                     .seconds = history.seconds,
                     .kept_epoch = history.kept_epoch,
                     .resumed_epochs = history.resumed_epochs,
                     .stopped = history.stopped} {
  for (const Epoch& epoch : history.epochs) epochs_.push_back(to_c(epoch));
  epochs = epochs_.data();
}

}  // namespace lamina::c_api

using namespace lamina;
using namespace lamina::c_api;

lamina_status lamina_read_features(const char* path, lamina_array** features) {
  return created(features, [&] {
    return std::make_unique<OwnedArray>(read_features(text(path, "the path")).values);
  });
}

lamina_status lamina_read_targets(const char* path, lamina_array** targets) {
  return created(targets, [&] {
    return std::make_unique<OwnedArray>(read_targets(text(path, "the path")).values);
  });
}

void lamina_array_free(lamina_array* array) { delete static_cast<OwnedArray*>(array); }
void lamina_tensors_free(lamina_tensors* tensors) { delete static_cast<OwnedTensors*>(tensors); }
void lamina_history_free(lamina_history* history) { delete static_cast<OwnedHistory*>(history); }
