#include "commands.h"
#include "common.h"

namespace lamina::cli {
namespace {

struct ExportSettings {
  std::string model, onnx;
};

void declare_export(CLI::App& app, ExportSettings& s) {
  app.add_option("MODEL", s.model, "A model that lamina saved")->required();
  app.add_option("--onnx", s.onnx, "Write it here, with its preprocessing")
      ->type_name("FILE")
      ->required();
}

void export_model(const ExportSettings& s) {
  check_writable(s.onnx, {s.model});
  Model::load(s.model).export_onnx(s.onnx);
}

}  // namespace

void add_export(CLI::App& app) {
  add_command(app, "export", "Write a model as ONNX", declare_export, export_model);
}

}  // namespace lamina::cli
