#include "backend/cuda_loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "base/fail.h"

namespace lamina {
namespace {

constexpr bool built_with_cuda = LAMINA_CUDA != 0;

void* open_library(const std::string& name) {
  if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  // A sanitizer's dlopen does not search our run path, so look beside this library by hand.
  Dl_info self{};
  if (dladdr(&built_with_cuda, &self) == 0) return nullptr;
  const auto beside = std::filesystem::path(self.dli_fname).replace_filename(name);
  return dlopen(beside.c_str(), RTLD_NOW | RTLD_LOCAL);
}

/// `loss` says what the user must do without, if it cannot be had.
template <class Backend>
const Backend& load(std::string_view part, std::string_view loss) {
  const std::string name = fmt::format("liblamina_{}.so", part);
  void* library = open_library(name);
  if (library == nullptr) fail(ErrorKind::device, "{}: {}", loss, dlerror());
  using Entry = const Backend* (*)(const char* version);
  const std::string symbol = fmt::format("lamina_{}_backend", part);
  const auto entry = reinterpret_cast<Entry>(dlsym(library, symbol.c_str()));
  const Backend* backend = entry != nullptr ? entry(LAMINA_VERSION) : nullptr;
  if (backend == nullptr)
    fail(ErrorKind::device, "{}: {} is not from lamina {}", loss, name, LAMINA_VERSION);
  return *backend;
}

}  // namespace

bool cuda_may_be_present() {
  // Either the process already runs CUDA, or a driver is installed.
  return built_with_cuda && (dlsym(RTLD_DEFAULT, "cudaGetDeviceCount") != nullptr ||
                             dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr);
}

const CudaBackend& cuda_backend() {
  if (!built_with_cuda)
    fail(ErrorKind::device, "no GPU can be used: this is a CPU-only build (LAMINA_CUDA=OFF)");
  static const auto& backend = load<CudaBackend>("cuda", "no GPU can be used");
  static const pid_t owner = getpid();
  if (getpid() != owner) {
    fail(ErrorKind::device,
         "no GPU can be used: this process was forked from one that had used CUDA, which does not "
         "survive that; fork first, or start a new program");
  }
  return backend;
}

const NcclBackend& nccl_backend() {
  static const auto& backend = load<NcclBackend>(
      "nccl", "GPUs cannot train together without NCCL and a build that found it");
  return backend;
}

bool nccl_is_present() { return open_library("liblamina_nccl.so") != nullptr; }

}  // namespace lamina
