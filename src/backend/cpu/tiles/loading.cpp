// From the rows of a data set to tiles.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/tiles/loading.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.h"
#include "backend/cpu/tiles/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::tiles::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

HWY_FLATTEN void find_rows_here(const Order& op) {
  std::uint32_t spare[Order::most];
  const Shuffle shuffle = op.shuffle;
  shuffle.fill(op.first, static_cast<int>(op.count), op.rows, spare);
  if (op.selection.rows == nullptr) return;
  for (Index i = 0; i < op.count; ++i) op.rows[i] = op.selection.rows[op.rows[i]];
}

/// A vector of one value from each of `at(0)`, `at(1)` and so on.
template <class At>
HWY_INLINE Floats load_column(At at) {
  alignas(64) float values[lanes];
#pragma GCC unroll 16
  for (Index row = 0; row < lanes; ++row) values[row] = *at(row);
  return load(values);
}

/// One vector's worth of rows. The `coming` ones are fetched into the cache meanwhile.
HWY_INLINE void load_lanes(Cursor::Source source, Index cols, Affine scaling,
                           const std::uint32_t* rows, const std::uint32_t* coming, Tile to) {
  constexpr Index cache_line = 16;
  const float* starts[lanes];
#pragma GCC unroll 16
  for (Index i = 0; i < lanes; ++i) starts[i] = source.data + rows[i] * source.stride;
  const auto put = [&](Index col, Floats x) {
    store(to.line(col), scaling.factor ? (x - scaling.offset[col]) * scaling.factor[col] : x);
  };
  if (cols < 4) {
    for (Index col = 0; col < cols; ++col)
      put(col, load_column([&](Index row) { return starts[row] + col; }));
    return;
  }
  for (Index next = 0; next < cols; next += 4) {
    const Index col = std::min(next, cols - 4);  // The last four overlap those before.
    for (Index i = 0; next % cache_line == 0 && i < lanes; ++i)
      __builtin_prefetch(source.data + coming[i] * source.stride + col);
    for_four_columns([&](Index row) { return starts[row] + col; },
                     [&](int i, Floats x) { put(col + i, x); });
  }
}

HWY_FLATTEN void load_rows_here(const Loading& op) {
  const Selection& from = op.selection;
  const Index stride = op.features.stride;
  for (Index first = 0; first < op.count; first += lanes) {
    const Index count = std::min(lanes, op.count - first);
    const std::uint32_t* rows = op.rows + first;
    std::uint32_t padded[lanes];
    if (count < lanes) {
      for (Index i = 0; i < lanes; ++i) padded[i] = rows[std::min(i, count - 1)];
      rows = padded;
    }
    const std::uint32_t* coming = first + 2 * lanes <= op.count ? rows + lanes : rows;
    load_lanes(from.features, op.chain.inputs(), op.chain.feature_scaling, rows, coming,
               {op.features.data + first, stride});
    if (op.targets == nullptr) continue;
    load_lanes(from.targets, op.chain.target_columns(), op.chain.target_scaling, rows, coming,
               {op.targets + first, stride});
    Floats weights = 1.0f;
    if (from.weights.data != nullptr)
      weights =
          load_column([&](Index i) { return from.weights.data + rows[i] * from.weights.stride; });
    store(op.weights + first, select(hn::FirstN(tag, count), weights, 0.0f));
  }
}

}  // namespace
}  // namespace lamina::cpu::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu::tiles {

HWY_EXPORT(find_rows_here);
void find_rows(const Order& op) { HWY_DYNAMIC_DISPATCH(find_rows_here)(op); }

HWY_EXPORT(load_rows_here);
void load_rows(const Loading& op) { HWY_DYNAMIC_DISPATCH(load_rows_here)(op); }

}  // namespace lamina::cpu::tiles
#endif
