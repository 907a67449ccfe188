#include "backend/cpu/cpu_executor.h"

#include <fmt/format.h>

#include <cstring>
#include <limits>
#include <variant>
#include <vector>

#include "backend/cpu/backsweep.h"
#include "backend/cpu/bands.h"
#include "backend/cpu/ceilings.h"
#include "backend/cpu/fused.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/product.h"
#include "backend/cpu/resident_routine.h"
#include "backend/cpu/tiles/kernels.h"
#include "base/host_memory.h"
#include "base/overloaded.h"
#include "base/philox.h"
#include "base/stopwatch.h"
#include "plan/cost.h"

namespace lamina::cpu {
namespace {

double rough_seconds(std::span<const Op> ops) {
  const Cost cost = cost_of(ops);
  return cost.flops / 1e11 + cost.bytes / 3e10;
}

/// A thread pays its way if its part of the average op outlasts a meeting and the cache misses
/// that follow one.
int threads_worth_using(std::span<const Op> ops, int most) {
  constexpr double worthwhile_seconds = 1e-6;
  const auto* step = std::get_if<FusedStep>(&ops.front());
  const auto* inference = std::get_if<FusedInference>(&ops.front());
  if (step != nullptr || inference != nullptr)
    return workers_for(step ? step->batch : inference->batch, step != nullptr, most);
  const double shares = rough_seconds(ops) / (worthwhile_seconds * static_cast<double>(ops.size()));
  return static_cast<int>(std::clamp<double>(shares, 1, most));
}

/// An op, with a Product in the place of a Gemm, or several ops joined.
template <class... Ops>
std::variant<std::conditional_t<std::is_same_v<Ops, Gemm>, Product, Ops>..., Bands, Backsweep,
             RestOfUpdate>
    step_for(std::variant<Ops...>);
using Step = decltype(step_for(Op()));

Index scratch_for(const Step& step, int threads) {
  const auto for_columns = [](const View& view) { return scratch_for_columns(view.cols); };
  return match(
      step, [&](const PointwiseGradient& each) { return for_columns(each.dy); },
      [&](const ComputeLoss& loss) { return for_columns(loss.outputs); },
      [&](const FusedStep& fused) { return scratch_floats(fused.batch, true, threads); },
      [&](const FusedInference& fused) { return scratch_floats(fused.batch, false, threads); },
      [&](const auto& other) {
        if constexpr (requires { other.scratch_floats(); }) return other.scratch_floats();
        if constexpr (requires { other.x; }) return for_columns(other.x);
        return vector_padding;
      });
}

/// One team runs all the repeats, and meets after each op.
class TeamRoutine final : public Routine {
 public:
  TeamRoutine(std::span<const Op> ops, int most_threads, Team& team, SharedScratch& scratch)
      : team_(team), threads_(threads_worth_using(ops, most_threads)) {
    while (!ops.empty()) ops = ops.subspan(add_step(ops, scratch));
    for (const Step& step : steps_) {
      scratch_floats_ =
          std::max(scratch_floats_, round_up(scratch_for(step, threads_), vector_padding));
    }
    scratch_ = scratch.at_least(threads_ * scratch_floats_ * Index{sizeof(float)});
  }

  void run(Index times) override {
    const std::span first_scratch(static_cast<float*>(scratch_.get()), scratch_floats_);
    team_.run(threads_, first_scratch, [&](const Worker& worker) {
      for (Index time = 0; time < times; ++time) run_once(worker, time + 1 == times);
    });
    for (const Step& step : steps_) {
      if (const auto* product = std::get_if<Product>(&step)) product->report();
    }
  }

 private:
  /// Returns how many of the ops the step stands for.
  std::size_t add_step(std::span<const Op> ops, SharedScratch& scratch) {
    if (const auto bands = Bands::for_step(ops, threads_)) {
      steps_.emplace_back(*bands);
      return bands->size();
    }
    if (const auto sweep = Backsweep::at_start_of(ops, threads_)) {
      steps_.emplace_back(*sweep);
      swept_.push_back(sweep->parameters());
      return sweep->size();
    }
    steps_.push_back(match(
        ops.front(), [&](const Gemm& gemm) { return Step(Product(gemm, threads_, scratch)); },
        [&](const Update& update) {
          return swept_.empty() ? Step(update) : Step(RestOfUpdate(update, swept_));
        },
        [](const auto& kernel) { return Step(kernel); }));
    return 1;
  }

