// The field numbers are those of onnx.proto. protozero writes them with no generated code, so that
// liblamina.so does not bring a second libprotobuf into its host's process.

#include "io/onnx.h"

#include <array>
#include <bit>
#include <limits>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/fail.h"
#include "io/atomic_file.h"
#include "lamina/version.h"

namespace lamina::io {
namespace {

using protozero::pbf_writer;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

constexpr int onnx_ir_version = 8;
constexpr int onnx_opset = 17;  // The first with LayerNormalization.

struct ModelField {
  enum {
    ir_version = 1,
    producer_name = 2,
    producer_version = 3,
    graph = 7,
    opset_import = 8,
    metadata = 14
  };
};
struct OpsetField {
  enum { version = 2 };
};
struct EntryField {
  enum { key = 1, value };
};
struct GraphField {
  enum { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
};
struct NodeField {
  enum { input = 1, output, name, op_type, attribute };
};
struct AttributeField {
  enum { name = 1, real = 2, integer = 3, type = 20 };
  enum { real_type = 1, integer_type };
};
struct TensorField {
  enum { dims = 1, data_type = 2, name = 8, raw_data = 9 };
};
struct ValueField {
  enum { name = 1, type };
  enum { tensor_type = 1 };
  enum { element_type = 1, shape };
  enum { dimension = 1 };
  enum { dimension_value = 1, dimension_name };
};

void require_onnx_room(std::size_t bytes) {
  require(std::cmp_less(bytes, std::numeric_limits<std::int32_t>::max()),
          "the model passes the 2 GB that an ONNX file can hold");
}

/// Writes what precedes a field of this many bytes. A pbf_writer would copy or move them all.
void start_field(std::string& message, std::uint32_t field, std::size_t bytes) {
  const auto type = static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&message, field << 3U | type);
  protozero::add_varint_to_buffer(&message, bytes);
}

void describe_value(pbf_writer value, const std::string& name, OnnxGraph::Type type, Index cols) {
  value.add_string(ValueField::name, name);
  pbf_writer any_type(value, ValueField::type);
  pbf_writer tensor(any_type, ValueField::tensor_type);
  tensor.add_int32(ValueField::element_type, static_cast<int>(type));
  pbf_writer shape(tensor, ValueField::shape);
  pbf_writer(shape, ValueField::dimension).add_string(ValueField::dimension_name, "rows");
  pbf_writer(shape, ValueField::dimension).add_int64(ValueField::dimension_value, cols);
}

}  // namespace

OnnxGraph::OnnxGraph(std::size_t expected_bytes) {
  require_onnx_room(expected_bytes);
  graph_.reserve(expected_bytes + expected_bytes / 8);
  pbf_writer(graph_).add_string(GraphField::name, "lamina");
}

std::string OnnxGraph::input(const std::string& name, Type type, Index cols) {
  pbf_writer graph(graph_);
  describe_value({graph, GraphField::input}, name, type, cols);
  return name;
}

void OnnxGraph::output(const std::string& name, const std::string& value, Type type, Index cols) {
  add_node("Identity", {value}, name, {});
  pbf_writer graph(graph_);
  describe_value({graph, GraphField::output}, name, type, cols);
}

std::string OnnxGraph::constant(std::string name, std::span<const Index> shape,
                                std::span<const float> values) {
  return add_tensor(std::move(name), Type::f32, shape, std::as_bytes(values));
}

std::string OnnxGraph::list(std::span<const float> values) {
  return add_tensor("", Type::f32, std::array{std::ssize(values)}, std::as_bytes(values));
}

std::string OnnxGraph::list(std::span<const double> values) {
  return add_tensor("", Type::f64, std::array{std::ssize(values)}, std::as_bytes(values));
}

std::string OnnxGraph::list(std::span<const Index> values) {
  return add_tensor("", Type::i64, std::array{std::ssize(values)}, std::as_bytes(values));
}

std::string OnnxGraph::node(std::string_view op, const std::vector<std::string>& inputs,
                            const Attributes& attributes) {
  std::string result = fresh_name(op);
  add_node(op, inputs, result, attributes);
  return result;
}

void OnnxGraph::save(const std::filesystem::path& path,
                     const std::map<std::string, std::string>& metadata) const {
  std::string head;
  pbf_writer model(head);
  model.add_int64(ModelField::ir_version, onnx_ir_version);
  model.add_string(ModelField::producer_name, "lamina");
  model.add_string(ModelField::producer_version, std::string(version()));
  pbf_writer(model, ModelField::opset_import).add_int64(OpsetField::version, onnx_opset);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, ModelField::metadata);
    entry.add_string(EntryField::key, key);
    entry.add_string(EntryField::value, value);
  }
  start_field(head, ModelField::graph, graph_.size());
  require_onnx_room(head.size() + graph_.size());
  write_atomically(path, std::array<std::string_view, 2>{head, graph_});
}

std::string OnnxGraph::fresh_name(std::string_view stem) {
  return fmt::format("{}_{}", stem, names_++);
}

std::string OnnxGraph::add_tensor(std::string name, Type type, std::span<const Index> shape,
                                  std::span<const std::byte> values) {
  require_onnx_room(graph_.size() + values.size());
  if (name.empty()) name = fresh_name("constant");
  std::string head;
  pbf_writer tensor(head);
  for (const Index axis : shape) tensor.add_int64(TensorField::dims, axis);
  tensor.add_int32(TensorField::data_type, static_cast<int>(type));
  tensor.add_string(TensorField::name, name);
  start_field(head, TensorField::raw_data, values.size());
  start_field(graph_, GraphField::initializer, head.size() + values.size());
  graph_.append(head).append(reinterpret_cast<const char*>(values.data()), values.size());
  return name;
}

void OnnxGraph::add_node(std::string_view op, const std::vector<std::string>& inputs,
                         const std::string& result, const Attributes& attributes) {
  pbf_writer graph(graph_);
  pbf_writer entry(graph, GraphField::node);
  for (const std::string& name : inputs) entry.add_string(NodeField::input, name);
  entry.add_string(NodeField::output, result);
  entry.add_string(NodeField::name, result);
  entry.add_string(NodeField::op_type, op.data(), op.size());
  for (const auto& [name, value] : attributes) {
    pbf_writer attribute(entry, NodeField::attribute);
    attribute.add_string(AttributeField::name, name);
    if (const auto* real = std::get_if<float>(&value)) {
      attribute.add_float(AttributeField::real, *real);
      attribute.add_int32(AttributeField::type, AttributeField::real_type);
    } else {
      attribute.add_int64(AttributeField::integer, std::get<Index>(value));
      attribute.add_int32(AttributeField::type, AttributeField::integer_type);
    }
  }
}

}  // namespace lamina::io
