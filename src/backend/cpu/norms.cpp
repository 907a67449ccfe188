// LayerNorm and BatchNorm. Sums are taken of differences from the first value, which stay small
// however large the values are.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/norms.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "backend/cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

/// The mean over a row of `term(col)`.
template <class Term>
HWY_INLINE float row_mean(Index cols, Term term) {
  // Two sums take turns, since one would wait on its own additions.
  Floats sum = 0.0f;
  Floats other = 0.0f;
  for_vectors(cols,
              [&](auto col) { sum = std::exchange(other, sum + within(cols, col, term(col))); });
  return sum_of(sum + other) / static_cast<float>(cols);
}

HWY_FLATTEN void normalize_rows(const NormalizeRows op, const Worker& worker) {
  const Index cols = op.x.cols;
  const Range rows = worker.share(op.x.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Row x(op.x, row);
    const Row y(op.y, row);
    const float origin = x.first();
    const float mean = origin + row_mean(cols, [&](auto col) { return x[col] - origin; });
    const float variance =
        row_mean(cols, [&](auto col) { return (x[col] - mean) * (x[col] - mean); });
    const Floats inverse = inverse_deviation(Floats(variance), op.eps);
    for_vectors(cols, [&](auto col) {
      y.set(col, (x[col] - mean) * inverse * load(op.weight + col) + load(op.bias + col));
    });
    op.found.mean[row] = mean;
    op.found.inverse[row] = hn::GetLane(inverse.raw);
  }
}

/// Calls `use(col, moments)` for each vector of this worker's columns.
template <class Use>
HWY_INLINE void for_moments(const View& matrix, const Worker& worker, Use use) {
  const Row origin(matrix, 0);
  ColumnReduction<Moments<Floats>> moments(worker, matrix.cols);
  const Range rows = worker.share(matrix.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Row x(matrix, row);
    for (Index col = 0; col < matrix.cols; col += lanes) {
      moments.add(col, Moments<Floats>::of(x[col] - origin[col]));
    }
    moments.end_row();
  }
  moments.finish([&](Index col, Moments<Floats> batch) {
    batch.shift(origin[col]);
    use(col, batch);
  });
}

/// The same for those that several ranks have measured.
template <class Use>
HWY_INLINE void for_moments(const ColumnMoments& measured, Index cols, const Worker& worker,
                            Use use) {
  const Range share = worker.share(cols, lanes);
  for (Index col = share.begin; col < share.end; col += lanes) {
    Moments<Floats> batch = {};
    for (int rank = 0; rank < measured.ranks; ++rank) {
      const auto part = [&](int which) { return load(measured.part(rank, which) + col); };
      batch.merge({{part(0), part(1), part(2)}});
    }
    use(col, batch);
  }
}

HWY_FLATTEN void measure_columns(const MeasureColumns op, const Worker& worker) {
  for_moments(op.x, worker, [&](Index col, const Moments<Floats>& own) {
    const Moments<Floats> weighed = own.times(op.weight);
    for (int i = 0; i < Moments<Floats>::size; ++i)
      store(op.moments.part(0, i) + col, weighed.part[i]);
  });
}

HWY_INLINE void learn_columns(const NormalizeColumns& op, const Worker& worker) {
  const Index cols = op.x.cols;
  const auto learn = [&](Index col, const Moments<Floats>& batch) {
    Floats mean = load(op.running_mean + col);
    Floats variance = load(op.running_var + col);
    track(batch, op.momentum, mean, variance);
    store(op.running_mean + col, within(cols, col, mean));
    store(op.running_var + col, within(cols, col, variance));
    store(op.found.mean + col, batch.mean());
    store(op.found.inverse + col, inverse_deviation(batch.squares() / batch.count(), op.eps));
  };
  if (op.measured.data != nullptr) {
    for_moments(op.measured, cols, worker, learn);
  } else {
    for_moments(op.x, worker, learn);
  }
  if (worker.index() == 0) *op.batch_count += 1;
}

HWY_INLINE void recall_columns(const NormalizeColumns& op, const Worker& worker) {
  const Range share = worker.share(op.x.cols, lanes);
  for (Index col = share.begin; col < share.end; col += lanes) {
    store(op.found.mean + col, load(op.running_mean + col));
    store(op.found.inverse + col, inverse_deviation(load(op.running_var + col), op.eps));
  }
}

