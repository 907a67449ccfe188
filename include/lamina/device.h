#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lamina/export.h"

namespace lamina {

/// Where work runs.
struct Device {
  enum class Kind { automatic, cpu, cuda, reference };

  /// The first GPU or, among several ranks, that of the local rank. Many models take all of them.
  static constexpr int any = -1;

  Kind kind = Kind::automatic;
  int index = any;         ///< Which GPU.
  void* stream = nullptr;  ///< A cudaStream_t to queue on. Null: one that lamina makes.
  int threads = 0;         ///< The most CPU threads to use. 0: all that this process may use.

  /// The first GPU where there is one and the job repays starting it; otherwise the CPU.
  static Device automatic() { return {}; }
  static Device cpu(int threads = 0) { return {.kind = Kind::cpu, .threads = threads}; }
  static Device cuda(int index = any, void* stream = nullptr) {
    return {Kind::cuda, index, stream};
  }
  /// Plain loops in double precision: slow, and the judge of the other two.
  static Device reference() { return {.kind = Kind::reference}; }
};

/// The type that matrix products take their operands in. Sums and weights are always float32.
enum class Precision { fp32, tf32, bf16, fp16 };

/// How the work is mapped to kernels. The last two take plain perceptrons: linear layers, each with
/// at most an activation and then a dropout.
enum class Path {
  automatic,  ///< The fastest that can do the work.
  layered,    ///< A few kernels for each layer. It takes any model.
  fused,      ///< Tiles of rows pass through all the layers at once. For narrow models.
  resident,   ///< A whole fit stays on one core or multiprocessor. For small models, in fp32.
};

/// What was chosen for a job, and why.
struct Placement {
  Device device;  ///< Never automatic. A GPU's `index` or the CPU's `threads` is filled in.
  Precision precision = Precision::fp32;
  Path path = Path::layered;
  std::string hardware = {};     ///< The card's name, or the CPU's instruction set and threads.
  std::string reason = {};       ///< Why this device; empty where the caller named it.
  std::string path_reason = {};  ///< What ruled out the fused or the resident path.
};

struct DeviceInfo {
  Device device;
  std::string hardware;
  std::vector<Precision> precisions;
};

/// The CPU, the reference and every usable GPU. This starts CUDA where it is installed.
LAMINA_API std::vector<DeviceInfo> devices();

/// "auto", "cpu", "cuda", "cuda:N" or "reference".
LAMINA_API Device parse_device(std::string_view text);
LAMINA_API Precision parse_precision(std::string_view text);
LAMINA_API Path parse_path(std::string_view text);

LAMINA_API std::string to_string(const Device& device);
LAMINA_API std::string_view name(Precision precision);
LAMINA_API std::string_view name(Path path);

}  // namespace lamina