  /// Only the last run's gradients can be asked for.
  void run_once(const Worker& worker, bool is_last) const {
    for (const Step& step : steps_) {
      match(
          step, [&](const Backsweep& sweep) { sweep.run(worker, is_last); },
          [&](const auto& kernel) {
            if constexpr (requires { kernel.run(worker); }) {
              kernel.run(worker);
            } else {
              cpu::run(kernel, worker);
            }
          });
      worker.meet();
    }
  }

  Team& team_;
  int threads_;
  std::vector<Step> steps_;
  std::vector<Range> swept_;
  Index scratch_floats_ = 0;
  std::shared_ptr<void> scratch_;
};

class CpuExecutor final : public Executor {
 public:
  explicit CpuExecutor(int threads)
      : threads_(threads),
        capabilities_{
            fmt::format("{}, {} thread{}", instruction_set(), threads, threads == 1 ? "" : "s"),
            {Precision::fp32},
            Memory::host,
            threads,
            threads * (Index{512} << 10),
            threads * Index{128}} {
    if (has_bf16()) capabilities_.precisions.push_back(Precision::bf16);
  }

  [[nodiscard]] const Capabilities& capabilities() const override { return capabilities_; }

  // Activations stay float32 under bf16: only the operands of products are rounded.
  [[nodiscard]] Target target(Precision /*precision*/) const override {
    return {.row_alignment = vector_padding * sizeof(float),
            .tensor_alignment = vector_padding,
            .staggers_rows = true,
            .lanes = tiles::lane_count()};
  }

  std::shared_ptr<void> allocate(Index bytes) override {
    require_host_memory(bytes, "the buffers for one batch");
    return allocate_host(bytes);
  }

  Index free_bytes() override { return std::numeric_limits<Index>::max(); }

  void clear(void* destination, Index bytes) override { std::memset(destination, 0, bytes); }

  void write(void* destination, const void* source, Index bytes) override {
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(destination));
  }

  void read(void* destination, const void* source, Index bytes) override {
    write(destination, source, bytes);
  }

  std::unique_ptr<Conveyor> conveyor(Index /*floats*/) override { return nullptr; }

  std::unique_ptr<Routine> compile(std::span<const Op> ops, Index /*repeats*/) override {
    return std::make_unique<TeamRoutine>(ops, threads_, team_, scratch_);
  }

  [[nodiscard]] Fitness assess(const FusedStep& op) const override {
    return cpu::assess(op.batch, true, threads_);
  }
  [[nodiscard]] Fitness assess(const FusedInference& op) const override {
    return cpu::assess(op.batch, false, threads_);
  }
  [[nodiscard]] Fitness assess(const Resident& model) const override {
    return cpu::assess(model, threads_);
  }
  std::unique_ptr<Routine> lodge(std::span<const Resident> models) override {
    return make_resident_routine(models, threads_, team_, scratch_);
  }

  double time(const std::function<void()>& queue) override { return seconds_of(queue); }

  void fill_random(float* values, Index count) override {
    for (Index first = 0; first < count; first += 4) {
      const RandomWords words = philox({static_cast<std::uint32_t>(first / 4)}, 0);
      for (Index i = first; i < std::min(first + 4, count); ++i) {
        values[i] = static_cast<float>((words.at(i - first) >> 8U) + 1) * 0x1p-24f;
      }
    }
  }

  Ceilings measure_ceilings(Precision /*precision*/) override {
    return cpu::measure_ceilings(threads_);
  }

 private:
  int threads_;
  Capabilities capabilities_;
  Team team_;
  SharedScratch scratch_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(int threads) {
  return std::make_unique<CpuExecutor>(threads);
}

}  // namespace lamina::cpu
