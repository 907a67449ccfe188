// The commands that use a saved model: predict and eval.

#include <fmt/compile.h>

#include <cerrno>
#include <cstdio>

#include "commands.h"
#include "common.h"
#include "inputs.h"

namespace lamina::cli {
namespace {

struct PredictSettings {
  std::string model, data, labels, weights, out;
  bool probabilities = false;
  bool json = false;
  Hardware hardware;
};

void declare_inputs(CLI::App& app, PredictSettings& s) {
  app.add_option("MODEL", s.model, "A model that lamina saved")->required();
  app.add_option("DATA", s.data, "The features, as NPY or IDX, gzipped or not")->required();
  s.hardware.declare(app);
}

void declare_predict(CLI::App& app, PredictSettings& s) {
  declare_inputs(app, s);
  app.add_flag("--proba", s.probabilities, "Give each class's probability");
  app.add_option("--out", s.out, "Write the CSV here, not to standard output")->type_name("FILE");
}

void declare_eval(CLI::App& app, PredictSettings& s) {
  declare_inputs(app, s);
  app.add_option("--labels", s.labels, "The targets")->type_name("FILE")->required();
  app.add_option("--row-weights", s.weights, "A weight for each row")->type_name("FILE");
  add_json_flag(app, s.json);
}

Predictor predictor_for(const Model& model, const Hardware& hardware) {
  return Predictor(model, {hardware.device(), hardware.precision(), hardware.path()});
}

/// Returns whether it all was written.
bool write_csv(std::FILE* file, std::string_view heading, const Matrix& values) {
  constexpr std::size_t flush_at = 1 << 16;
  fmt::memory_buffer text;
  const auto flush = [&] {
    const bool whole = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    text.clear();
    return whole;
  };
  const auto separator = [&](Index col) { return col + 1 == values.cols() ? '\n' : ','; };

  for (Index col = 0; col < values.cols(); ++col) {
    fmt::format_to(fmt::appender(text), "{}{}{}", heading,
                   values.cols() == 1 ? "" : fmt::format("_{}", col), separator(col));
  }
  for (Index row = 0; row < values.rows(); ++row) {
    for (Index col = 0; col < values.cols(); ++col) {
      fmt::format_to(fmt::appender(text), FMT_COMPILE("{}{}"), values(row, col), separator(col));
    }
    if (text.size() >= flush_at && !flush()) return false;
  }
  return flush() && std::fflush(file) == 0;
}

void write_out(const std::string& path, std::string_view heading, const Matrix& values) {
  std::FILE* file = path.empty() ? stdout : std::fopen(path.c_str(), "w");
  bool written = file != nullptr && write_csv(file, heading, values);
  const bool opened = file != nullptr && file != stdout;
  if (opened) written = std::fclose(file) == 0 && written;
  if (written) return;
  const std::string reason = std::generic_category().message(errno);
  if (opened && std::filesystem::is_regular_file(std::filesystem::symlink_status(path))) {
    std::filesystem::remove(path);  // Half a file would pass for a whole one.
  }
  throw Error(ErrorKind::file,
              fmt::format("cannot write {}: {}", path.empty() ? "the predictions" : path, reason));
}

void predict(const PredictSettings& s) {
  if (!s.out.empty()) check_writable(s.out, {s.model, s.data});
  const Model model = Model::load(s.model);
  Predictor predictor = predictor_for(model, s.hardware);
  const Matrix features = features_for(model, s.data);
  if (s.probabilities) {
    write_out(s.out, "probability", predictor.probabilities(features));
  } else if (model.loss() && classifies(*model.loss())) {
    write_out(s.out, "prediction", predictor.classes(features));
  } else {
    write_out(s.out, "prediction", predictor.outputs(features));
  }
  fmt::print(stderr, "device   {}\n", describe(*predictor.placement()));
}

void eval(const PredictSettings& s) {
  const Model model = Model::load(s.model);
  Predictor predictor = predictor_for(model, s.hardware);
  const Dataset data = {features_for(model, s.data),
                        targets_for(model.loss().value_or(MSE{}), read_targets(s.labels).values),
                        weights_from(s.weights)};
  const Metrics metrics = predictor.evaluate(data);
  fmt::print(stderr, "device   {}\n", describe(*predictor.placement()));
  if (s.json) {
    print(to_json(metrics));
  } else {
    fmt::print("{}\n", describe(metrics));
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
