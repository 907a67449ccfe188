#include <array>

#include "base/names.h"
#include "lamina/device.h"

namespace lamina {
namespace {

// Each in the order of its enumeration.
constexpr std::array<std::string_view, 4> device_names = {"auto", "cpu", "cuda", "reference"};
constexpr std::array<std::string_view, 4> precision_names = {"fp32", "tf32", "bf16", "fp16"};
constexpr std::array<std::string_view, 4> path_names = {"auto", "layered", "fused", "resident"};

}  // namespace

Device parse_device(std::string_view text) {
  constexpr std::string_view numbered = "cuda:";
  if (const std::string lower = normalized(text); lower.starts_with(numbered)) {
    const auto index = parse_number<int>(std::string_view(lower).substr(numbered.size()));
    require(index && *index >= 0, "'{}' names no GPU; they are cuda:0, cuda:1 and so on", text);
    return Device::cuda(*index);
  }
  return {static_cast<Device::Kind>(find_name(device_names, text, "device"))};
}

Precision parse_precision(std::string_view text) {
  return static_cast<Precision>(find_name(precision_names, text, "precision"));
}

Path parse_path(std::string_view text) {
  return static_cast<Path>(find_name(path_names, text, "path"));
}

std::string to_string(const Device& device) {
  const std::string_view kind = device_names.at(static_cast<std::size_t>(device.kind));
  return device.index <= 0 ? std::string(kind) : fmt::format("{}:{}", kind, device.index);
}

std::string_view name(Precision precision) {
  return precision_names.at(static_cast<std::size_t>(precision));
}

std::string_view name(Path path) { return path_names.at(static_cast<std::size_t>(path)); }

}  // namespace lamina
