// Copies that convert: rows into a batch, outputs out of one, and operands into bf16.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/batch.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"
#include "base/half_precision.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void copy_scaled(Cursor::Source source, Index source_row, const View& batch, Index row,
                            Affine scaling) {
  const Index cols = batch.cols;
  const Row from(source.data + source_row * source.stride, cols);
  const Row to(batch, row);
  if (scaling.factor == nullptr) {
    for (Index col = 0; col < cols; col += lanes) to.set(col, from[col]);
    return;
  }
  for (Index col = 0; col < cols; col += lanes) {
    to.set(col, (from[col] - load(scaling.offset + col)) * load(scaling.factor + col));
  }
}

// Shuffled rows come from main memory. The hardware finds each row's stream only after some misses,
// so the start of each is asked for ahead.
HWY_INLINE void prefetch(Cursor::Source source, Index row, Index cols) {
  for (Index col = 0; col < std::min<Index>(cols, 64); col += 16) {
    __builtin_prefetch(source.data + row * source.stride + col);
  }
}

HWY_FLATTEN void gather(const Gather op, const Worker& worker) {
  constexpr Index group = 8;
  const Cursor cursor = *op.cursor;
  const Range rows = worker.share(op.features.rows);
  for (Index first = rows.begin; first < rows.end; first += group) {
    const Index count = std::min(group, rows.end - first);
    Index sources[group];
    for (Index i = 0; i < count; ++i) {
      sources[i] = cursor.shuffle(cursor.position + first + i);
      prefetch(cursor.features, sources[i], op.features.cols);
      prefetch(cursor.targets, sources[i], op.targets.cols);
    }
    for (Index i = 0; i < count; ++i) {
      copy_scaled(cursor.features, sources[i], op.features, first + i, op.feature_scaling);
      if (op.targets)
        copy_scaled(cursor.targets, sources[i], op.targets, first + i, op.target_scaling);
      if (op.weights)
        op.weights[first + i] = cursor.weights.data[sources[i] * cursor.weights.stride];
    }
  }
}

HWY_FLATTEN void emit(const Emit op, const Worker& worker) {
  const Range rows = worker.share(op.x.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Row x(op.x, row);
    const Row y(op.y, row);
    for (Index col = 0; col < op.x.cols; col += lanes) {
      const Floats value =
          (x[col] + load_or(op.bias, col, 0)) * load_or(op.scaling.factor, col, 1) +
          load_or(op.scaling.offset, col, 0);
      y.set(col, op.sigmoid ? SigmoidFormula<Floats>().value(value) : value);
    }
  }
}

// The compiler vectorises this for each instruction set.
HWY_FLATTEN void round_rows(const View from, const View to, const Worker& worker) {
  const Range rows = worker.share(from.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* source = static_cast<const float*>(from.data) + row * from.stride;
    std::uint16_t* target = static_cast<std::uint16_t*>(to.data) + row * to.stride;
    for (Index col = 0; col < from.cols; ++col) target[col] = to_bf16(source[col]);
  }
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(Gather, gather)
LAMINA_DISPATCH(Emit, emit)

HWY_EXPORT(round_rows);

void round_to_bf16(const View& from, const View& to, const Worker& worker) {
  HWY_DYNAMIC_DISPATCH(round_rows)(from, to, worker);
}

}  // namespace lamina::cpu
#endif
