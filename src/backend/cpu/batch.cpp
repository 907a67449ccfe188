// Copies that convert: rows into a batch, outputs out of one, and operands into bf16.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/batch.cpp"
#include <hwy/foreach_target.h>

#include <span>

#include "backend/cpu/simd-inl.h"
#include "base/half_precision.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

// Shuffled rows come from main memory. Copying several side by side, a cache line of each in turn,
// keeps enough reads in flight.
constexpr Index rows_at_once = 8;
constexpr Index line = 16;

template <class Convert>
HWY_INLINE void copy_rows(Cursor::Source source, std::span<const Index> source_rows,
                          const View& batch, Index first_row, Convert convert) {
  const Index whole = batch.cols / line * line;
  for (Index col = 0; col < whole; col += line) {
    float* to = static_cast<float*>(batch.data) + first_row * batch.stride + col;
    for (const Index row : source_rows) {
      const float* from = source.data + row * source.stride + col;
      for (Index i = 0; i < line; i += lanes) store(to + i, convert(load(from + i), col + i));
      to += batch.stride;
    }
  }
  for (Index next = whole; next < batch.cols; next += lanes) {
    // The last vector overlaps the one before, if there is one, since a partial one is slow.
    const Index col = std::clamp<Index>(batch.cols - lanes, 0, next);
    Index to = first_row;
    for (const Index row : source_rows) {
      Row(batch, to++)
          .set(col, convert(Row(source.data + row * source.stride, batch.cols)[col], col));
    }
  }
}

HWY_INLINE void copy_scaled(Cursor::Source source, std::span<const Index> source_rows,
                            const View& batch, Index first_row, Affine scaling) {
  if (scaling.factor == nullptr) {
    copy_rows(source, source_rows, batch, first_row, [](Floats x, Index) { return x; });
  } else {
    copy_rows(source, source_rows, batch, first_row, [&](Floats x, Index col) {
      return (x - load(scaling.offset + col)) * load(scaling.factor + col);
    });
  }
}

HWY_FLATTEN void gather(const Gather op, const Worker& worker) {
  const Cursor cursor = *op.cursor;
  const Range rows = worker.share(op.features.rows);
  for (Index first = rows.begin; first < rows.end; first += rows_at_once) {
    Index storage[rows_at_once];
    const std::span sources(storage, std::min(rows_at_once, rows.end - first));
    for (Index i = 0; i < std::ssize(sources); ++i)
      sources[i] = cursor.shuffle(cursor.position + first + i);
    copy_scaled(cursor.targets, sources, op.targets, first, op.target_scaling);
    copy_scaled(cursor.features, sources, op.features, first, op.feature_scaling);
    for (Index i = 0; op.weights && i < std::ssize(sources); ++i) {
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
