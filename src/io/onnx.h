#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lamina/matrix.h"

namespace lamina::io {

/// Builds an ONNX model of opset 17, node by node. Values are known by their names.
class OnnxGraph {
 public:
  /// With ONNX's own numbers.
  enum class Type { f32 = 1, i64 = 7, f64 = 11 };
  using Attributes = std::map<std::string, std::variant<Index, float>>;

  /// `expected_bytes` are those of the weights.
  explicit OnnxGraph(std::size_t expected_bytes);

  /// Inputs and outputs have any number of rows.
  std::string input(const std::string& name, Type type, Index cols);
  void output(const std::string& name, const std::string& value, Type type, Index cols);

  /// An empty name gets one made up, and an empty shape is a scalar's.
  std::string constant(std::string name, std::span<const Index> shape,
                       std::span<const float> values);
  std::string scalar(float value) { return constant("", {}, {&value, 1}); }
  /// Constants of one axis.
  std::string list(std::span<const float> values);
  std::string list(std::span<const double> values);
  std::string list(std::span<const Index> values);

  std::string node(std::string_view op, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {});
  std::string cast(const std::string& value, Type type) {
    return node("Cast", {value}, {{"to", static_cast<Index>(type)}});
  }

  /// Writes atomically. Refuses a file beyond the 2 GB that the format allows.
  void save(const std::filesystem::path& path,
            const std::map<std::string, std::string>& metadata) const;

 private:
  std::string fresh_name(std::string_view stem);
  std::string add_tensor(std::string name, Type type, std::span<const Index> shape,
                         std::span<const std::byte> values);
  void add_node(std::string_view op, const std::vector<std::string>& inputs,
                const std::string& result, const Attributes& attributes);

  std::string graph_;  // A GraphProto.
  Index names_ = 0;
};

}  // namespace lamina::io
