#pragma once

// Host versions of the instructions in kernels/ptx.cuh, which describes them.

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/half_precision.h"
#include "emulator/device.h"

struct __half;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming): CUDA's.

namespace lamina::emulator {

template <class T>
float element_of(unsigned pair, int which) {
  const auto bits = static_cast<std::uint16_t>(pair >> (16 * which));
  return std::is_same_v<T, __half> ? from_f16(bits) : from_bf16(bits);
}

/// Through a type of the access's size, so that a misaligned one traps.
template <int size>
struct alignas(size) Bytes {
  std::array<std::byte, size> bytes;
};

template <class T>
T& shared_at(int at) {
  return *reinterpret_cast<T*>(static_cast<std::byte*>(dynamic_shared()) + at);
}

/// The floats that the running thread has started to copy, and their places.
inline std::vector<std::pair<int, float>>& copies_in_flight() {
  static std::array<std::vector<std::pair<int, float>>, 1024> of_thread;
  return of_thread.at((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
}

}  // namespace lamina::emulator

namespace lamina::cuda::ptx {

template <class T>
void mma(float& c0, float& c1, float& c2, float& c3, const unsigned (&a)[4], unsigned b0,
         unsigned b1, emulator::Site site = {}) {
  struct Operands {
    unsigned a[4];
    unsigned b[2];
  };
  const Operands own = {{a[0], a[1], a[2], a[3]}, {b0, b1}};
  const emulator::Exchange warp = emulator::exchange_in_warp(UINT32_MAX, own, site);
  const int row = warp.own_lane / 4;
  const int col = warp.own_lane % 4 * 2;
  for (int t = 0; t < 4; ++t) {
    const auto rows = warp.from<Operands>(4 * row + t);
    const auto first = warp.from<Operands>(4 * col + t);
    const auto second = warp.from<Operands>(4 * (col + 1) + t);
    for (int k = 0; k < 4; ++k) {
      const float upper = emulator::element_of<T>(rows.a[k / 2 * 2], k % 2);
      const float lower = emulator::element_of<T>(rows.a[k / 2 * 2 + 1], k % 2);
      const float left = emulator::element_of<T>(first.b[k / 2], k % 2);
      const float right = emulator::element_of<T>(second.b[k / 2], k % 2);
      c0 += upper * left;
      c1 += upper * right;
      c2 += lower * left;
      c3 += lower * right;
    }
  }
}

template <bool transposes>
void ldmatrix(unsigned (&m)[4], int at, emulator::Site site = {}) {
  struct Row {
    std::uint16_t elements[8];
  };
  const emulator::Exchange warp =
      emulator::exchange_in_warp(UINT32_MAX, emulator::shared_at<emulator::Bytes<16>>(at), site);
  const int row = warp.own_lane / 4;
  const int col = warp.own_lane % 4 * 2;
  for (int i = 0; i < 4; ++i) {
    const auto element = [&](int c) -> unsigned {
      return transposes ? warp.from<Row>(8 * i + c).elements[row]
                        : warp.from<Row>(8 * i + row).elements[c];
    };
    m[i] = element(col) | element(col + 1) << 16U;
  }
}

inline void stmatrix(int at, int lane, const unsigned (&m)[4], emulator::Site site = {}) {
  emulator::exchange_in_warp(UINT32_MAX, 0, site);
  for (int i = 0; i < 4; ++i) emulator::shared_at<unsigned>(at + 128 * i + 4 * lane) = m[i];
}

template <class T>
unsigned cvt_relu(float first, float second) {
  const auto element = [](float x) -> unsigned {
    if (x <= 0) return 0;
    return std::is_same_v<T, __half> ? to_f16(x) : to_bf16(x);
  };
  return element(first) | element(second) << 16U;
}

/// The destination holds NaN until the thread waits.
template <int floats>
void cp_async(int at, const float* from) {
  using Whole = emulator::Bytes<floats * sizeof(float)>;
  const auto values =
      std::bit_cast<std::array<float, floats>>(*reinterpret_cast<const Whole*>(from));
  emulator::shared_at<Whole>(at).bytes.fill(emulator::poison);
  for (int i = 0; i < floats; ++i) emulator::copies_in_flight().emplace_back(at + 4 * i, values[i]);
}

inline void cp_async_wait() {
  for (const auto& [at, value] : emulator::copies_in_flight())
    emulator::shared_at<float>(at) = value;
  emulator::copies_in_flight().clear();
}

}  // namespace lamina::cuda::ptx
