#include "backend/cuda/steps.h"

#include <optional>
#include <type_traits>
#include <utility>

#include "base/overloaded.h"

namespace lamina::cuda {
namespace {

bool is_small_weight_gradient(const Op& op, const Card& card) {
  const auto* gemm = std::get_if<Gemm>(&op);
  return gemm != nullptr && is_weight_gradient(*gemm) && is_small(*gemm, card);
}

/// Relieves an op of summing the rows of `deltas`, if it does, and says where the sums belong.
float* take_bias_gradient(Op& op, const View& deltas) {
  const auto take = [&](const View& summed, float*& destination) {
    return summed.data == deltas.data ? std::exchange(destination, nullptr) : nullptr;
  };
  return match(
      op, [&](ComputeLoss& loss) { return take(loss.gradient, loss.bias_gradient); },
      [&](PointwiseGradient& tail) {
        return take(tail.dx ? tail.dx : tail.dy, tail.bias_gradient);
      },
      [](auto&) -> float* { return nullptr; });
}

class Joiner {
 public:
  explicit Joiner(const Context& context) : context_(context) {}

  /// `next` is the op after it, if that is a small weight gradient.
  void add(Op op, const Gemm* next) {
    if (ends_background(op)) flush_gradients();
    float* const bias_gradient = next ? take_bias_gradient(op, next->a) : nullptr;
    const auto* gemm = std::get_if<Gemm>(&op);
    if (is_small_weight_gradient(op, context_.card)) {
      add_gradient(*gemm);
    } else if (gemm != nullptr && is_small(*gemm, context_.card)) {
      steps_.emplace_back(SmallProduct{*gemm});
    } else if (gemm != nullptr) {
      context_.blas();  // It must not start within a capture.
      steps_.emplace_back(op);
    } else if (!is_idle(op) && !try_to_join_last(op)) {
      steps_.emplace_back(op);
    }
    bias_gradient_ = bias_gradient;
  }

  std::vector<Step> finish() {
    flush_gradients();
    return std::move(steps_);
  }

 private:
  static bool is_idle(const Op& op) {
    const auto* tail = std::get_if<PointwiseGradient>(&op);
    return tail != nullptr && !tail->dx && tail->bias_gradient == nullptr;
  }

  // Those in the background can wait for the others.
  void add_gradient(const Gemm& gemm) {
    gradients_.parts[gradients_.count++] = {gemm, bias_gradient_};
    if (!gemm.in_background || gradients_.count == WeightGradients::most) flush_gradients();
  }

  void flush_gradients() {
    if (gradients_.count > 0) steps_.emplace_back(std::exchange(gradients_, {}));
  }

  bool try_to_join_last(const Op& op) {
    if (steps_.empty()) return false;
    if (auto* product = std::get_if<SmallProduct>(&steps_.back()))
      return try_to_join(*product, op, context_.card);
    const auto* last = std::get_if<Op>(&steps_.back());
    const auto* next = std::get_if<Pointwise>(&op);
    if (last == nullptr || next == nullptr) return false;
    std::optional<Step> both = joined(*last, *next);
    if (both) steps_.back() = std::move(*both);
    return both.has_value();
  }

  [[nodiscard]] std::optional<Step> joined(const Op& first, const Pointwise& next) const {
    return match(first, [&]<class Kind>(const Kind& op) -> std::optional<Step> {
      if constexpr (std::is_same_v<Kind, Gemm>) {
        return context_.blas().fuse(op, next, context_.stream);
      } else if constexpr (std::is_same_v<Kind, NormalizeRows> ||
                           std::is_same_v<Kind, NormalizeColumns>) {
        if (can_be_tail(op, next)) return Tailed<Kind>{op, next};
      }
      return std::nullopt;
    });
  }

  const Context& context_;
  std::vector<Step> steps_;
  WeightGradients gradients_;
  float* bias_gradient_ = nullptr;  // Taken from the last op, for this one.
};

}  // namespace

std::vector<Step> steps_for(std::span<const Op> ops, const Context& context) {
  Joiner joiner(context);
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const bool precedes_gradient =
        i + 1 < ops.size() && is_small_weight_gradient(ops[i + 1], context.card);
    joiner.add(ops[i], precedes_gradient ? &std::get<Gemm>(ops[i + 1]) : nullptr);
  }
  return joiner.finish();
}

bool ends_background(const Op& op) {
  return std::holds_alternative<Exchange>(op) || std::holds_alternative<InspectGradients>(op) ||
         std::holds_alternative<Update>(op);
}

}  // namespace lamina::cuda
