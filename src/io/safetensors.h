#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "lamina/model.h"

namespace lamina::io {

/// The contents of a safetensors file. Every element type is read as float32.
struct TensorFile {
  std::vector<Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// Checks the whole header against the file's size before it allocates any tensor.
TensorFile read_safetensors(const std::filesystem::path& path);

/// Writes F32 tensors, atomically.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace lamina::io
