#pragma once

// Each function adds one subcommand, whose callback does the work.

#include <CLI/App.hpp>

namespace lamina::cli {

void add_train(CLI::App& app);
void add_sweep(CLI::App& app);
void add_curve(CLI::App& app);
void add_predict(CLI::App& app);
void add_eval(CLI::App& app);
void add_verify(CLI::App& app);
void add_bench(CLI::App& app);
void add_export(CLI::App& app);
void add_generate(CLI::App& app);
void add_info(CLI::App& app);

}  // namespace lamina::cli
