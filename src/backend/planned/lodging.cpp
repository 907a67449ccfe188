#include "backend/planned/lodging.h"

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

/// Enough for one model to run a millisecond or more, and about 10 MB for thousands.
Index records_each(Index models) { return std::clamp<Index>(120'000 / models, 16, 1024); }

template <class T>
Index bytes_of(const std::vector<T>& values) {
  return std::ssize(values) * Index{sizeof(T)};
}

}  // namespace

Selection selection_of(const DataView& data, const std::uint32_t* rows, Index count) {
  const auto source = [](MatrixView part) {
    return part.empty() ? Cursor::Source{} : Cursor::Source{part.data, part.stride};
  };
  return {source(data.features), source(data.targets), source(data.weights), rows, count};
}

Lodging::Lodging(Executor& executor, std::vector<Resident> models, bool stops_each_epoch)
    : executor_(executor), models_(std::move(models)) {
  const Index most = stops_each_epoch ? 1 : records_each(std::ssize(models_));
  Index records = 0;
  for (Resident& model : models_) {
    model.most_records = std::min(most, model.course.epochs);
    records += model.most_records;
    standings_.push_back({model.course, 0, {}});
  }
  records_.resize(records);
  standings_there_ = executor.allocate(bytes_of(standings_));
  records_there_ = executor.allocate(bytes_of(records_));
  executor.write(standings_there_.get(), standings_.data(), bytes_of(standings_));

  auto* standing = static_cast<Standing*>(standings_there_.get());
  auto* record = static_cast<EpochRecord*>(records_there_.get());
  for (Resident& model : models_) {
    model.standing = standing++;
    model.records = std::exchange(record, record + model.most_records);
  }
}

void Lodging::run_stretch() {
  if (!routine_) routine_ = executor_.lodge(models_);
  routine_->run(1);
  executor_.read(standings_.data(), standings_there_.get(), bytes_of(standings_));
  executor_.read(records_.data(), records_there_.get(), bytes_of(records_));
}

Report Lodging::report(std::size_t model) const {
  const Standing& standing = standings_[model];
  const Index first = models_[model].records - models_.front().records;
  return {std::span(records_).subspan(first, standing.records), standing.course, standing.batch};
}

void Lodging::replace_chain(std::size_t model, const Chain& chain) {
  routine_.reset();
  models_[model].chain = chain;
}

}  // namespace lamina
