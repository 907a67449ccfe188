// cuRAND's uniform numbers. They only fill benchmarks' inputs, so any sequence will do.

#include <curand.h>

#include <algorithm>
#include <random>

#include "emulator/memory.h"

struct curandGenerator_st {
  std::minstd_rand engine;
};

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t) {
  *generator = new curandGenerator_st;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  delete generator;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandSetStream(curandGenerator_t, cudaStream_t) { return CURAND_STATUS_SUCCESS; }

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* values, size_t count) {
  lamina::emulator::require_on_device(values, count * sizeof(float));
  std::uniform_real_distribution<float> below_one;
  std::generate_n(values, count, [&] { return 1 - below_one(generator->engine); });
  return CURAND_STATUS_SUCCESS;
}
