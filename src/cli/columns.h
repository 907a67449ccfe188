#pragma once

// Options for reading tables, and what is said about their columns.

#include <CLI/App.hpp>
#include <string>
#include <vector>

#include "common.h"

namespace lamina::cli {

/// An option that takes NAME,NAME,... as they are spelt, and may be repeated.
CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<std::string>& items,
                      const std::string& help);

/// Adds the options that say how every table of the command is written.
void declare_table_options(CLI::App& app, TableOptions& options);

/// Remarks on the files that a command reads. They are held back, so that a refusal is the only
/// message.
class Notes {
 public:
  void add(const std::string& path, const Remarks& remarks);
  [[nodiscard]] const std::string& text() const { return text_; }
  void print() const;

 private:
  std::string text_;
};

/// By its schema or by itself.
bool scales_features(const Model& model);

/// A line for the targets and one for each kind of feature.
std::string describe(const Schema& schema);
Json to_json(const Schema& schema);

}  // namespace lamina::cli
