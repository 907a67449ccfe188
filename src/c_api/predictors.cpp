#include <optional>
#include <ranges>

#include "base/names.h"
#include "c_api/boundary.h"
#include "c_api/results.h"
#include "lamina/predictor.h"
#include "lamina/schema.h"

using namespace lamina;
using namespace lamina::c_api;

/// C has no schemas, so this applies its model's: rows come in, and estimates go out, in the units
/// of the table that the model learnt from.
struct lamina_predictor {  // NOLINT(readability-identifier-naming)
 public:
  lamina_predictor(const Model& model, const PredictorOptions& options)
      : predictor_(model, options), outputs_(model.outputs()) {
    if (model.schema()) schema_ = *model.schema();
    // With this note only the labels were a table; see docs/file-format.md.
    learnt_from_table_ = schema_ && !model.notes().contains("bytes");
    const std::optional<Loss>& loss = options.loss ? options.loss : model.loss();
    one_class_ = loss && std::holds_alternative<CrossEntropy>(*loss);
  }

  void predict(lamina_answer answer, MatrixView rows, MatrixSpan result) const {
    require(result.memory == Memory::host || (!schema_ && answer != LAMINA_CLASSES),
            "classes, and the answers of a model of a table, need a place in host memory");
    if (!schema_) return write(answer, rows, result);
    for (const Column& column : schema_->features) {
      require(!holds_words(column), "{} holds text, so this model needs lamina_predict_table",
              column.title());
    }
    write(answer, schema_->encode_features(Table(rows, "the matrix")), result);
  }

  [[nodiscard]] std::unique_ptr<OwnedArray> predict(lamina_answer answer, const char* path) const {
    require(learnt_from_table_,
            "this model learnt from an array, so it needs lamina_read_features and lamina_predict");
    const Table table = read_table(path, schema_->table_options());
    Remarks remarks = table.remarks();
    const Matrix features = schema_->encode_features(table, {}, &remarks);
    Matrix result(features.rows(), width(answer));
    write(answer, features, result);
    return std::make_unique<OwnedArray>(std::move(result), remarks);
  }

 private:
  static bool holds_words(const Column& column) {
    return std::ranges::any_of(column.categories, [](const std::string& category) {
      return !parse_number<double>(category);
    });
  }

  [[nodiscard]] Index width(lamina_answer answer) const {
    return answer == LAMINA_CLASSES && one_class_ ? 1 : outputs_;
  }

  void write(lamina_answer answer, MatrixView features, MatrixSpan result) const {
    switch (member(answer, LAMINA_CLASSES, "lamina_answer")) {
      case LAMINA_OUTPUTS: return write_outputs(features, result);
      case LAMINA_PROBABILITIES: return predictor_.probabilities(features, result);
      case LAMINA_CLASSES: return write_classes(features, result);
    }
  }

  void write_outputs(MatrixView features, MatrixSpan result) const {
    predictor_.outputs(features, result);
    if (!schema_ || !schema_->classes().empty()) return;
    for (Index row = 0; row < result.rows; ++row) {
      const std::span estimates(result.slice(row, 1).data, outputs_);
      for (auto&& [estimate, target] : std::views::zip(estimates, schema_->targets))
        estimate = static_cast<float>(estimate + target.mean);
    }
  }

  void write_classes(MatrixView features, MatrixSpan result) const {
    const Matrix classes = predictor_.classes(features);
    require(result.rows == classes.rows() && result.cols == classes.cols(),
            "the result must be {} x {}, not {} x {}", classes.rows(), classes.cols(), result.rows,
            result.cols);
    for (Index row = 0; row < result.rows; ++row)
      std::copy_n(classes.view().slice(row, 1).data, result.cols, result.slice(row, 1).data);
  }

  Predictor predictor_;
  Index outputs_;
  bool one_class_ = false;
  std::optional<Schema> schema_;
  bool learnt_from_table_ = false;
};

lamina_status lamina_predictor_create(const lamina_model* model,
                                      const lamina_predictor_options* options,
                                      lamina_predictor** predictor) {
  return created(predictor, [&] {
    const auto plain = current(options, 56, "lamina_predictor_options");
    auto settings = placed<PredictorOptions>(plain);
    if (plain.loss) settings.loss = parse_loss(plain.loss);
    return std::make_unique<lamina_predictor>(given(model, "the model"), settings);
  });
}

void lamina_predictor_free(lamina_predictor* predictor) { delete predictor; }

lamina_status lamina_predict(const lamina_predictor* predictor, lamina_answer answer,
                             const lamina_matrix* features, const lamina_span* result) {
  return guarded([&] {
    given(predictor, "the predictor")
        .predict(answer, view_of(features, "features"), span_of(result, "results"));
  });
}

lamina_status lamina_predict_table(const lamina_predictor* predictor, lamina_answer answer,
                                   const char* path, lamina_array** result) {
  return created(result, [&] {
    return given(predictor, "the predictor").predict(answer, text(path, "the path"));
  });
}
