#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "interpreter.h"
#include "lamina/version.h"
#include "results.h"

namespace lamina::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = to_python(error);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void bind_all(nb::module_& module) {
  // Objects that a program still holds as it exits are no fault, and lamina never prints.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("built_with_cuda") = LAMINA_CUDA != 0;
  module.def("version", version);
  module.def("devices",
             [] { return to_python(without_gil([](Interpreter&) { return devices(); })); });
  bind_tables(module);
  bind_model(module);
  bind_trainer(module);
  bind_predictor(module);
  bind_sweep(module);
}

}  // namespace
}  // namespace lamina::python

NB_MODULE(_core, module) { lamina::python::bind_all(module); }
