#include "backend/planned/feeder.h"

#include <algorithm>
#include <array>

namespace lamina {
namespace {

constexpr std::array parts = {&DataView::features, &DataView::targets, &DataView::weights};
constexpr Index float_bytes = sizeof(float);
// Large enough that a copy runs at the speed of the bus, and small enough that the first one,
// which nothing hides, is short.
constexpr Index block_bytes = Index{16} << 20;

/// Floats for `rows` rows, with each part starting on a cache line.
Index floats_for(const DataView& data, Index rows) {
  Index floats = 0;
  for (const auto part : parts) floats += round_up(rows * (data.*part).cols, vector_padding);
  return floats;
}

/// The shape of `rows` rows of `data`, laid out densely from `base` in device memory.
DataView laid_out(DataView data, Index rows, const float* base) {
  for (const auto part : parts) {
    MatrixView& matrix = data.*part;
    if (matrix.empty()) continue;
    matrix = {base, rows, matrix.cols, matrix.cols, Memory::device};
    base += round_up(rows * matrix.cols, vector_padding);
  }
  return data;
}

void copy_rows(MatrixView from, const Shuffle& shuffle, Index first, Index count, float* to) {
  for (Index row = 0; row < count; ++row) {
    std::copy_n(from.data + shuffle(first + row) * from.stride, from.cols, to + row * from.cols);
  }
}

Cursor cursor_at(const DataView& data, const Shuffle& shuffle, Index position) {
  const auto source = [](MatrixView part) { return Cursor::Source{part.data, part.stride}; };
  return {source(data.features), source(data.targets), source(data.weights), shuffle, position};
}

void upload(Executor& executor, MatrixView from, float* to) {
  const Index row_bytes = from.cols * float_bytes;
  if (from.stride == from.cols) {
    executor.write(to, from.data, from.rows * row_bytes);
    return;
  }
  const Index block_rows = ceil_div(block_bytes, row_bytes);
  for (Index first = 0; first < from.rows; first += block_rows) {
    const Matrix block(from.slice(first, std::min(block_rows, from.rows - first)));
    executor.write(to + first * from.cols, block.data(), block.rows() * row_bytes);
  }
}

}  // namespace

bool Feeder::in_reach(const DataView& data) const {
  return data.features.memory == executor_.capabilities().memory;
}

HeldData Feeder::hold(const DataView& data, Index spare_bytes) {
  const Index bytes = floats_for(data, data.rows()) * float_bytes;
  if (in_reach(data) || bytes > (executor_.free_bytes() - spare_bytes) / 4 * 3) return {data};

  std::shared_ptr<void> storage = executor_.allocate(bytes);
  auto* base = static_cast<float*>(storage.get());
  const DataView copy = laid_out(data, data.rows(), base);
  for (const auto part : parts) {
    if (!(data.*part).empty()) upload(executor_, data.*part, base + ((copy.*part).data - base));
  }
  return {copy, std::move(storage)};
}

Index Feeder::prepare(const DataView& data, const Pass& pass) {
  if (in_reach(data)) return pass.batches;
  const Index batch_floats = floats_for(data, std::max(pass.batch_rows, pass.last_rows));
  if (block_floats_ == 0)
    block_floats_ = std::min(block_bytes, executor_.free_bytes() / 8) / float_bytes;
  const Index floats = std::clamp(block_floats_, batch_floats, batch_floats * pass.batches);
  if (floats > conveyor_floats_) {
    conveyor_.reset();
    conveyor_floats_ = 0;
    conveyor_ = executor_.conveyor(floats);
    conveyor_floats_ = floats;
  }
  return conveyor_floats_ / batch_floats;
}

Cursor Feeder::feed(const DataView& data, const Shuffle& shuffle, Index first, Index count) {
  if (in_reach(data)) return cursor_at(data, shuffle, first);
  float* block = conveyor_->load();
  const DataView staged = laid_out(data, count, block);
  for (const auto part : parts) {
    if ((data.*part).empty()) continue;
    copy_rows(data.*part, shuffle, first, count, block + ((staged.*part).data - block));
  }
  return cursor_at(laid_out(data, count, conveyor_->send(floats_for(data, count))), {}, 0);
}

}  // namespace lamina
