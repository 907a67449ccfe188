// NPY and IDX files, gzipped or not. Whatever is read must have the size that it claims.

#include <numeric>

#include "fuzz/input_file.h"
#include "lamina/lamina.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const lamina::Matrix matrix =
      lamina::read_features(lamina::testing::file_of({data, size})).values;
  if (matrix.values().empty()) std::abort();
  [[maybe_unused]] const volatile float sum =
      std::reduce(matrix.values().begin(), matrix.values().end());
  return 0;
} catch (const lamina::Error&) {
  return 0;
}
