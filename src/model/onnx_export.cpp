// A model as an ONNX graph. docs/file-format.md gives its inputs and outputs.

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/overloaded.h"
#include "io/onnx.h"
#include "model/model_state.h"
#include "model/schema_json.h"

namespace lamina {
namespace {

using io::OnnxGraph;
using OnnxType = OnnxGraph::Type;

/// float32, unless rounding to it would move some column by over 1e-5 of its deviation.
OnnxType type_for(std::span<const Column> columns) {
  const auto offset = [](const Column& c) { return std::abs(c.mean) > 256 * c.deviation; };
  const auto is_date = [](const Column& c) { return c.kind == Column::Kind::date; };
  return std::ranges::any_of(columns, offset) || std::ranges::any_of(columns, is_date)
             ? OnnxType::f64
             : OnnxType::f32;
}

template <class Member>
std::vector<double> of_each(std::span<const Column> columns, Member member) {
  std::vector<double> values(columns.size());
  std::ranges::transform(columns, values.begin(), member);
  return values;
}

class Exporter {
 public:
  explicit Exporter(const Model& model)
      : model_(model), onnx_(model.parameter_count() * sizeof(float)) {}

  void save(const std::filesystem::path& path) {
    std::string x = model_.schema() ? encoded(model_.schema()->features)
                                    : onnx_.input("features", OnnxType::f32, model_.inputs());
    if (const Scaling& scaling = model_.feature_scaling(); !scaling.empty())
      x = op("Div", op("Sub", x, onnx_.list(scaling.mean)), onnx_.list(scaling.deviation));
    x = network(x);
    if (const Scaling& scaling = model_.target_scaling(); !scaling.empty())
      x = op("Add", op("Mul", x, onnx_.list(scaling.deviation)), onnx_.list(scaling.mean));
    add_outputs(x);

    std::map<std::string, std::string> metadata;
    if (model_.schema()) {
      metadata["lamina.schema"] =
          schema_to_json(*model_.schema())
              .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    }
    for (const auto& [key, note] : model_.notes()) metadata["lamina.notes." + key] = note;
    onnx_.save(path, metadata);
  }

 private:
  template <class... Inputs>
  std::string op(std::string_view name, const Inputs&... inputs) {
    return onnx_.node(name, {inputs...});
  }

  /// What Schema::encode_features does, in double as there. Neighbouring numbers share their nodes.
  std::string encoded(std::span<const Column> features) {
    const OnnxType type = type_for(features);
    const std::string table =
        onnx_.cast(onnx_.input("features", type, std::ssize(features)), OnnxType::f64);
    const auto is_number = [&](Index i) {
      return i < std::ssize(features) && features[i].kind == Column::Kind::number;
    };
    std::vector<std::string> parts;
    for (Index first = 0, end = 1; first < std::ssize(features); first = end++) {
      while (is_number(first) && is_number(end)) ++end;
      const Column& column = features[first];
      if (column.width() == 0) continue;
      const std::string x = op("Slice", table, onnx_.list(std::array{first}),
                               onnx_.list(std::array{end}), onnx_.list(std::array{Index{1}}));
      parts.push_back(column.kind == Column::Kind::category
                          ? indicators(x, column)
                          : standardised(x, features.subspan(first, end - first)));
      if (!column.periods.empty()) parts.push_back(phases(x, column));
    }
    return onnx_.node("Concat", parts, {{"axis", Index{1}}});
  }

  /// Not every runtime has IsNaN for double.
  std::string unless_gap(const std::string& x, const std::string& value,
                         const std::vector<double>& fill) {
    return op("Where", op("IsNaN", onnx_.cast(x, OnnxType::f32)), onnx_.list(fill), value);
  }

  std::string standardised(const std::string& x, std::span<const Column> columns) {
    const auto fill = of_each(columns, [](const Column& c) { return c.fill.value_or(NAN); });
    const std::string centred =
        op("Sub", unless_gap(x, x, fill), onnx_.list(of_each(columns, &Column::mean)));
    return onnx_.cast(op("Div", centred, onnx_.list(of_each(columns, &Column::deviation))),
                      OnnxType::f32);
  }

  std::string indicators(const std::string& x, const Column& column) {
    std::vector<double> indices(column.categories.size());
    std::ranges::iota(indices, 0);
    std::string hot = onnx_.cast(op("Equal", x, onnx_.list(indices)), OnnxType::f32);
    if (indices.size() != 2) return hot;
    return op("MatMul", hot,
              onnx_.constant("", std::array<Index, 2>{2, 1}, std::array{-1.0f, 1.0f}));
  }

