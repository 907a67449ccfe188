#pragma once

// Options whose values hold {a|b|c}.

#include <CLI/App.hpp>
#include <optional>
#include <string>
#include <vector>

#include "fit_settings.h"

namespace lamina::cli {

/// The values of a command's options as they were typed.
class Patterns {
 public:
  /// Listens to the options that `app` has so far. Each of them sees only its first alternative.
  void listen_to(CLI::App& app);

  /// A setting for each option that has braces, under its name without the dashes.
  [[nodiscard]] Grid grid() const;
  [[nodiscard]] bool varies(const std::string& name) const;
  /// Of one option, all spelt out; none unless it varies.
  [[nodiscard]] std::vector<std::string> alternatives(const std::string& name) const;

 private:
  std::vector<Setting> typed_;
};

/// Turns variants into settings, through the options' own parsers.
class VariantParser {
 public:
  explicit VariantParser(FitSettings shared);

  /// Good until the next call.
  const FitSettings& operator()(const Variant& variant);

 private:
  FitSettings settings_;
  std::optional<Variant> latest_;
  CLI::App app_;
};

/// The options that give this variant, as a shell would need them.
std::string as_options(const Variant& variant);

}  // namespace lamina::cli
