#pragma once

// The parts of lamina._core. _core.pyi gives their signatures.

#include <nanobind/nanobind.h>

namespace lamina::python {

void bind_tables(nanobind::module_& module);
void bind_model(nanobind::module_& module);
void bind_trainer(nanobind::module_& module);
void bind_predictor(nanobind::module_& module);
void bind_sweep(nanobind::module_& module);

}  // namespace lamina::python
