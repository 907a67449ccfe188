// The commands that use a saved model: predict and eval.

#include "answers.h"
#include "columns.h"
#include "commands.h"
#include "common.h"
#include "inputs.h"
#include "scorecard.h"

namespace lamina::cli {
namespace {

struct PredictSettings {
  std::string model, out;
  Source source;
  TableOptions tables;
  bool probabilities = false;
  bool json = false;
  Hardware hardware;
};

void declare_inputs(CLI::App& app, PredictSettings& s) {
  app.add_option("MODEL", s.model, "A model that lamina saved")->required();
  app.add_option("DATA", s.source.data, "CSV, TSV, NPY or IDX, gzipped or not; - is standard input")
      ->required();
  declare_table_options(app, s.tables);
  s.hardware.declare(app);
}

void declare_predict(CLI::App& app, PredictSettings& s) {
  declare_inputs(app, s);
  app.add_flag("--proba", s.probabilities, "Give each class's probability");
  app.add_option("--out", s.out, "Write the CSV here, not to standard output")->type_name("FILE");
}

void declare_eval(CLI::App& app, PredictSettings& s) {
  declare_inputs(app, s);
  add_list(app, "--target", s.source.targets, "The targets' column, if not as in training");
  app.add_option("--labels", s.source.labels, "The targets, where they have a file of their own")
      ->type_name("FILE");
  app.add_option("--row-weights", s.source.weights, "A weight for each row")->type_name("FILE");
  add_json_flag(app, s.json);
}

Predictor predictor_for(const Model& model, const Hardware& hardware) {
  return Predictor(model, {hardware.device(), hardware.precision(), hardware.path()});
}

void predict(const PredictSettings& s) {
  if (!s.out.empty()) check_writable(s.out, {s.model, s.source.data});
  const Model model = Model::load(s.model);
  const Predictor predictor = predictor_for(model, s.hardware);
  Reader reader(s.tables, s.hardware.device().threads);
  Answers(model, predictor, reader.features_for(model, s.source.data), s.probabilities)
      .write(s.out);
  reader.notes.print();
  say("device   {}\n", describe(*predictor.placement()));
}

void eval(const PredictSettings& s) {
  const Model model = Model::load(s.model);
  const Predictor predictor = predictor_for(model, s.hardware);
  Reader reader(s.tables, s.hardware.device().threads);
  const Dataset data = reader.rows_for(model, model.loss().value_or(MSE{}), s.source, "--labels");
  const Scorecard card(model, predictor, data);
  reader.notes.print();
  say("device   {}\n", describe(*predictor.placement()));
  if (s.json) {
    print(card.json());
  } else {
    fmt::print("{}\n{}", card.line(), card.confusion());
  }
}

}  // namespace

void add_predict(CLI::App& app) {
  add_command(app, "predict", "Write a model's predictions as CSV", declare_predict, predict);
}

void add_eval(CLI::App& app) {
  add_command(app, "eval", "Score a model on labelled data", declare_eval, eval);
}

}  // namespace lamina::cli
