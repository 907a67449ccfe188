#include "common.h"

#include <unistd.h>

#include <CLI/StringTools.hpp>
#include <algorithm>
#include <cctype>
#include <cmath>

namespace lamina::cli {

std::string simplified(std::string text) { return CLI::detail::to_lower(CLI::detail::trim(text)); }

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(simplified(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::string shell_word(const std::string& text) {
  const bool is_plain = !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=_").contains(static_cast<char>(c));
  });
  return is_plain ? text : "'" + CLI::detail::find_and_replace(text, "'", R"('\'')") + "'";
}

bool is_number(const std::string& text) {
  std::string plain = text.substr(text.starts_with('+') ? 1 : 0);
  std::ranges::replace(plain, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  return error == std::errc{} && end == plain.data() + plain.size() && std::isfinite(value);
}

void Hardware::declare_device(CLI::App& app) {
  app.add_option("--device", device_name, "auto, cuda, cuda:N, cpu or reference [auto]")
      ->group("Hardware");
  add_number<int>(app, "--threads", threads, "The most CPU threads to use [all]")
      ->group("Hardware");
}

void Hardware::declare(CLI::App& app) {
  declare_device(app);
  app.add_option("--precision", precision_name, "fp32, tf32, bf16 or fp16 [fp32]")
      ->group("Hardware");
  app.add_option("--path", path_name, "auto, layered, fused or resident [auto]")->group("Hardware");
}

Device Hardware::device() const {
  if (threads && *threads < 1) refuse("--threads must be at least 1, not {}", *threads);
  Device device = parse_device(device_name);
  device.threads = threads.value_or(0);
  return device;
}

void add_json_flag(CLI::App& app, bool& json) {
  app.add_flag("--json", json, "Print one JSON object, and nothing else, on standard output");
}

void check_writable(const std::filesystem::path& path, const std::vector<std::string>& inputs) {
  namespace fs = std::filesystem;
  if (!leads()) return;
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(path, input, absent))
      refuse("cannot write {}: it is also an input", path.string());
  }
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (fs::is_directory(path)) refuse("cannot write {}: it is a folder", path.string());
  if (!fs::is_directory(folder))
    refuse("cannot write {}: there is no folder {}", path.string(), folder.string());
  const bool special = fs::exists(path) && !fs::is_regular_file(path);
  if (access((special ? path : folder).c_str(), W_OK) != 0) {
    refuse("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  }
}

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  namespace fs = std::filesystem;
  return !a.empty() && !b.empty() &&
         fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b));
}

std::string describe_ranks() {
  return communicator() ? fmt::format(" as the first of {} ranks", communicator()->size()) : "";
}

std::string describe(const Placement& placement) {
  return fmt::format("{} ({}){}, {}, {} path{}{}", to_string(placement.device), placement.hardware,
                     describe_ranks(), name(placement.precision), name(placement.path),
                     placement.path_reason.empty() ? "" : " (" + placement.path_reason + ")",
                     placement.reason.empty() ? "" : "; " + placement.reason);
}

std::string describe(const Metrics& metrics) {
  std::string text = fmt::format("loss {:#.4g}", metrics.loss);
  if (metrics.accuracy) text += fmt::format("  accuracy {:.2f}%", 100 * *metrics.accuracy);
  if (metrics.mse && *metrics.mse != metrics.loss)
    text += fmt::format("  mse {:#.4g}", *metrics.mse);
  if (metrics.r2) text += fmt::format("  r2 {:.4f}", *metrics.r2);
  return text;
}

Json to_json(const Placement& placement) {
  return {{"device", to_string(placement.device)},
          {"hardware", placement.hardware},
          {"ranks", communicator() ? communicator()->size() : 1},
          {"precision", name(placement.precision)},
          {"path", name(placement.path)},
          {"path_reason", placement.path_reason}};
}

Json to_json(const Metrics& metrics) {
  Json json = {{"loss", metrics.loss}};
  if (metrics.accuracy) json["accuracy"] = *metrics.accuracy;
  if (metrics.mse) {
    json["mse"] = *metrics.mse;
    json["r2"] = metrics.r2 ? Json(*metrics.r2) : Json();
  }
  return json;
}

void print(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace lamina::cli
