// Matrix products with one short side. Packing the large operand would cost as much as using it, so
// these read it where it lies, and run their vectors along a long side.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/thin_gemm.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/block-inl.h"
#include "backend/cpu/gemm.h"
#include "backend/cpu/pack-inl.h"
#include "backend/cpu/tiles/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

/// Rows that have room for whole vectors.
struct Lines {
  const float* data;
  Index stride;
  Index count;
};

/// A block of c, with its short side first.
struct Results {
  float* data;
  Index few_step;
  Index many_step;
  bool adds;

  /// Writes `count` results of one line, from `first` on.
  HWY_INLINE void put(Index line, Index first, const float* values, Index count) const {
    float* to = data + line * few_step + first * many_step;
    if (many_step == 1 && !adds) {
      std::memcpy(to, values, count * sizeof(float));
      return;
    }
    for (Index i = 0; i < count; ++i, to += many_step) *to = adds ? *to + values[i] : values[i];
  }
};

// Twelve sums and their operands fill 16 registers.
constexpr int most_few = 3;
constexpr int quad = 4;

/// The dot products of `Few` lines from `first` with four others. `ahead` is fetched meanwhile.
template <int Few>
HWY_INLINE void dot_block(const Lines& few, Index first, const float* const (&many)[quad],
                          const float* ahead, Index depth, float (&dots)[most_few][quad]) {
  const float* const lines = few.data + first * few.stride;
  Floats sums[Few][quad];
  for_block<Few, quad>([&](int i, int j) { sums[i][j] = 0.0f; });
  const auto add_terms = [&](auto read) {
    for_block<quad, Few>([&](int j, int i) {
      sums[i][j] = hn::MulAdd(read(lines + i * few.stride).raw, read(many[j]).raw, sums[i][j].raw);
    });
  };
  Index k = 0;
  for (; k + lanes <= depth; k += lanes) {
    __builtin_prefetch(ahead + k);
    add_terms([&](const float* line) { return load(line + k); });
  }
  if (k < depth) {
    const Lanes is_inside = hn::FirstN(tag, depth - k);
    add_terms([&](const float* line) { return select(is_inside, load(line + k), 0.0f); });
  }
  for_block<Few, 1>(
      [&](int i, int) { hn::StoreU(sums_of_four(sums[i]), hn::Full128<float>(), dots[i]); });
}

HWY_NOINLINE HWY_FLATTEN void dot_all(const Lines few, const Lines many, Index depth,
                                      const Results c) {
  const auto line = [&](Index j) { return many.data + std::min(j, many.count - 1) * many.stride; };
  for (Index j = 0; j < many.count; j += quad) {
    const float* const four[quad] = {line(j), line(j + 1), line(j + 2), line(j + 3)};
    for (Index first = 0, pass = 0; first < few.count; ++pass) {
      // Four are taken as two and two, since one alone runs badly.
      const Index left = few.count - first;
      const Index count = left == most_few + 1 ? 2 : std::min<Index>(left, most_few);
      const float* ahead = line(j + quad + pass % quad);
      float dots[most_few][quad];
      if (count == 1) dot_block<1>(few, first, four, ahead, depth, dots);
      if (count == 2) dot_block<2>(few, first, four, ahead, depth, dots);
      if (count == 3) dot_block<3>(few, first, four, ahead, depth, dots);
      for (Index i = 0; i < count; ++i) {
        if (j + quad <= many.count) {
          c.put(first + i, j, dots[i], quad);  // A constant count spares a call.
        } else {
          c.put(first + i, j, dots[i], many.count - j);
        }
      }
      first += count;
    }
  }
}

/// Each of a few results is a sum of the lines of `many`, which is `length` wide, times factors.
void sum_lines(tiles::Scalars factors, Index few, tiles::Tile many, Index depth, Index length,
               const Results& c, float* scratch) {
  // Memory is read well along this many lines at once, and they stay in the cache for each result.
  constexpr Index most_depth = 32;
  const Index most_length = most_thin_floats / few / vector_padding * vector_padding;
  for_pieces({0, length}, std::min<Index>(most_length, 1024), lanes, [&](Range cols) {
    const tiles::Tile sums = {scratch, round_up(cols.size(), lanes)};
    for_pieces({0, depth}, most_depth, 1, [&](Range ks) {
      tiles::bind(tiles::Product{
          .a = {factors.data + ks.begin * factors.k_step, factors.line_step, factors.k_step},
          .b = {many.line(ks.begin) + cols.begin, many.stride},
          .c = sums,
          .lines = few,
          .depth = ks.size(),
          .length = sums.stride,
          .ending = ks.begin > 0 ? tiles::Ending::add : tiles::Ending::store})();
    });
    for (Index i = 0; i < few; ++i) c.put(i, cols.begin, sums.line(i), cols.size());
  });
}

