#include "backend/planned/lodging.h"

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

/// Enough for one model to run a millisecond or more, and about 10 MB for thousands.
Index room_for_records(const Resident& model, Index models) {
  return std::min(std::clamp<Index>(120'000 / models, 16, 1024), model.course.epochs);
}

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

Lodging::Lodging(Executor& executor, std::vector<Resident> models)
    : executor_(executor), models_(std::move(models)) {
  Index records = 0;
  for (Resident& model : models_) {
    model.most_records = room_for_records(model, std::ssize(models_));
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

void Lodging::run_stretch(bool to_epoch_end) {
  if (std::exchange(to_epoch_end_, to_epoch_end) != to_epoch_end || !routine_) {
    routine_.reset();
    for (Resident& model : models_)
      model.most_records = to_epoch_end ? 1 : room_for_records(model, std::ssize(models_));
    routine_ = executor_.lodge(models_);
  }
  routine_->run(1);
  executor_.read(standings_.data(), standings_there_.get(), bytes_of(standings_));
  const Report last = report(models_.size() - 1);
  const Index written = std::to_address(last.records.end()) - records_.data();
  executor_.read(records_.data(), records_there_.get(), written * Index{sizeof(EpochRecord)});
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
