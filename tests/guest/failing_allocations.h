#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <new>

#include "support/samples.h"

namespace lamina::testing {

/// Keeps count for an allocator that a test program has replaced, and makes one call fail.
struct Allocations {
  std::atomic<Index> until_failure = 0;  ///< Which call is to fail, from 1.
  std::atomic<Index> live = 0;

  bool fails_now() { return until_failure.fetch_sub(1) == 1; }
};

/// Runs `work` with its first allocation failing, then its second, and so on to its last. Each run
/// must report that or give the right result, and leave nothing behind.
inline void fail_each_in_turn(Allocations& allocations, const std::function<Floats()>& work) {
  const Floats want = work();
  Index reported = 0;
  for (Index call = 1, left = 0; left <= 0; ++call) {
    const Index live = allocations.live;
    bool is_right = true;
    allocations.until_failure = call;
    try {
      is_right = work() == want;
    } catch (const std::bad_alloc&) {
      ++reported;
    } catch (const Error& error) {
      ++reported;
      is_right = error.kind() == ErrorKind::out_of_memory;
    }
    left = allocations.until_failure.exchange(0);
    ASSERT_EQ(allocations.live - live, 0) << "blocks leak when allocation " << call << " fails";
    ASSERT_TRUE(is_right) << "allocation " << call << " failed";
  }
  EXPECT_GE(reported, 10);
}

}  // namespace lamina::testing
