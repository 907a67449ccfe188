// The layer list. What it prints must read back as the same layers.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "graph/graph.h"
#include "lamina/lamina.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const lamina::Graph graph(5, lamina::parse_layers(std::string(data, data + size), 3));
  const std::string text = lamina::to_string(graph.layers());
  [&]() noexcept {
    if (lamina::to_string(lamina::parse_layers(text)) != text) std::abort();
  }();
  return 0;
} catch (const lamina::Error&) {
  return 0;
}
