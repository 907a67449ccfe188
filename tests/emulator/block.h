#pragma once

#include <boost/context/fiber.hpp>
#include <cstdint>
#include <span>

#include "emulator/device.h"

namespace lamina::emulator {

enum class Order { ascending, descending };

/// Which of `count` things has the given turn.
inline std::int64_t whose_turn(std::int64_t turn, std::int64_t count, Order order) {
  return order == Order::ascending ? turn : count - 1 - turn;
}

inline std::int64_t volume(dim3 size) { return std::int64_t{size.x} * size.y * size.z; }

inline uint3 coordinates(std::int64_t rank, dim3 size) {
  return {static_cast<unsigned>(rank % size.x), static_cast<unsigned>(rank / size.x % size.y),
          static_cast<unsigned>(rank / size.x / size.y)};
}

/// Runs the threads of a block, each on a fiber that is kept for the next block.
///
/// The schedule is as unfair as CUDA allows: a thread runs until it must wait, and a warp until all
/// its threads are at a barrier. So wherever a barrier is missing between two threads, one of the
/// two orders puts their accesses the wrong way round.
class Block {
 public:
  static constexpr int most_threads = 1024;

  void run(const Kernel& kernel, Order order);

  // For the running thread.
  void wait_for_block(Site site);
  Exchange wait_for_warp(const Offer& offer, Site site);

 private:
  enum class Stop { at_barrier, at_exchange, finished };

  struct Thread {
    boost::context::fiber fiber;
    uint3 index = {};
    Stop stop = Stop::finished;
    Site site;
  };

  void run_warp(std::span<Thread> warp, Order order);
  void resume(Thread& thread);
  void suspend(Stop stop, Site site);
  boost::context::fiber make_fiber();

  /// Where the threads all are. It is a fault if they are in different places.
  [[nodiscard]] Stop common_stop(std::span<const Thread> threads) const;
  [[nodiscard]] std::ptrdiff_t rank_of(const Thread& thread) const {
    return &thread - threads_.data();
  }

  std::array<Thread, most_threads> threads_;
  const Kernel* kernel_ = nullptr;
  Thread* running_ = nullptr;
  boost::context::fiber scheduler_;
  /// The first lanes of a warp make their next offers while the last have yet to read.
  Offers offering_ = {};
  Offers offered_ = {};
};

}  // namespace lamina::emulator