void multiply(const Gemm& op, Thinness thinness, const Block& block, float* scratch) {
  const auto [rows, cols, adds] = block;
  const Index depth = op.depth();
  const auto start = [](const View& view, Index offset) {
    return static_cast<float*>(view.data) + offset;
  };
  const Index a_row = op.transpose_a ? 1 : op.a.stride;
  const Index a_step = op.transpose_a ? op.a.stride : 1;
  float* const a = start(op.a, rows.begin * a_row);
  float* const b = start(op.b, cols.begin * (op.transpose_b ? op.b.stride : 1));
  float* const c = start(op.c, rows.begin * op.c.stride + cols.begin);
  const Results by_row = {c, op.c.stride, 1, adds};
  const Results by_col = {c, 1, op.c.stride, adds};

  switch (thinness) {
    case Thinness::few_rows_of_dots:
      return dot_all({a, a_row, rows.size()}, {b, op.b.stride, cols.size()}, depth, by_row);
    case Thinness::few_cols_of_dots:
      pack(op.b, !op.transpose_b, cols, {0, depth}, scratch);
      return dot_all({scratch, round_up(depth, lanes), cols.size()}, {a, a_row, rows.size()}, depth,
                     by_col);
    case Thinness::few_rows:
      return sum_lines({a, a_row, a_step}, rows.size(), {b, op.b.stride}, depth, cols.size(),
                       by_row, scratch);
    case Thinness::few_cols:
      return sum_lines({b, 1, op.b.stride}, cols.size(), {a, a_step}, depth, rows.size(), by_col,
                       scratch);
    case Thinness::small_b:
      pack(op.b, op.transpose_b, {0, depth}, cols, scratch);
      return tiles::bind(
          tiles::Product{.a = {a, a_row, a_step},
                         .b = {scratch, round_up(cols.size(), lanes)},
                         .c = {c, op.c.stride},
                         .lines = rows.size(),
                         .depth = depth,
                         .length = round_up(cols.size(), lanes),
                         .ending = adds ? tiles::Ending::add : tiles::Ending::store})();
    case Thinness::none: break;
  }
}

/// By estimates of each way's cost, in multiply-adds of a vector.
Thinness cheapest_way(const Gemm& op) {
  const auto has_room = [](const View& view) { return round_up(view.cols, lanes) <= view.reach; };
  const auto vectors = [](Index count) { return static_cast<double>(ceil_div(count, lanes)); };
  const auto rows = static_cast<double>(op.c.rows);
  const auto cols = static_cast<double>(op.c.cols);
  const auto depth = static_cast<double>(op.depth());
  constexpr double partial_vector = 15;
  const auto packing = [&](bool transposes) {
    if (transposes) return 1.3 * depth * cols;
    return 0.4 * depth * cols +
           (has_room(op.b) ? 0 : partial_vector * static_cast<double>(op.b.rows));
  };
  constexpr double ending_a_dot = 5;
  constexpr double copying_a_result = 0.3;
  constexpr double transposing_a_result = 1.5;
  constexpr Index most_lines = 24;

  const double along_cols = rows * depth * vectors(op.c.cols);
  const double dots = rows * cols * (vectors(op.depth()) + ending_a_dot);
  double least = along_cols + packing(op.transpose_b) + (op.transpose_a ? 0.4 * rows * depth : 0) +
                 (has_room(op.c) ? 0 : partial_vector * rows);
  Thinness best = Thinness::none;
  const auto consider = [&](Thinness way, bool can, double cost) {
    if (!can || cost > least) return;
    least = cost;
    best = way;
  };
  const bool can_dot = !op.transpose_a && has_room(op.a);
  const Index dot_floats = round_up(op.depth(), lanes);
  consider(Thinness::small_b,
           has_room(op.c) && op.depth() * round_up(op.c.cols, lanes) <= most_thin_floats / 8,
           along_cols + packing(op.transpose_b));
  consider(Thinness::few_cols_of_dots, can_dot && op.c.cols * dot_floats <= most_thin_floats,
           dots + packing(!op.transpose_b));
  consider(Thinness::few_rows_of_dots,
           can_dot && op.transpose_b && has_room(op.b) &&
               op.c.rows <= std::min(op.c.cols, 2 * most_lines) &&
               op.c.rows * dot_floats <= 2 * most_thin_floats,
           dots);
  consider(Thinness::few_rows, !op.transpose_b && has_room(op.b) && op.c.rows <= most_lines,
           along_cols + copying_a_result * rows * cols);
  consider(Thinness::few_cols,
           op.transpose_a && !op.transpose_b && has_room(op.a) && op.c.cols <= most_lines,
           cols * depth * vectors(op.c.rows) + transposing_a_result * rows * cols);
  return best;
}

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

HWY_EXPORT(cheapest_way);
HWY_EXPORT(multiply);

Thinness thinness_of(const Gemm& op) { return HWY_DYNAMIC_DISPATCH(cheapest_way)(op); }

void multiply_thin(const Gemm& op, Thinness thinness, const Block& block, float* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply)(op, thinness, block, scratch);
}

Index thin_scratch(const Gemm& op) {
  const auto padded = [](Index count) { return round_up(count, vector_padding); };
  return std::min(padded(op.c.cols) * padded(std::max(op.c.rows, op.depth())), most_thin_floats);
}

}  // namespace lamina::cpu
#endif
