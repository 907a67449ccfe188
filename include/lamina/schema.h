#pragma once

// From tables to a model's features and targets:
//
//   const Labelled data = {read_table("iris.csv"), {"species"}};
//   const Schema schema = infer_schema(data).fitted(data, train_rows);
//   Model model = sequential(schema.inputs(), {Linear{32}, ReLU{}, Linear{schema.outputs()}});
//   model.set_schema(schema);
//   Trainer(model, CrossEntropy{}, Adam{}).fit(schema.encode(data, train_rows));
//
// An empty list of rows stands for all of them.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lamina/data.h"
#include "lamina/export.h"
#include "lamina/table.h"

namespace lamina {

/// A table with targets, which are among its columns or in a table of their own.
struct Labelled {
  Table table;
  /// By name or position, in `labels` if there are any. Empty: the columns of `labels`, or else
  /// those that the schema knows.
  std::vector<std::string> targets = {};
  std::optional<Table> labels = {};
};

/// What one column of a table means.
struct LAMINA_API Column {
  enum class Kind { number, category, date };
  static constexpr Index most_categories = 1000;

  std::string name = {};  ///< Empty if it had none.
  Index position = 0;     ///< In the table that it came from.
  Kind kind = Kind::number;

  /// A number, or a date in seconds from 1970, becomes (x - mean) / deviation, found in double.
  double mean = 0;
  double deviation = 1;
  /// What stands in for a gap. With none, gaps are refused.
  std::optional<double> fill = {};
  /// What was written beside every number, such as "kg" or "$".
  std::string unit = {};

  /// Each category has an input that is 1 or 0, except that two share one input, as -1 and 1. A gap
  /// or an unseen category gives zeros. In a target, these are the classes in the outputs' order.
  std::vector<std::string> categories = {};

  /// A date also gives the sine and cosine of its phase in each of these periods, in seconds.
  std::vector<double> periods = {};
  /// For later tables whose own dates do not show it.
  DateOrder order = DateOrder::unknown;

  /// How many inputs it gives as a feature.
  [[nodiscard]] Index width() const;
  /// Its name or, with none, "column 3".
  [[nodiscard]] std::string title() const;

  friend bool operator==(const Column&, const Column&) = default;
};

struct SchemaFitOptions {
  bool scale_features = true;
  bool scale_targets = true;
  /// Empty, or one column in host memory with a weight for each row of the table.
  MatrixView weights = {};
};

/// How a table's rows become features and targets. Columns are matched by name, or by position
/// where either side has no names.
struct LAMINA_API Schema {
  std::vector<Column> features = {};
  /// One column of classes, or any number of columns of numbers.
  std::vector<Column> targets = {};
  /// How many columns the features' table had, with targets and those left out.
  Index table_columns = 0;
  /// Whether the targets' positions are in a table of their own.
  bool separate_targets = false;
  /// Whether texts that differ only in letter case, Unicode form or a final period are different.
  bool exact_text = false;
  /// How its table was written: the extra spellings of a gap, and whether points parted thousands.
  std::vector<std::string> missing = {};
  bool grouping_points = false;

  /// `options`, with all that a later table must be read by added to them.
  [[nodiscard]] TableOptions table_options(TableOptions options = {}) const;

  [[nodiscard]] Index inputs() const;
  /// The number of classes, or of target columns.
  [[nodiscard]] Index outputs() const;
  /// Empty if the targets are numbers.
  [[nodiscard]] std::span<const std::string> classes() const;

  /// This schema with the means, deviations, fill values, periods and feature categories of these
  /// rows alone, in one pass over them. Classes stay as they are. Categories that the rows lack are
  /// dropped, so fit each fold from the schema that infer_schema gave.
  [[nodiscard]] Schema fitted(const Labelled& data, std::span<const Index> rows = {},
                              const SchemaFitOptions& options = {}) const;

  /// The rows that have all their targets, in order. Throws if there are none.
  [[nodiscard]] std::vector<Index> labelled_rows(const Labelled& data,
                                                 Remarks* remarks = nullptr) const;

  /// `remarks` hears of gaps and unseen categories.
  [[nodiscard]] Matrix encode_features(const Table& table, std::span<const Index> rows = {},
                                       Remarks* remarks = nullptr) const;
  /// Class indices, or numbers less their mean: add `targets[i].mean` to a model's output i. The
  /// model applies the deviation, so that its metrics are in the targets' own units. A gap or an
  /// unknown class is refused.
  [[nodiscard]] Matrix encode_targets(const Labelled& data, std::span<const Index> rows = {}) const;
  /// Both. If `data` is moved in and has no other copies, its memory is given back as it goes.
  [[nodiscard]] Dataset encode(Labelled data, std::span<const Index> rows = {},
                               Remarks* remarks = nullptr) const;

  friend bool operator==(const Schema&, const Schema&) = default;
};

/// Columns are given by name or position, as Table::find takes them.
struct SchemaOptions {
  enum class Task { automatic, classification, regression };

  std::vector<std::string> ignore = {};
  /// Features to take as categories, or as numbers, whatever they look like.
  std::vector<std::string> categorical = {};
  std::vector<std::string> numeric = {};
  Task task = Task::automatic;
  bool exact_text = false;
};

/// Decides from all the rows what each column is, and lists the classes. Ids, free text and empty
/// columns are left out, and `remarks` hears of them. The result scales and fills nothing yet.
/// With no targets, it describes the features alone.
LAMINA_API Schema infer_schema(const Labelled& data, const SchemaOptions& options = {},
                               Remarks* remarks = nullptr);

}  // namespace lamina
