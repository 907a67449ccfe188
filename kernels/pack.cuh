#pragma once

// Packs: a few neighbouring elements, which one access moves and which are float32 in registers.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "plan/ops.h"

namespace lamina::cuda {

/// As many as fill the widest access, 16 bytes.
template <class T>
inline constexpr int widest_pack = 16 / sizeof(T);

/// For kernels that mix float32 with other types.
inline constexpr int mixed_pack = widest_pack<float>;

template <int N>
struct Pack {
  float values[N];

  __device__ __forceinline__ float& operator[](int i) { return values[i]; }
  __device__ __forceinline__ float operator[](int i) const { return values[i]; }
};

/// Calls `use(i)` for i from 0 to N - 1, unrolled so that packs stay in registers.
template <int N, class Use>
__device__ __forceinline__ void unrolled(Use use) {
#pragma unroll
  for (int i = 0; i < N; ++i) use(i);
}

/// The pack of `element(i)`.
template <int N, class Element>
__device__ __forceinline__ Pack<N> make_pack(Element element) {
  Pack<N> pack;
  unrolled<N>([&](int i) { pack[i] = element(i); });
  return pack;
}

/// What one access moves.
template <class T, int N>
struct alignas(sizeof(T) * (N < widest_pack<T> ? N : widest_pack<T>)) Stored {
  T elements[N];
};

template <class T, int N>
__device__ __forceinline__ Pack<N> widened(const Stored<T, N>& stored) {
  return make_pack<N>([&](int i) { return static_cast<float>(stored.elements[i]); });
}

/// From memory that is known to be aligned and to hold the whole pack.
template <int N, class T>
__device__ __forceinline__ Pack<N> load(const T* from) {
  const Stored<T, N> stored = *reinterpret_cast<const Stored<T, N>*>(from);
  return widened(stored);
}

template <int N, class T>
__device__ __forceinline__ void store(T* to, const Pack<N>& pack) {
  Stored<T, N> stored;
  unrolled<N>([&](int i) { stored.elements[i] = static_cast<T>(pack[i]); });
  if constexpr (std::is_same_v<T, float> && N == widest_pack<T>) {
    // Inside nested loops, nvcc 13.0 splits a struct's store into four. An integer's stays whole.
    __int128_t bits;
    memcpy(&bits, &stored, sizeof bits);
    *reinterpret_cast<__int128_t*>(to) = bits;
  } else {
    *reinterpret_cast<Stored<T, N>*>(to) = stored;
  }
}

/// From a vector that may be absent.
template <int N>
__device__ __forceinline__ Pack<N> load_or(const float* vector, Index col, float otherwise) {
  if (vector != nullptr) return load<N>(vector + col);
  return make_pack<N>([&](int) { return otherwise; });
}

/// To a vector whose padding must stay zero.
template <int N>
__device__ __forceinline__ void store_within(float* vector, int col, int cols,
                                             const Pack<N>& pack) {
  store(vector + col, make_pack<N>([&](int i) { return col + i < cols ? pack[i] : 0.0f; }));
}

/// Whether every row of a matrix starts where a mixed_pack may.
template <class T>
__device__ __forceinline__ bool has_aligned_rows(const T* data, Index stride) {
  return reinterpret_cast<std::uintptr_t>(data) % (mixed_pack * sizeof(T)) == 0 &&
         stride % mixed_pack == 0;
}

/// One row of a view. A pack that is unaligned or passes the row's reach goes element by element.
template <class T, int N = widest_pack<T>>
class Row {
 public:
  __device__ __forceinline__ Row(const View& view, Index row)
      : Row(static_cast<const T*>(view.data) + row * view.stride, view.reach) {}
  __device__ __forceinline__ Row(const T* data, Index reach)
      : data_(const_cast<T*>(data)), reach_(static_cast<int>(reach)) {}

  __device__ __forceinline__ float first() const { return static_cast<float>(*data_); }

  __device__ __forceinline__ Pack<N> operator[](int col) const {
    if (is_whole(col)) return load<N>(data_ + col);
    return make_pack<N>(
        [&](int i) { return col + i < reach_ ? static_cast<float>(data_[col + i]) : 0.0f; });
  }

  __device__ __forceinline__ void set(int col, const Pack<N>& pack) const {
    if (is_whole(col)) return store(data_ + col, pack);
    unrolled<N>([&](int i) {
      if (col + i < reach_) data_[col + i] = static_cast<T>(pack[i]);
    });
  }

 private:
  __device__ __forceinline__ bool is_whole(int col) const {
    return col + N <= reach_ &&
           reinterpret_cast<std::uintptr_t>(data_) % alignof(Stored<T, N>) == 0;
  }

  T* data_;
  int reach_;
};

/// Calls `use` with a value of the type that `element` names.
template <class Use>
void with_element(Element element, Use use) {
  switch (element) {
    case Element::f32: return use(float{});
    case Element::bf16: return use(__nv_bfloat16{});
    case Element::f16: return use(__half{});
  }
}

}  // namespace lamina::cuda
