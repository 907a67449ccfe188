#include "backend/cuda_loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "base/fail.h"

namespace lamina {
namespace {

constexpr bool built_with_cuda = LAMINA_CUDA != 0;
const char* const library_name = "liblamina_cuda.so";

void* open_library() {
  if (void* library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL)) return library;
  // A sanitizer's dlopen does not search our run path, so look beside this library by hand.
  Dl_info self{};
  if (dladdr(library_name, &self) == 0) return nullptr;
  const auto beside = std::filesystem::path(self.dli_fname).replace_filename(library_name);
  return dlopen(beside.c_str(), RTLD_NOW | RTLD_LOCAL);
}

const CudaBackend& load() {
  if (!built_with_cuda) {
    fail(ErrorKind::device, "no GPU can be used: this is a CPU-only build (LAMINA_CUDA=OFF)");
  }
  void* library = open_library();
  if (library == nullptr) fail(ErrorKind::device, "no GPU can be used: {}", dlerror());
  using Entry = const CudaBackend* (*)(const char* version);
  const auto entry = reinterpret_cast<Entry>(dlsym(library, "lamina_cuda_backend"));
  const CudaBackend* backend = entry != nullptr ? entry(LAMINA_VERSION) : nullptr;
  if (backend == nullptr) {
    fail(ErrorKind::device, "no GPU can be used: {} is not from lamina {}", library_name,
         LAMINA_VERSION);
  }
  return *backend;
}

}  // namespace

bool cuda_may_be_present() {
  // Either the process already runs CUDA, or a driver is installed.
  return built_with_cuda && (dlsym(RTLD_DEFAULT, "cudaGetDeviceCount") != nullptr ||
                             dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr);
}

const CudaBackend& cuda_backend() {
  static const CudaBackend& backend = load();
  static const pid_t owner = getpid();
  if (getpid() != owner) {
    fail(ErrorKind::device,
         "no GPU can be used: this process was forked from one that had used CUDA, which does not "
         "survive that; fork first, or start a new program");
  }
  return backend;
}

}  // namespace lamina
