#pragma once

// Options and output that several commands share.

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "lamina/lamina.h"
#include "launch.h"

namespace lamina::cli {

using Json = nlohmann::ordered_json;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ErrorKind::invalid_argument, fmt::format(message, std::forward<Args>(args)...));
}

/// On standard error, and once for a job of several ranks. That nobody reads it is no reason to
/// stop.
template <class... Args>
void say(fmt::format_string<Args...> text, Args&&... args) {
  if (leads()) std::fputs(fmt::format(text, std::forward<Args>(args)...).c_str(), stderr);
}

/// Adds a subcommand. `declare` adds its options, which fill in the settings that `run` gets.
template <class Settings>
void add_command(CLI::App& app, const std::string& name, const std::string& summary,
                 void (*declare)(CLI::App&, Settings&), void (*run)(const Settings&)) {
  const auto settings = std::make_shared<Settings>();
  CLI::App* command = app.add_subcommand(name, summary);
  declare(*command, *settings);
  command->callback([settings, run] { run(*settings); });
}

/// Lower-cased and without blanks.
std::string simplified(std::string text);

/// The parts of `text` between separators, simplified.
std::vector<std::string> split(const std::string& text, char separator);

/// In quotes, unless a shell would take it as it is.
std::string shell_word(const std::string& text);

/// Whether `text` is only a sign, digits, marks and an exponent, as in -1 or 2,5.
bool is_number(const std::string& text);

/// The decimal number that all of `text` spells. `option` is named in the refusal.
template <class Number>
Number number(const std::string& text, std::string_view option) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && end == text.data() + text.size()) return value;
  refuse("{}: '{}' is not a {}number{}", option, text, std::is_integral_v<Number> ? "whole " : "",
         error == std::errc::result_out_of_range || text.starts_with('-') ? " in range" : "");
}

template <class Number>
std::vector<Number> numbers(const std::string& text, std::string_view option) {
  std::vector<Number> values;
  if (text.empty()) return values;
  for (const std::string& part : split(text, ',')) values.push_back(number<Number>(part, option));
  return values;
}

/// An option that takes one decimal number. CLI11's own would read 010 as 8, and wrap -1 around.
template <class Number, class Destination>
CLI::Option* add_number(CLI::App& app, const std::string& name, Destination& value,
                        const std::string& help) {
  return app
      .add_option_function<std::string>(
          name,
          [&value, name](const std::string& text) {
            value = number<Number>(simplified(text), name);
          },
          help)
      ->type_name(std::is_integral_v<Number> ? "N" : "X");
}

/// Where and how a command computes.
struct Hardware {
  std::string device_name = "auto";
  std::optional<int> threads;
  std::string precision_name = "fp32";
  std::string path_name = "auto";

  void declare_device(CLI::App& app);
  void declare(CLI::App& app);
  [[nodiscard]] Device device() const;
  [[nodiscard]] Precision precision() const { return parse_precision(precision_name); }
  [[nodiscard]] Path path() const { return parse_path(path_name); }
};

void add_json_flag(CLI::App& app, bool& json);

/// Refuses, before any work, a path that could not be written or that is one of the inputs.
void check_writable(const std::filesystem::path& path, const std::vector<std::string>& inputs);

/// Whether two paths lead to one file, which need not exist yet. An empty path leads to none.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// What follows the name of a device. Empty for a process on its own.
std::string describe_ranks();
std::string describe(const Placement& placement);
std::string describe(const Metrics& metrics);
Json to_json(const Placement& placement);
Json to_json(const Metrics& metrics);
void print(const Json& json);

}  // namespace lamina::cli
