#include "emulator/block.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "base/arithmetic.h"
#include "emulator/fault.h"

namespace lamina::emulator {

using boost::context::fiber;

void Block::run(const Kernel& kernel, Order order) {
  kernel_ = &kernel;
  const std::span threads = std::span(threads_).first(volume(blockDim));
  for (Thread& thread : threads) {
    if (!thread.fiber) thread.fiber = make_fiber();
    thread.index = coordinates(rank_of(thread), blockDim);
  }

  const Index warps = ceil_div(std::ssize(threads), warp_lanes);
  do {
    for (Index turn = 0; turn < warps; ++turn) {
      const std::span rest = threads.subspan(whose_turn(turn, warps, order) * warp_lanes);
      run_warp(rest.first(std::min<Index>(warp_lanes, std::ssize(rest))), order);
    }
  } while (common_stop(threads) == Stop::at_barrier);
}

void Block::run_warp(std::span<Thread> warp, Order order) {
  const Index lanes = std::ssize(warp);
  std::memset(offering_.data(), static_cast<int>(poison), sizeof offering_);
  do {
    offered_ = offering_;
    for (Index turn = 0; turn < lanes; ++turn) resume(warp[whose_turn(turn, lanes, order)]);
  } while (common_stop(warp) == Stop::at_exchange);
}

Block::Stop Block::common_stop(std::span<const Thread> threads) const {
  const auto describe = [&](const Thread& thread) {
    if (thread.stop == Stop::finished)
      return fmt::format("thread {} has returned", rank_of(thread));
    return fmt::format("thread {} waits for its {} at {}:{}", rank_of(thread),
                       thread.stop == Stop::at_barrier ? "block" : "warp", thread.site.file,
                       thread.site.line);
  };
  const Thread& first = threads.front();
  for (const Thread& other : threads) {
    if (other.stop != first.stop || other.site != first.site)
      fault(fmt::format("threads diverge: {}, but {}", describe(first), describe(other)));
  }
  return first.stop;
}

void Block::wait_for_block(Site site) { suspend(Stop::at_barrier, site); }

Exchange Block::wait_for_warp(const Offer& offer, Site site) {
  const auto lane = static_cast<int>(rank_of(*running_) % warp_lanes);
  offering_[lane] = offer;
  suspend(Stop::at_exchange, site);
  return {&offered_, lane};
}

void Block::resume(Thread& thread) {
  running_ = &thread;
  threadIdx = thread.index;
  thread.fiber = std::move(thread.fiber).resume();
}

void Block::suspend(Stop stop, Site site) {
  running_->stop = stop;
  running_->site = site;
  scheduler_ = std::move(scheduler_).resume();
}

fiber Block::make_fiber() {
  constexpr std::size_t stack_bytes = 256 << 10;
  return {std::allocator_arg, boost::context::protected_fixedsize_stack(stack_bytes),
          [this](fiber&& scheduler) -> fiber {
            scheduler_ = std::move(scheduler);
            while (true) {
              kernel_->run_thread();
              suspend(Stop::finished, {});
            }
          }};
}

}  // namespace lamina::emulator
