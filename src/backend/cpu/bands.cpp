#include "backend/cpu/bands.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#include "backend/cpu/kernels.h"
#include "backend/cpu/product.h"
#include "base/overloaded.h"

namespace lamina::cpu {
namespace {

// Each band packs every weight and passes over every gradient, which fewer rows would not repay.
constexpr Index fewest_band_rows = 96;
constexpr Index cache_floats = 65'536;  // Half of a small second-level cache.

// A worker's gradient must stay near the cache, and be small beside its rows' work.
constexpr Index most_parameters = 4 * cache_floats;
constexpr Index most_parameters_per_row = 1024;

template <class Kernel, class... Kinds>
constexpr bool is_one_of = (std::is_same_v<Kernel, Kinds> || ...);

template <class Kernel>
concept RowKernel = is_one_of<Kernel, Gather, Pointwise, PointwiseGradient, NormalizeRows,
                              NormGradient, ComputeLoss>;

/// Whether an op takes each row by itself, but for sums over the rows.
bool keeps_rows_apart(const Op& op) {
  return match(
      op, [](const Gemm& gemm) { return gemm.precision == Precision::fp32; },
      [](const NormGradient& norm) { return norm.axis == Axis::row; },
      []<class Kernel>(const Kernel&) { return RowKernel<Kernel>; });
}

/// Calls `use(data, stride)` with each buffer of an op that has a row for each row of the batch.
template <class Kernel, class Use>
void for_buffers(Kernel& op, Use use) {
  const auto views = [&](auto&... view) { (use(view.data, view.stride), ...); };
  if constexpr (is_one_of<Kernel, Gather>) views(op.features, op.targets);
  if constexpr (is_one_of<Kernel, Gemm>) views(op.a, op.transpose_a ? op.b : op.c);
  if constexpr (is_one_of<Kernel, Pointwise>) views(op.x, op.y, op.skip);
  if constexpr (is_one_of<Kernel, NormalizeRows>) views(op.x, op.y);
  if constexpr (is_one_of<Kernel, PointwiseGradient, NormGradient>) views(op.dy, op.dx, op.x);
  if constexpr (is_one_of<Kernel, ComputeLoss>) views(op.outputs, op.targets, op.gradient);
  if constexpr (is_one_of<Kernel, NormalizeRows, NormGradient>) {
    use(op.found.mean, 1);
    use(op.found.inverse, 1);
  }
}

}  // namespace

/// Some rows of the batch, in one worker's scratch.
class Bands::Band {
 public:
  Band(const Bands& bands, const Worker& worker, Range rows)
      : bands_(bands), worker_(worker), rows_(rows) {}

  void operator()(Gemm op) const {
    for_buffers(op, [&](void*& data, Index) { data = place_of(data); });
    op.a.rows = (op.transpose_a ? op.b : op.c).rows = rows_.size();
    if (op.transpose_a) op.c.data = sum_for(static_cast<float*>(op.c.data));
    multiply(op, {{0, op.c.rows}, {0, op.c.cols}, op.transpose_a}, worker_.scratch());
  }

  /// Rows keep their numbers, which pick their data and masks. So each buffer is said to start as
  /// far before its place as the band's first row lies within the batch.
  template <RowKernel Kernel>
  void operator()(Kernel op) const {
    for_buffers(op, [&]<class T>(T*& data, Index stride) {
      if (data == nullptr) return;
      const auto place = reinterpret_cast<std::uintptr_t>(place_of(data));
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      data = reinterpret_cast<T*>(place - rows_.begin * stride * sizeof(float));
    });
    if constexpr (is_one_of<Kernel, ComputeLoss>) {
      op.totals += worker_.index();
      run_and_sum(op, op.outputs.cols, {&op.bias_gradient});
    } else if constexpr (is_one_of<Kernel, PointwiseGradient>) {
      run_and_sum(op, op.dy.cols, {&op.bias_gradient});
    } else if constexpr (is_one_of<Kernel, NormGradient>) {
      run_and_sum(op, op.dy.cols, {&op.bias_gradient, &op.weight_gradient});
    } else {
      cpu::run(op, worker_.alone(rows_));
    }
  }

  template <class Other>
  void operator()(Other /*never in a band*/) const {}

