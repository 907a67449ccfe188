#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace lamina::cpu {

#ifdef __SSE2__

// Arithmetic on denormals, which dying gradients and moments become, can be 100 times slower.
class FlushDenormals {
 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_results | flush_operands); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;
  unsigned saved_ = _mm_getcsr();
};

#else

struct FlushDenormals {};

#endif

}  // namespace lamina::cpu
