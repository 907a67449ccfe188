#include "results.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <utility>

namespace lamina::python {
namespace {

nb::object result_class(const char* name) {
  return nb::module_::import_("lamina._results").attr(name);
}

const char* error_class(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return "ArgumentError";
    case ErrorKind::file: return "FileError";
    case ErrorKind::device: return "DeviceError";
    case ErrorKind::out_of_memory: return "OutOfMemoryError";
    case ErrorKind::diverged: return "DivergedError";
  }
  return "Error";
}

}  // namespace

nb::object to_python(const std::string& message) {
  // A message on a table may end in the command line's options, which Python lacks.
  const std::size_t options = message.rfind(" (see --");
  const std::string text = message.substr(0, message.ends_with(')') ? options : std::string::npos);
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

nb::object to_python(const Error& error) {
  return nb::module_::import_("lamina._errors")
      .attr(error_class(error.kind()))(to_python(std::string(error.what())));
}

nb::object to_python(const Metrics& metrics) {
  return result_class("Metrics")(metrics.loss, metrics.accuracy, metrics.mse, metrics.r2);
}

nb::object to_python(const Epoch& epoch) {
  return result_class("Epoch")(epoch.number, to_python(epoch.train), to_python(epoch.validation),
                               epoch.rate, epoch.seconds);
}

nb::object to_python(const History& history) {
  return result_class("History")(to_python(history.epochs), history.steps, history.seconds,
                                 history.kept_epoch, history.resumed_epochs, history.stopped);
}

nb::object to_python(const Placement& placement) {
  return result_class("Placement")(to_string(placement.device), name(placement.precision),
                                   name(placement.path), placement.hardware, placement.reason,
                                   placement.path_reason);
}

nb::object to_python(const DeviceInfo& info) {
  nb::list precisions;
  for (const Precision precision : info.precisions) precisions.append(name(precision));
  return result_class("DeviceInfo")(to_string(info.device), info.hardware, precisions);
}

nb::object to_python(const Evaluation& evaluation, nb::handle options) {
  nb::list scores;
  for (const FoldScores& fit : evaluation.fits) scores.append(fit.validation_score);
  const Spread& score = evaluation.validation.score;
  return result_class("Evaluation")(
      options, score.mean, score.deviation, scores, to_python(evaluation.train.mean),
      to_python(evaluation.validation.mean), evaluation.parameters, to_python(evaluation.failure));
}

}  // namespace lamina::python
