#pragma once

// This program defines some of the CUDA runtime's functions itself, so that lamina's calls come
// here first. They are counted, or made to fail, and passed on.

#include <atomic>

#include "guest/failing_allocations.h"

namespace lamina::testing {

struct Spies {
  Allocations memory;                     ///< On a device, or pinned.
  std::atomic<Index> handles = 0;         ///< Streams, events and graphs that are alive.
  std::atomic<Index> waits = 0;           ///< For a stream or an event.
  std::atomic<Index> copies = 0;          ///< In any direction.
  std::atomic<unsigned> devices_set = 0;  ///< A bit for each that cudaSetDevice was given.
  std::atomic<int> captures_to_spoil = 0;
  std::atomic<bool> has_no_code = false;  ///< As on a card that is older than the build's oldest.
  std::atomic<bool> fails_launches = false;
};

Spies& spies();

}  // namespace lamina::testing
