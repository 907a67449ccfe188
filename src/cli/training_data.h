#pragma once

// The rows that `train` learns from, validates on and tests on, from tables or from arrays.

#include <CLI/App.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "inputs.h"
#include "lamina/lamina.h"
#include "recipe.h"

namespace lamina::cli {

struct DataOptions {
  Source train, validation, test;
  std::optional<double> validation_share;
  std::string task, scale;
  TableOptions tables;
  SchemaOptions columns;

  void declare(CLI::App& app);
  [[nodiscard]] double held_out_share() const;
  [[nodiscard]] bool validates() const { return held_out_share() > 0 || !validation.data.empty(); }
  [[nodiscard]] std::vector<std::string> paths() const;
};

/// What the other options of `train` say that bears on its data.
struct DataNeeds {
  LossOptions loss;
  std::string layers;  ///< A last layer of width 1 makes two classes one logit.
  std::string init;    ///< Starting weights bring their scaling and schema.
  std::uint64_t seed = 0;
  int threads = 0;
};

/// What a sweep needs of its files.
struct SweepData {
  Samples samples;
  std::optional<Samples> validation, test;
  Loss loss;
  Index outputs = 0;
  std::string description;  ///< Lines on the files and their columns.
  std::map<std::string, std::string> notes;
  std::optional<Model> before;  ///< The starting weights, where their scaling is to be kept.

  /// Gives a new model the notes, and the scaling of the starting weights.
  void dress(Model& model) const;
};

/// Loading takes two steps, since the model's shape follows from the first, and the second needs
/// the model.
class TrainingData {
 public:
  /// Reads the training files, and chooses the loss.
  TrainingData(DataOptions options, DataNeeds needs)
      : TrainingData(std::move(options), std::move(needs), false) {}
  TrainingData(const TrainingData&) = delete;
  TrainingData& operator=(const TrainingData&) = delete;
  ~TrainingData() = default;

  /// Reads the same files to the same meaning, but leaves splitting and scaling to each fit.
  static SweepData for_sweep(DataOptions options, DataNeeds needs);

  [[nodiscard]] const Loss& loss() const { return loss_; }
  [[nodiscard]] Index inputs() const { return rows_.features.cols(); }
  /// How wide the last layer must be.
  [[nodiscard]] Index outputs() const { return outputs_; }
  /// All the rows that have targets, those to be held out too.
  [[nodiscard]] DataView all() const { return rows_; }

  /// Gives the model its schema and scaling, splits the rows, reads those to validate and test on,
  /// has the model's trainer check them all, and then says what was decided.
  void prepare(Model& model, const Trainer& trainer);

  [[nodiscard]] DataView train() const { return train_; }
  [[nodiscard]] const std::optional<DataView>& validation() const { return validation_; }
  [[nodiscard]] const std::optional<Dataset>& test() const { return test_; }

 private:
  TrainingData(DataOptions options, DataNeeds needs, bool keeps_table);

  void take_arrays(Array features, Array targets);
  void take_tables(FileContents features, std::optional<FileContents> labels);
  Schema infer(const Labelled& data, std::optional<Loss> known, Remarks& remarks) const;
  [[nodiscard]] Loss choose_loss(const Loss& usual) const;
  [[nodiscard]] Loss loss_for(const Array& targets) const;
  [[nodiscard]] Loss loss_for(const Schema& schema, Matrix targets) const;
  [[nodiscard]] std::optional<SplitOptions> split_options(MatrixView targets) const;
  [[nodiscard]] bool inherits_schema() const { return before_ && before_->schema() != nullptr; }
  /// Whether the training rows are to give the scaling.
  [[nodiscard]] bool standardises() const;
  [[nodiscard]] SampleOptions sample_options() const;

  DataOptions options_;
  DataNeeds needs_;
  bool keeps_table_;
  Reader reader_;
  std::optional<Model> before_;  // The starting weights, where their scaling is to be kept.

  Loss loss_;
  Index outputs_ = 0;
  bool pixels_ = false;
  std::map<std::string, std::string> notes_;
  std::optional<Schema> schema_;
  std::optional<Samples> table_;  // As it was read, for a sweep.

  Dataset rows_;
  std::optional<Dataset> own_validation_;
  std::optional<Dataset> test_;
  DataView train_;
  std::optional<DataView> validation_;
};

}  // namespace lamina::cli
