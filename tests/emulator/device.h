#pragma once

// What the emulated device offers to kernels. include/cuda_runtime.h builds CUDA's names on it.

#include <driver_types.h>
#include <vector_types.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <typeinfo>

// Those of the one thread that is running.
extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;

namespace lamina::emulator {

inline constexpr int warp_lanes = 32;

/// Fills memory that nothing has written. It makes a NaN of every floating-point type.
inline constexpr std::byte poison{0xFF};

struct Kernel {
  const void* address;
  const std::type_info& signature;
  std::function<void()> run_thread;
  const void* shared_variable;  ///< Any one in the kernel's binary.
};

/// Returns when the kernel has finished.
cudaError_t launch(const cudaLaunchConfig_t& config, const Kernel& kernel);

/// As a default argument, the place of the call.
struct Site {
  explicit(false) Site(const char* in = __builtin_FILE(), int at = __builtin_LINE())
      : file(in), line(at) {}
  bool operator==(const Site&) const = default;

  const char* file;
  int line;
};

/// The running block's dynamic shared memory.
void* dynamic_shared();

void wait_for_block(Site site);

/// Every thread of a kernel that may start early must call this once.
void count_dependency_wait();

/// One lane's part in an exchange, with room for the operands of a warp's matrix product.
using Offer = std::array<std::byte, 32>;
using Offers = std::array<Offer, warp_lanes>;

/// What every lane of a warp offered. It lasts until this lane next waits.
struct Exchange {
  const Offers* offers;
  int own_lane;

  template <class T>
  [[nodiscard]] T from(int lane) const {
    T value;
    std::memcpy(&value, offers->at(lane).data(), sizeof value);
    return value;
  }
};

Exchange wait_for_warp(unsigned mask, const Offer& offer, Site site);

/// What shuffles, and any other instruction that a whole warp executes together, are made of.
template <class T>
Exchange exchange_in_warp(unsigned mask, const T& value, Site site) {
  static_assert(sizeof value <= sizeof(Offer));
  Offer offer = {};
  std::memcpy(offer.data(), &value, sizeof value);
  return wait_for_warp(mask, offer, site);
}

/// For atomics to call. The first block of a launch to do so stands still until all the others have
/// finished, so they miss whatever it announced before all its threads had written it.
void let_other_blocks_overtake();

}  // namespace lamina::emulator