 private:
  [[nodiscard]] float* place_of(const void* buffer) const {
    return worker_.scratch() + bands_.buffers_.at(buffer);
  }

  /// Null for the sums of a frozen norm, which nothing reads.
  [[nodiscard]] float* sum_for(const float* gradient) const {
    const std::span<const float> all = bands_.gradients_;
    if (std::less()(gradient, all.data()) || !std::less()(gradient, all.data() + all.size()))
      return nullptr;
    return worker_.scratch() + bands_.sums_ + (gradient - all.data());
  }

  /// `gradients` are the op's members that say where its sums over rows go.
  template <class Kernel, std::size_t Count>
  void run_and_sum(Kernel& op, Index cols, float** const (&gradients)[Count]) const {
    std::array<float*, Count> sums = {};
    for (std::size_t i = 0; i < Count; ++i) {
      if (*gradients[i] == nullptr) continue;
      sums[i] = sum_for(*gradients[i]);
      *gradients[i] = worker_.scratch() + bands_.column_sums_ + i * bands_.widest_;
    }
    cpu::run(op, worker_.alone(rows_));
    for (std::size_t i = 0; i < Count; ++i) {
      float* const sum = sums[i];
      if (sum == nullptr) continue;
      for (Index col = 0; col < cols; ++col) sum[col] += (*gradients[i])[col];
    }
  }

  const Bands& bands_;
  const Worker& worker_;
  Range rows_;
};

std::optional<Bands> Bands::for_step(std::span<const Op> step, int threads) {
  const auto* gather = std::get_if<Gather>(&step.front());
  const auto* update = std::get_if<Update>(&step.back());
  const auto end = std::ranges::find_if_not(step, keeps_rows_apart);
  if (gather == nullptr || update == nullptr || std::any_of(end, step.end(), keeps_rows_apart))
    return std::nullopt;
  const Index share = gather->features.rows / threads;
  if (update->size > std::min(share * most_parameters_per_row, most_parameters))
    return std::nullopt;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the ops before the update write them.
  const std::span gradients(const_cast<float*>(update->gradients), update->size);
  return Bands({step.begin(), end}, gradients, threads);
}

Bands::Bands(std::span<const Op> ops, std::span<float> gradients, int threads)
    : ops_(ops.begin(), ops.end()),
      gradients_(gradients),
      rows_(std::get<Gather>(ops.front()).features.rows) {
  // The planner gives one address to several buffers in turn, and they share a place here too.
  std::map<const void*, Index> strides;
  for (Op& op : ops_) {
    match(op, [&](auto& kernel) {
      for_buffers(kernel, [&](const void* data, Index stride) {
        if (data != nullptr) strides[data] = std::max(strides[data], stride);
      });
    });
  }
  Index row_floats = 0;
  for (const auto& [buffer, stride] : strides) {
    row_floats += stride;
    widest_ = std::max(widest_, round_up(stride, vector_padding));
  }
  band_rows_ =
      std::min(std::max(cache_floats / row_floats, fewest_band_rows), ceil_div(rows_, threads));

  Index size = scratch_for_columns(widest_);
  for (const Op& op : ops_) {
    if (const auto* gemm = std::get_if<Gemm>(&op))
      size = std::max(size, scratch_to_multiply(*gemm));
  }
  const auto take = [&](Index floats) {
    const Index start = round_up(size, vector_padding);
    size = start + floats;
    return start;
  };
  for (const auto& [buffer, stride] : strides) buffers_[buffer] = take(band_rows_ * stride);
  column_sums_ = take(2 * widest_);
  sums_ = take(0);
}

void Bands::run(const Worker& worker) const {
  std::fill_n(worker.scratch() + sums_, gradients_.size(), 0.0f);
  if (const Range mine = worker.share(rows_); mine.size() > 0) {
    for_pieces(mine, band_rows_, 1, [&](Range rows) {
      for (const Op& op : ops_) std::visit(Band(*this, worker, rows), op);
    });
  }
  worker.meet();
  const Range share = worker.share(std::ssize(gradients_), vector_padding);
  worker.sum_scratches(sums_ + share.begin, gradients_.subspan(share.begin, share.size()));
}

}  // namespace lamina::cpu
