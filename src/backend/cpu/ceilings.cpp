// What this CPU can do at best.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/ceilings.cpp"
#include <hwy/foreach_target.h>

#include <numeric>
#include <vector>

#include "backend/cpu/ceilings.h"
#include "backend/cpu/simd-inl.h"
#include "base/stopwatch.h"

HWY_BEFORE_NAMESPACE();
namespace lamina::cpu::HWY_NAMESPACE {
namespace {

/// Returns the operations done. Twelve independent chains keep two pipelines full.
double multiply_add(Index rounds, float factor) {
  constexpr int chains = 12;
  hn::Vec<FloatTag> sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = hn::Set(tag, static_cast<float>(i));
  const auto x = hn::Set(tag, factor);
  for (Index round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, x, x);
  }
  Floats total = 0.0f;
#pragma GCC unroll 12
  for (const auto& sum : sums) total = total + sum;
  const volatile float used = sum_of(total);
  static_cast<void>(used);
  return 2.0 * lanes * chains * static_cast<double>(rounds);
}

std::int64_t target() { return HWY_TARGET; }

}  // namespace
}  // namespace lamina::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::cpu {

HWY_EXPORT(multiply_add);
HWY_EXPORT(target);

std::string_view instruction_set() {
  const std::string_view name = hwy::TargetName(HWY_DYNAMIC_DISPATCH(target)());
  return name.starts_with("AVX3") ? "AVX-512" : name;
}

Ceilings measure_ceilings(int threads) {
  Team team;
  const auto fastest = [&](int tries, const std::function<void(const Worker&)>& work) {
    double best = INFINITY;
    for (int i = 0; i < tries; ++i)
      best = std::min(best, seconds_of([&] { team.run(threads, {}, work); }));
    return best;
  };

  std::vector<double> flops(threads);
  const double compute = fastest(20, [&](const Worker& worker) {
    flops[worker.index()] = HWY_DYNAMIC_DISPATCH(multiply_add)(2'000'000, 0.5f);
  });

  const Index count = Index{1} << 26;
  Matrix from(1, count);
  Matrix to(1, count);
  std::ranges::fill(from.values(), 1.0f);
  const double copy = fastest(4, [&](const Worker& worker) {
    const Range share = worker.share(count);
    std::copy_n(from.data() + share.begin, share.size(), to.data() + share.begin);
  });
  return {2 * count * sizeof(float) / copy, std::reduce(flops.begin(), flops.end()) / compute};
}

}  // namespace lamina::cpu
#endif
