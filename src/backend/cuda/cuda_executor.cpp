// The executor for one GPU, and the entry point of liblamina_cuda.so.

#include <optional>
#include <string>
#include <string_view>

#include "backend/cuda/context.h"
#include "backend/cuda/conveyor.h"
#include "backend/cuda/measure.h"
#include "backend/cuda/resident/routine.h"
#include "backend/cuda/routine.h"
#include "backend/cuda_loader.h"
#include "base/overloaded.h"
#include "fused/fused.h"

namespace lamina::cuda {
namespace {

int device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  const bool no_driver = status == cudaErrorInsufficientDriver;
  throw Error(
      ErrorKind::device,
      std::string("no GPU can be used: ") +
          (no_driver ? "there is no NVIDIA driver, or it is too old for this build's CUDA"
                     : cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status)));
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties = {};
  check(cudaGetDeviceProperties(&properties, device), "describe the GPU");
  return properties;
}

Capabilities capabilities_of(const cudaDeviceProp& properties) {
  using enum Precision;
  return {.hardware = properties.name,
          .precisions =
              properties.major >= 8 ? std::vector{fp32, tf32, bf16, fp16} : std::vector{fp32, fp16},
          .memory = Memory::device,
          .total_slots = reducing_blocks(properties.multiProcessorCount),
          .inference_bytes = Index{16} << 20,
          .resident_models = Index{32} * properties.multiProcessorCount};
}

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const cudaDeviceProp& properties, cudaStream_t stream)
      : capabilities_(capabilities_of(properties)), context_(properties, stream) {}

  [[nodiscard]] const Capabilities& capabilities() const override { return capabilities_; }

  [[nodiscard]] Target target(Precision precision) const override {
    Target target = {.has_background = true};
    if (precision == Precision::bf16) target.element = Element::bf16;
    if (precision == Precision::fp16) target.element = Element::f16;
    return target;
  }

  std::shared_ptr<void> allocate(Index bytes) override {
    const OnDevice on(context_.device);
    DeviceMemory block = allocate_device(bytes);
    clear(block.get(), bytes);
    return {block.release(), [this, release = block.get_deleter()](void* memory) {
              drain(context_.device, context_.stream);
              release(memory);
            }};
  }

  Index free_bytes() override {
    const OnDevice on(context_.device);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "find how much memory is free");
    return static_cast<Index>(free);
  }

  void clear(void* destination, Index bytes) override {
    const OnDevice on(context_.device);
    check(cudaMemsetAsync(destination, 0, bytes, context_.stream), "clear memory");
  }

  void write(void* destination, const void* source, Index bytes) override {
    if (bytes == 0) return;
    const OnDevice on(context_.device);
    if (bytes <= most_poked_bytes) {
      poke(destination, source, bytes, context_.queue(context_.stream));
    } else {
      copy(destination, source, bytes, cudaMemcpyHostToDevice);
    }
  }

  void read(void* destination, const void* source, Index bytes) override {
    const OnDevice on(context_.device);
    copy(destination, source, bytes, cudaMemcpyDeviceToHost);
  }

  std::unique_ptr<Conveyor> conveyor(Index floats) override {
    const OnDevice on(context_.device);
    return std::make_unique<DoubleBuffer>(floats, context_.stream);
  }

  std::unique_ptr<Routine> compile(std::span<const Op> ops, Index repeats) override {
    const OnDevice on(context_.device);
    return make_routine(context_, ops, repeats);
  }

  void run(const Op& op) override {
    const OnDevice on(context_.device);
    match(
        op, [&](const Gemm&) { Executor::run(op); },
        [&](const auto& kernel) { enqueue(kernel, context_.queue(context_.stream)); });
  }

  [[nodiscard]] Fitness assess(const FusedStep& op) const override {
    return cuda::assess(op, context_.card);
  }
  [[nodiscard]] Fitness assess(const FusedInference& op) const override {
    return cuda::assess(op, context_.card);
  }
  [[nodiscard]] Fitness assess(const Resident& model) const override {
    return cuda::assess(model, context_.card);
  }

  std::unique_ptr<Routine> lodge(std::span<const Resident> models) override {
    const OnDevice on(context_.device);
    return make_resident_routine(context_, models);
  }

  double time(const std::function<void()>& queue) override {
    const OnDevice on(context_.device);
    return time_with_events(context_.stream, queue);
  }

  void fill_random(float* values, Index count) override {
    const OnDevice on(context_.device);
    fill_uniform(context_.stream, values, count);
  }

  Ceilings measure_ceilings(Precision precision) override {
    const OnDevice on(context_.device);
    return cuda::measure_ceilings(*this, context_.stream, precision);
  }

 private:
  // It waits either way: the host's side may be pinned, and then the copy would outlast this call.
  void copy(void* destination, const void* source, Index bytes, cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(destination, source, bytes, kind, context_.stream), "copy memory");
    synchronize(context_.stream);
  }

  Capabilities capabilities_;
  Context context_;
};

std::unique_ptr<Executor> make_executor(int device, void* stream) {
  if (const int count = device_count(); device < 0 || device >= count) {
    throw Error(ErrorKind::device, "there is no GPU cuda:" + std::to_string(device) +
                                       "; this process sees " + std::to_string(count));
  }
  const OnDevice on(device);
  const cudaDeviceProp properties = properties_of(device);
  if (loaded_architecture() == 0) {
    const std::string architecture = std::to_string(10 * properties.major + properties.minor);
    throw Error(ErrorKind::device, std::string("this build has no code for the ") +
                                       properties.name +
                                       "; build with -DCMAKE_CUDA_ARCHITECTURES=" + architecture);
  }
  return std::make_unique<CudaExecutor>(properties, static_cast<cudaStream_t>(stream));
}

int device_holding(const void* address, int in_use) {
  device_count();
  std::optional<OnDevice> on;
  if (in_use >= 0) on.emplace(in_use);
  cudaPointerAttributes attributes = {};
  check(cudaPointerGetAttributes(&attributes, address), "look an address up");
  if (attributes.type != cudaMemoryTypeUnregistered) return attributes.device;
  throw Error(ErrorKind::invalid_argument,
              "a view is marked as device memory, but no GPU can read it");
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices;
  for (int device = 0, count = device_count(); device < count; ++device) {
    const Capabilities capabilities = capabilities_of(properties_of(device));
    devices.push_back({Device::cuda(device), capabilities.hardware, capabilities.precisions});
  }
  return devices;
}

}  // namespace
}  // namespace lamina::cuda

extern "C" LAMINA_API const lamina::CudaBackend* lamina_cuda_backend(const char* version) {
  static constexpr lamina::CudaBackend backend = {
      lamina::cuda::device_count, lamina::cuda::list_devices, lamina::cuda::device_holding,
      lamina::cuda::make_executor};
  return std::string_view(version) == LAMINA_VERSION ? &backend : nullptr;
}
