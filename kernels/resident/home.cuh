#pragma once

// A model's home in shared memory, and how a thread finds its way there.

#include "formulas.cuh"
#include "launch.cuh"
#include "pack.cuh"
#include "resident/resident.h"

namespace lamina::cuda::resident {

template <class T>
__device__ __forceinline__ T* shared_at(int bytes) {
  return reinterpret_cast<T*>(static_cast<char*>(dynamic_shared()) + bytes);
}

__device__ __forceinline__ const Tenant& tenant() { return shared_at<Header>(0)->tenant; }
__device__ __forceinline__ const Resident& model() { return tenant().model; }
__device__ __forceinline__ const Floorplan& plan() { return tenant().plan; }
__device__ __forceinline__ Books& books() { return shared_at<Header>(0)->books; }

__device__ __forceinline__ int lane() { return threadIdx.x % warp_lanes; }
__device__ __forceinline__ int warp() { return threadIdx.x / warp_lanes; }

__device__ __forceinline__ int lesser(int a, int b) { return a < b ? a : b; }

template <class Element>
__device__ __forceinline__ Quad make_quad(Element element) {
  return {{element(0), element(1), element(2), element(3)}};
}

/// Calls `use(i)` for i from 0 up to N or `count`, which is at least 1.
template <int N, class Use>
__device__ __forceinline__ void unrolled_until(int count, Use use) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    use(i);
    if (i + 1 == count) break;
  }
}

/// Some rows that go through the links together. The last quad is filled up with rows whose
/// values are finite and whose deltas are 0.
struct Band {
  int first_quad;  ///< In each plane.
  int rows;

  __device__ __forceinline__ int quads() const { return (rows + 3) >> 2; }
};

/// One place in consecutive planes: a row's floats, or a quad of rows.
template <class T>
class Across {
 public:
  /// `place` counts in T.
  __device__ __forceinline__ Across(int planes_at, int place, int plane_bytes = plan().plane_bytes)
      : at_(planes_at + place * int{sizeof(T)}), stride_(plane_bytes) {}

  __device__ __forceinline__ T& operator[](int plane) const {
    return *shared_at<T>(at_ + plane * stride_);
  }
  __device__ __forceinline__ void operator+=(int places) { at_ += places * int{sizeof(T)}; }
  /// Moves on to the next plane.
  __device__ __forceinline__ T take() {
    const T value = (*this)[0];
    at_ += stride_;
    return value;
  }

 private:
  int at_;
  int stride_;
};

__device__ __forceinline__ int rank_in_team(const Seating& seating) {
  return seating.by_warp ? lane() : threadIdx.x;
}

/// A thread's place in a Seating. A thread that has none gets a seat that no band reaches.
struct Seat {
  static constexpr int none = 1 << 20;

  int index;
  int part;

  __device__ __forceinline__ explicit Seat(const Seating& seating) {
    const unsigned rank = rank_in_team(seating);
    part = rank / seating.seats;
    index = rank % seating.seats + (seating.by_warp ? warp() * seating.seats : 0);
    if (part >= seating.parts) index = none;
  }
};

}  // namespace lamina::cuda::resident