  /// A cosine is a sine a quarter turn on, as not every runtime has Cos for double.
  std::string phases(const std::string& x, const Column& column) {
    std::vector<double> rates;
    std::vector<double> leads;
    for (const double period : column.periods) {
      rates.insert(rates.end(), 2, 2 * std::numbers::pi / period);
      leads.insert(leads.end(), {0, std::numbers::pi / 2});
    }
    const std::string waves =
        op("Sin", op("Add", op("Mul", x, onnx_.list(rates)), onnx_.list(leads)));
    return onnx_.cast(unless_gap(x, waves, {0}), OnnxType::f32);
  }

  std::string network(const std::string& features) {
    ModelState& state = *ModelState::of(model_);
    for (const auto& [spec, weights] : std::views::zip(state.graph.tensors(), state.weights())) {
      if (!spec.shape.empty()) onnx_.constant(spec.name(), spec.shape, weights);
    }
    std::vector<std::string> values = {features};
    for (const Layer& layer : model_.layers()) values.push_back(apply(layer, values));
    return values.back();
  }

  /// `values` holds the input of each layer so far, this one's last.
  std::string apply(const Layer& layer, const std::vector<std::string>& values) {
    const Index position = std::ssize(values) - 1;
    const std::string& x = values.back();
    const auto own = [&](std::string_view role) { return fmt::format("{}.{}", position, role); };
    return match(
        layer,
        [&](const Linear& linear) {
          std::vector<std::string> inputs = {x, own("weight")};
          if (linear.bias) inputs.push_back(own("bias"));
          return onnx_.node("Gemm", inputs, {{"transB", Index{1}}});
        },
        [&](const Activation& activation) { return activate(activation, x); },
        [&](const LayerNorm& norm) {
          return onnx_.node("LayerNormalization", {x, own("weight"), own("bias")},
                            {{"epsilon", norm.eps}});
        },
        [&](const BatchNorm& norm) {
          return onnx_.node(
              "BatchNormalization",
              {x, own("weight"), own("bias"), own("running_mean"), own("running_var")},
              {{"epsilon", norm.eps}});
        },
        [&](const Residual& residual) { return op("Add", x, values[position - residual.span]); },
        [&](const Dropout&) { return x; }, [&](const Flatten&) { return x; });
  }

  std::string activate(const Activation& activation, const std::string& x) {
    const auto times = [&](const std::string& value, double factor) {
      return op("Mul", value, onnx_.scalar(static_cast<float>(factor)));
    };
    const auto gated = [&](const std::string& odd) {
      return op("Mul", times(x, 0.5), op("Add", odd, onnx_.scalar(1)));
    };
    using enum ActivationKind;
    switch (activation.kind) {
      case identity: return x;
      case relu: return op("Relu", x);
      case leaky_relu: return onnx_.node("LeakyRelu", {x}, {{"alpha", activation.parameter}});
      case sigmoid: return op("Sigmoid", x);
      case tanh: return op("Tanh", x);
      case softplus: return op("Softplus", x);
      case silu: return op("Mul", x, op("Sigmoid", x));
      case gelu: return gated(op("Erf", times(x, std::numbers::sqrt2 / 2)));
      case gelu_tanh: {
        const std::string cubic = op("Add", x, times(op("Mul", x, op("Mul", x, x)), 0.044715));
        return gated(op("Tanh", times(cubic, std::sqrt(2 / std::numbers::pi))));
      }
      case elu: return onnx_.node("Elu", {x}, {{"alpha", activation.parameter}});
      case mish: return op("Mul", x, op("Tanh", op("Softplus", x)));
      case sine: return op("Sin", times(x, activation.parameter));
    }
    std::unreachable();
  }

  void add_outputs(const std::string& x) {
    const Index cols = model_.outputs();
    if (model_.loss() && classifies(*model_.loss())) {
      const bool exclusive = std::holds_alternative<CrossEntropy>(*model_.loss());
      onnx_.output("outputs", x, OnnxType::f32, cols);
      onnx_.output("probabilities", op(exclusive ? "Softmax" : "Sigmoid", x), OnnxType::f32, cols);
    } else if (const Schema* schema = model_.schema();
               schema != nullptr && schema->classes().empty()) {
      const OnnxType type = type_for(schema->targets);
      const std::string estimates = op("Add", onnx_.cast(x, OnnxType::f64),
                                       onnx_.list(of_each(schema->targets, &Column::mean)));
      onnx_.output("outputs", onnx_.cast(estimates, type), type, cols);
    } else {
      onnx_.output("outputs", x, OnnxType::f32, cols);
    }
  }

  const Model& model_;
  OnnxGraph onnx_;
};

}  // namespace

void Model::export_onnx(const std::filesystem::path& path) const {
  state_->check_savable(path);
  Exporter(*this).save(path);
}

}  // namespace lamina