HWY_FLATTEN void normalize_columns(const NormalizeColumns op, const Worker& worker) {
  if (op.training) {
    learn_columns(op, worker);
  } else {
    recall_columns(op, worker);
  }
  worker.meet();
  const Range rows = worker.share(op.x.rows);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Row x(op.x, row);
    const Row y(op.y, row);
    for_vectors(op.x.cols, [&](auto col) {
      const Floats standard = (x[col] - load(op.found.mean + col)) * load(op.found.inverse + col);
      y.set(col, standard * load(op.weight + col) + load(op.bias + col));
    });
  }
}

/// One row of a norm's backward pass.
struct GradientRow {
  const NormGradient& op;
  Index row;
  Row x = Row(op.x, row);
  Row dy = Row(op.dy, row);
  Row dx = Row(op.dx, row);
  Floats row_mean = op.axis == Axis::row ? op.found.mean[row] : 0;
  Floats row_inverse = op.axis == Axis::row ? op.found.inverse[row] : 0;

  HWY_INLINE GradientRow(const NormGradient& of, Index index) : op(of), row(index) {}

  [[nodiscard]] HWY_INLINE Floats inverse(Index col) const {
    return op.axis == Axis::row ? row_inverse : load(op.found.inverse + col);
  }
  [[nodiscard]] HWY_INLINE Floats standard(auto col) const {
    return (x[col] - (op.axis == Axis::row ? row_mean : load(op.found.mean + col))) * inverse(col);
  }
  [[nodiscard]] HWY_INLINE Floats pull(auto col) const { return dy[col] * load(op.weight + col); }
  HWY_INLINE void write(auto col, Floats mean_pull, Floats mean_product) const {
    dx.set(col,
           norm_input_gradient(pull(col), standard(col), mean_pull, mean_product, inverse(col)));
  }
};

/// A LayerNorm's input gradient is found in the same pass.
HWY_INLINE void sum_parameter_gradients(const NormGradient& op, const Worker& worker) {
  const Index cols = op.x.cols;
  const Range rows = worker.share(op.x.rows);
  ColumnReduction<Sums<Floats, 2>> sums(worker, cols);
  for (Index index = rows.begin; index < rows.end; ++index) {
    const GradientRow row(op, index);
    Floats pulls = 0.0f;
    Floats products = 0.0f;
    for_vectors(cols, [&](auto col) {
      const Floats standard = row.standard(col);
      pulls = pulls + within(cols, col, row.pull(col));
      products = products + within(cols, col, row.pull(col) * standard);
      sums.add(col, {{row.dy[col] * standard, row.dy[col]}});
    });
    sums.end_row();
    if (op.axis != Axis::row || !op.dx) continue;
    const float mean_pull = sum_of(pulls) / static_cast<float>(cols);
    const float mean_product = sum_of(products) / static_cast<float>(cols);
    for_vectors(cols, [&](auto col) { row.write(col, mean_pull, mean_product); });
  }
  sums.finish([&](Index col, const Sums<Floats, 2>& total) {
    store(op.weight_gradient + col, within(cols, col, total.part[0]));
    store(op.bias_gradient + col, within(cols, col, total.part[1]));
  });
}

HWY_FLATTEN void norm_gradient(const NormGradient op, const Worker& worker) {
  if (op.summed_rows == 0) sum_parameter_gradients(op, worker);
  if (op.axis != Axis::column || !op.dx) return;
  worker.meet();
  const Index cols = op.x.cols;
  const Range rows = worker.share(op.x.rows);
  const float share = op.row_share();
  for (Index index = rows.begin; index < rows.end; ++index) {
    const GradientRow row(op, index);
    for (Index col = 0; col < cols; col += lanes) {
      const Floats factor = share * load(op.weight + col);
      row.write(col, factor * load(op.bias_gradient + col),
                factor * load(op.weight_gradient + col));
    }
  }
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

LAMINA_DISPATCH(NormalizeRows, normalize_rows)
LAMINA_DISPATCH(MeasureColumns, measure_columns)
LAMINA_DISPATCH(NormalizeColumns, normalize_columns)
LAMINA_DISPATCH(NormGradient, norm_gradient)

}  // namespace lamina::cpu
#endif
