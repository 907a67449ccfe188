#include "training_data.h"

#include <CLI/Validators.hpp>
#include <algorithm>
#include <cmath>
#include <utility>

#include "columns.h"
#include "common.h"
#include "task.h"

namespace lamina::cli {
namespace {

/// Nothing for a file of bare tensors. Loading them finds any other fault.
std::optional<Model> model_in(const std::string& path) {
  try {
    return Model::load(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Starting weights that bring a schema have settled the columns.
void check_against(const Schema& schema, const DataOptions& options) {
  const auto is_feature = [&](const std::string& name) {
    return std::ranges::any_of(schema.features, [&](const Column& feature) {
      return feature.name.empty() ? std::to_string(feature.position) == name : feature.name == name;
    });
  };
  for (const auto* names : {&options.columns.ignore, &options.train.targets}) {
    for (const std::string& name : *names) {
      if (is_feature(name) && (names == &options.columns.ignore || options.train.labels.empty()))
        refuse("the model given to --init has '{}' as a feature, so it must stay one", name);
    }
  }
}

void inherit_scaling(Model& model, const Model& before, const Loss& loss) {
  model.set_scaling(before.feature_scaling(),
                    classifies(loss) ? Scaling{} : before.target_scaling());
}

}  // namespace

void DataOptions::declare(CLI::App& app) {
  const auto file = [&](const std::string& name, std::string& path, const std::string& help) {
    return app.add_option(name, path, help)->type_name("FILE")->group("Data");
  };
  app.add_option("DATA", train.data, "CSV, TSV, NPY or IDX, gzipped or not; - is standard input")
      ->required();
  add_list(app, "--target", train.targets, "The column to predict, by name or position from 0")
      ->group("Data");
  file("--labels", train.labels, "The targets, where they have a file of their own");
  file("--row-weights", train.weights, "A weight for each row");
  CLI::Option* fraction =
      add_number<double>(app, "--validation", validation_share,
                         "The share of rows to hold out; 0 trains on all [0.1]");
  CLI::Option* rows = file("--validation-data", validation.data, "Validate on these rows instead");
  rows->excludes(fraction->group("Data"));
  file("--validation-labels", validation.labels, "Their targets, if apart")->needs(rows);
  rows = file("--test", test.data, "Rows to score once, at the end");
  file("--test-labels", test.labels, "Their targets, if apart")->needs(rows);
  app.add_option("--task", task, "Where the guess from the targets would be wrong")
      ->transform(CLI::IsMember({"classification", "regression"}, CLI::ignore_case))
      ->group("Data");
  app.add_option("--scale", scale,
                 "Standardise features and regression targets [standard; none for IDX pixels]")
      ->transform(CLI::IsMember({"standard", "none"}, CLI::ignore_case))
      ->group("Data");

  add_list(app, "--ignore", columns.ignore, "Columns to leave out")->group("Tables");
  add_list(app, "--categorical", columns.categorical, "Columns to take as categories")
      ->group("Tables");
  add_list(app, "--numeric", columns.numeric,
           "Columns to take as numbers, even if they look like ids")
      ->group("Tables");
  app.add_flag("--exact-text", columns.exact_text, "Tell apart categories such as a and A")
      ->group("Tables");
  declare_table_options(app, tables);
}

double DataOptions::held_out_share() const {
  const double share = validation.data.empty() ? validation_share.value_or(0.1) : 0;
  if (!(share >= 0 && share < 1))
    refuse("--validation must be at least 0 and under 1, not {}", share);
  return share;
}

std::vector<std::string> DataOptions::paths() const {
  return {train.data,        train.labels, train.weights, validation.data,
          validation.labels, test.data,    test.labels};
}

TrainingData::TrainingData(DataOptions options, DataNeeds needs, bool keeps_table)
    : options_(std::move(options)),
      needs_(std::move(needs)),
      keeps_table_(keeps_table),
      reader_(options_.tables, needs_.threads) {
  const Source& source = options_.train;
  if (source.labels.empty() && source.targets.empty())
    refuse("name the column to predict with --target, or a file of targets with --labels");
  if (std::ranges::count(options_.paths(), "-") > 1) refuse("only one file can be standard input");
  if (communicator() && std::ranges::contains(options_.paths(), "-"))
    refuse("every rank reads the data, so it cannot be standard input");
  if (!needs_.init.empty() && options_.scale.empty()) before_ = model_in(needs_.init);
  if (inherits_schema()) {
    check_against(*before_->schema(), options_);
    reader_.follow(*before_->schema());
  }

  std::optional<FileContents> labels;
  if (!source.labels.empty())
    labels = reader_.read(source.labels, Contents::targets, source.targets);
  const SchemaOptions& columns = options_.columns;
  FileContents features =
      reader_.read(source.data, Contents::features,
                   labels ? std::vector<std::string>() : source.targets, columns);
  auto* array = std::get_if<Array>(&features);
  pixels_ = array != nullptr && array->pixels;
  if (array && labels) notes_ = byte_scale_note(*array);

  const bool picks_columns = !source.targets.empty() || !columns.ignore.empty() ||
                             !columns.categorical.empty() || inherits_schema();
  if (array && !picks_columns && std::holds_alternative<Array>(*labels)) {
    take_arrays(std::move(*array), std::get<Array>(std::move(*labels)));
  } else {
    take_tables(std::move(features), std::move(labels));
  }
}

void TrainingData::take_arrays(Array features, Array targets) {
  loss_ = loss_for(targets);
  outputs_ = outputs_for(loss_, targets.values);
  rows_ = {std::move(features.values), targets_for(loss_, std::move(targets.values)),
           reader_.weights(options_.train.weights)};
}

void TrainingData::take_tables(FileContents features, std::optional<FileContents> labels) {
  const Source& source = options_.train;
  Labelled data = {as_table(std::move(features), source.data), source.targets};
  // An array of targets means the same whatever form the features have.
  std::optional<Loss> known;
  if (auto* array = labels && source.targets.empty() ? std::get_if<Array>(&*labels) : nullptr) {
    known = loss_for(*array);
    array->values = targets_for(*known, std::move(array->values));
  }
  if (labels) data.labels = as_table(std::move(*labels), source.labels);

  Remarks remarks;
  Schema schema = inherits_schema() ? *before_->schema() : infer(data, known, remarks);
  const std::vector<Index> rows = schema.labelled_rows(data, &remarks);
  Matrix targets = schema.encode_targets(data, rows);
  loss_ = known ? *known : loss_for(schema, targets);
  outputs_ = std::holds_alternative<BCEWithLogits>(loss_) ? targets.cols() : schema.outputs();
  const Matrix weights = reader_.weights(source.weights);
  Matrix row_weights = weights_of(rows, weights, data.table.rows());
  if (keeps_table_) table_.emplace(data, schema, sample_options(), weights);

  if (!inherits_schema()) {
    // These are the rows that hold_out will keep, once all of them have been encoded.
    targets = targets_for(loss_, std::move(targets));
    const auto split = split_options(targets);
    std::vector<Index> kept = split ? split_rows(targets, *split).train : std::vector<Index>();
    for (Index& row : kept) row = rows[row];
    schema = schema.fitted(data, split ? kept : rows,
                           {standardises(), standardises() && !classifies(loss_), weights});
  }
  Dataset encoded = schema.encode(std::move(data), rows, &remarks);
  rows_ = {std::move(encoded.features), targets_for(loss_, std::move(encoded.targets)),
           std::move(row_weights)};
  schema_ = std::move(schema);
  reader_.notes.add(source.data, remarks);
}

Schema TrainingData::infer(const Labelled& data, std::optional<Loss> known,
                           Remarks& remarks) const {
  using Task = SchemaOptions::Task;
  SchemaOptions columns = options_.columns;
  const bool from_array = known.has_value();
  if (!known && !needs_.loss.name.empty()) known = parse_loss(needs_.loss.name);
  if (known) {
    // bce takes two classes, or numbers from 0 to 1.
    const bool either = std::holds_alternative<BCEWithLogits>(*known) && !from_array;
    columns.task =
        std::holds_alternative<CrossEntropy>(*known) ? Task::classification : Task::regression;
    if (either) columns.task = Task::automatic;
  } else if (!options_.task.empty()) {
    columns.task = options_.task == "regression" ? Task::regression : Task::classification;
  }
  Schema schema = infer_schema(data, columns, &remarks);

  // One output cannot tell many classes apart, so numbers that looked like them are amounts.
  const bool guessed = !known && options_.task.empty();
  if (!guessed || schema.classes().size() <= 2 || !ends_in_one_output(needs_.layers) ||
      !std::ranges::all_of(schema.classes(), is_number))
    return schema;
  columns.task = Task::regression;
  remarks.clear();
  return infer_schema(data, columns, &remarks);
}

Loss TrainingData::choose_loss(const Loss& usual) const {
  Loss loss = needs_.loss.build(usual);
  if (!options_.task.empty() && classifies(loss) != (options_.task == "classification"))
    refuse("--loss {} is not for --task {}", name(loss), options_.task);
  return loss;
}

Loss TrainingData::loss_for(const Array& targets) const {
  return choose_loss(needs_.loss.name.empty() ? usual_loss(targets, options_.task, needs_.layers)
                                              : MSE{});
}

Loss TrainingData::loss_for(const Schema& schema, Matrix targets) const {
  const std::size_t classes = schema.classes().size();
  if (classes == 0) {
    return targets.cols() > 1 ? loss_for({std::move(targets), false, false}) : choose_loss(MSE{});
  }
  Loss loss = choose_loss(classes == 2 && ends_in_one_output(needs_.layers) ? Loss(BCEWithLogits{})
                                                                            : CrossEntropy{});
  if (!classifies(loss) || (classes > 2 && std::holds_alternative<BCEWithLogits>(loss)))
    refuse("--loss {} is not for a target of {} classes", name(loss), classes);
  return loss;
}

std::optional<SplitOptions> TrainingData::split_options(MatrixView targets) const {
  const double share = options_.held_out_share();
  if (share == 0) return std::nullopt;
  // Targets that are chances name no classes to keep in proportion.
  bool has_classes = classifies(loss_) && targets.cols == 1;
  for (Index row = 0; has_classes && row < targets.rows; ++row)
    has_classes = targets(row, 0) == std::round(targets(row, 0));
  return SplitOptions{share, has_classes, needs_.seed};
}

bool TrainingData::standardises() const {
  return options_.scale.empty() ? !pixels_ && needs_.init.empty() : options_.scale == "standard";
}

SampleOptions TrainingData::sample_options() const {
  return {.classes = std::holds_alternative<CrossEntropy>(loss_) ? outputs_ : 0,
          .scale_features = standardises(),
          .scale_targets = standardises(),
          .keep_schema = inherits_schema()};
}

SweepData TrainingData::for_sweep(DataOptions options, DataNeeds needs) {
  options.validation_share = 0;
  TrainingData data(std::move(options), std::move(needs), true);
  // Other files are read as a model of all the rows would read them.
  Model reader_of_files = sequential(data.inputs(), {Linear{data.outputs_}});
  reader_of_files.notes() = data.notes_;
  if (data.schema_) reader_of_files.set_schema(*data.schema_);
  const auto read_more = [&](const Source& source, std::string_view labels_option) {
    std::optional<Samples> more;
    if (!source.data.empty())
      more = data.reader_.samples_for(reader_of_files, data.loss_, source, labels_option);
    return more;
  };
  return {data.table_ ? *data.table_ : Samples(std::move(data.rows_), data.sample_options()),
          read_more(data.options_.validation, "--validation-labels"),
          read_more(data.options_.test, "--test-labels"),
          data.loss_,
          data.outputs_,
          data.reader_.notes.text() + (data.schema_ ? describe(*data.schema_) : ""),
          std::move(data.notes_),
          std::move(data.before_)};
}

void SweepData::dress(Model& model) const {
  model.notes().insert(notes.begin(), notes.end());
  if (before) inherit_scaling(model, *before, loss);
}

void TrainingData::prepare(Model& model, const Trainer& trainer) {
  model.notes().insert(notes_.begin(), notes_.end());
  if (schema_) model.set_schema(*schema_);
  trainer.check(rows_, options_.train.name());
  const auto read_more = [&](const Source& source, std::string_view labels_option) {
    std::optional<Dataset> more;
    if (!source.data.empty()) more = reader_.rows_for(model, loss_, source, labels_option);
    if (more) trainer.check(*more, source.name());
    return more;
  };
  own_validation_ = read_more(options_.validation, "--validation-labels");
  test_ = read_more(options_.test, "--test-labels");

  train_ = rows_;
  if (own_validation_) validation_ = *own_validation_;
  if (const auto split = split_options(rows_.targets)) {
    const Split parts = hold_out(rows_, *split);
    train_ = parts.train;
    validation_ = parts.validation;
  }
  // Starting weights expect the scaling that they were trained with: lamina's own files hold it,
  // and for any other the data must come as they expect it.
  if (before_) {
    inherit_scaling(model, *before_, loss_);
  } else if (!schema_ && standardises()) {
    model.set_scaling(
        standard_scaling(train_.features, train_.weights),
        classifies(loss_) ? Scaling{} : standard_scaling(train_.targets, train_.weights));
  }
  reader_.notes.print();
  if (schema_) say("{}", describe(*schema_));
}

}  // namespace lamina::cli
