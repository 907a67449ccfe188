// Safetensors files, and the models in them.

#include "io/safetensors.h"
#include "fuzz/input_file.h"
#include "lamina/lamina.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const std::filesystem::path path = lamina::testing::file_of({data, size});
  lamina::io::read_safetensors(path, lamina::io::Doubles::kept);
  if (lamina::Model::load(path).inputs() < 1) std::abort();
  return 0;
} catch (const lamina::Error&) {
  return 0;
}
