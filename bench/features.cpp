// Times one feature through the C++ or the C API, for features.py, which makes the files that it
// reads from the current folder. It prints the best seconds, or nothing if that API lacks it.

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <print>

#include "base/stopwatch.h"
#include "lamina/c_api.h"
#include "lamina/lamina.h"

namespace lamina::bench {
namespace {

/// Each gets ready, and then times its work.
using Features = std::map<std::string_view, std::function<void()>>;

constexpr Index epochs = 5;
constexpr Index batch_size = 256;
constexpr const char* layers = "128,relu,64,relu,5";

/// Runs it at least twice, and for a third of a second.
void print_best(const std::function<void()>& work) {
  double best = INFINITY;
  const Stopwatch watch;
  for (int run = 0; run < 2 || watch.seconds() < 0.3; ++run)
    best = std::min(best, seconds_of(work));
  std::println("{}", best);
}

Labelled labelled() { return {read_table("table.csv", {.targets = {"y"}}), {"y"}}; }
Dataset arrays() { return {read_features("x.npy").values, read_targets("y.npy").values}; }
Model trained() { return Model::load("arrays.safetensors"); }

Candidate design(const FitContext& fit) {
  return {fit.model(layers), CrossEntropy{}, Adam{}, {epochs, batch_size, true, {}, epochs}};
}

Features in_cpp() {
  Features all;
  all["start"] = [] { Predictor(trained()).classes(read_features("row.npy").values); };
  all["read"] = [] { print_best(labelled); };
  all["encode"] = [] {
    print_best([data = labelled()] { return infer_schema(data).fitted(data).encode(data); });
  };
  all["fit"] = [] {
    const Dataset data = arrays();
    print_best([&] { fit_samples({data.view(), {.classes = 5}}, design); });
  };
  all["fit table"] = [] { print_best([] { fit_samples(labelled(), design); }); };
  all["predict"] = [] {
    const Predictor predictor(trained());
    print_best([&, data = arrays()] { predictor.classes(data.features); });
  };
  all["predict table"] = [] {
    const Model model = Model::load("table.safetensors");
    const Schema& schema = *model.schema();
    print_best([&] {
      Predictor(model).classes(
          schema.encode_features(read_table("table.csv", schema.table_options())));
    });
  };
  all["score"] = [] {
    const Predictor predictor(trained());
    print_best([&, data = arrays()] {
      score_classes(CrossEntropy{}, predictor.outputs(data.features), data.targets);
    });
  };
  all["diagnose"] = [] {
    print_best([model = trained(), data = arrays()] { diagnose(model, {}, data); });
  };
  all["report"] = [] {
    print_best([model = trained(), data = arrays()] {
      HtmlReport page("report");
      page.add_predictions(model, data, "training");
      page.add_layers(inspect_layers(model, data));
      page.save("out");
    });
  };
  all["load"] = [] { print_best([] { return Model::load("wide.safetensors"); }); };
  all["save"] = [] {
    print_best([model = Model::load("wide.safetensors")] { model.save("out"); });
  };
  all["export"] = [] {
    print_best([model = Model::load("wide.safetensors")] { model.export_onnx("out"); });
  };
  return all;
}

void check(lamina_status status) {
  if (status != LAMINA_OK) throw std::runtime_error(lamina_last_error());
}

/// What `make` gives through its last parameter.
template <class Handle, class Make, class... Arguments>
auto owned(void (*release)(Handle*), Make make, Arguments... arguments) {
  Handle* handle = nullptr;
  check(make(arguments..., &handle));
  return std::shared_ptr<Handle>(handle, release);
}

auto c_model(const char* path) { return owned(lamina_model_free, lamina_model_load, path); }
auto c_array(const char* path) { return owned(lamina_array_free, lamina_read_targets, path); }
auto c_predictor(const char* path) {
  return owned(lamina_predictor_free, lamina_predictor_create, c_model(path).get(), nullptr);
}

void c_classify(const lamina_predictor& predictor, const lamina_matrix& features) {
  Matrix classes(features.rows, 1);
  const lamina_span result = {classes.data(), features.rows, 1, 0, false};
  check(lamina_predict(&predictor, LAMINA_CLASSES, &features, &result));
}

/// The last tenth of the rows validates.
void c_fit(const lamina_matrix& x, const lamina_matrix& y) {
  const auto part = [&](Index first, Index rows) {
    return lamina_data{
        {x.data + first * x.cols, rows, x.cols, 0, false}, {y.data + first, rows, 1, 0, false}, {}};
  };
  const lamina_data train = part(0, x.rows - x.rows / 10);
  const lamina_data validation = part(train.features.rows, x.rows / 10);
  const lamina_optimizer adam = lamina_adam(1e-3);
  lamina_fit_options fit = {};
  fit.size = sizeof fit;
  fit.epochs = fit.patience = epochs;
  fit.validation = &validation;
  const auto model = owned(lamina_model_free, lamina_model_create, x.cols, layers, nullptr);
  check(lamina_model_standardize(model.get(), &train, false));
  const auto trainer = owned(lamina_trainer_free, lamina_trainer_create, model.get(),
                             "cross_entropy", &adam, nullptr);
  check(lamina_trainer_fit(trainer.get(), &train, &fit, nullptr));
}

Features in_c() {
  Features all;
  all["start"] = [] { c_classify(*c_predictor("arrays.safetensors"), c_array("row.npy")->matrix); };
  all["fit"] = [] {
    print_best([x = c_array("x.npy"), y = c_array("y.npy")] { c_fit(x->matrix, y->matrix); });
  };
  all["predict"] = [] {
    const auto predictor = c_predictor("arrays.safetensors");
    print_best([&, x = c_array("x.npy")] { c_classify(*predictor, x->matrix); });
  };
  all["predict table"] = [] {
    print_best([predictor = c_predictor("table.safetensors")] {
      owned(lamina_array_free, lamina_predict_table, predictor.get(), LAMINA_CLASSES, "table.csv");
    });
  };
  all["load"] = [] { print_best([] { c_model("wide.safetensors"); }); };
  all["save"] = [] {
    const auto model = c_model("wide.safetensors");
    print_best([&] { check(lamina_model_save(model.get(), "out")); });
  };
  all["export"] = [] {
    const auto model = c_model("wide.safetensors");
    print_best([&] { check(lamina_model_export_onnx(model.get(), "out")); });
  };
  return all;
}

}  // namespace
}  // namespace lamina::bench

int main(int argc, char** argv) try {
  using namespace lamina::bench;
  if (argc != 3) throw std::runtime_error("usage: lamina_features C++|C FEATURE");
  const Features all = std::string_view(argv[1]) == "C" ? in_c() : in_cpp();
  if (const auto found = all.find(argv[2]); found != all.end()) found->second();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
