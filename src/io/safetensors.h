#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "lamina/model.h"

namespace lamina::io {

/// The contents of a safetensors file.
struct TensorFile {
  std::vector<Tensor> tensors;
  std::map<std::string, std::string> metadata;
  std::map<std::string, std::vector<double>> doubles = {};  ///< F64 tensors with one axis.
};

/// Whether F64 tensors become float32, as those of every other type do.
enum class Doubles { narrowed, kept };

/// Checks the whole header against the file's size before it allocates any tensor.
TensorFile read_safetensors(const std::filesystem::path& path, Doubles doubles = Doubles::narrowed);

/// Writes atomically.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace lamina::io
