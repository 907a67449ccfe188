#include "backend/backends.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "backend/cpu/cpu_executor.h"
#include "backend/cuda_loader.h"
#include "backend/planned/planned_engine.h"
#include "backend/reference/reference_engine.h"
#include "base/fail.h"

namespace lamina {
namespace {

const char* const reference_hardware = "plain loops in double precision";

bool repays_gpu(const Demand& demand, int threads) {
  constexpr double flops_per_thread = 6e10;
  constexpr double start_seconds = 0.5;  // Of CUDA and cuBLAS.
  constexpr double step_seconds = 1e-5;  // The least that a step of a few kernels takes.
  return demand.flops / (flops_per_thread * threads) >= start_seconds + demand.steps * step_seconds;
}

bool has(const std::vector<Precision>& precisions, Precision precision) {
  return std::ranges::find(precisions, precision) != precisions.end();
}

void require_precision(const Placement& placement, const std::vector<Precision>& precisions) {
  if (has(precisions, placement.precision)) return;
  std::vector<std::string_view> names(precisions.size());
  std::ranges::transform(precisions, names.begin(), [](Precision each) { return name(each); });
  fail(ErrorKind::device, "device {} ({}) has no {}; it has {}{}", to_string(placement.device),
       placement.hardware, name(placement.precision), fmt::join(names, ", "),
       placement.reason.empty() ? "" : "; " + placement.reason);
}

OpenExecutor open_cpu(const Device& device, std::string reason = {}) {
  const Device cpu = Device::cpu(cpu::thread_count(device.threads));
  return {cpu::make_executor(cpu.threads), {.device = cpu, .reason = std::move(reason)}};
}

OpenExecutor open_gpu(const Device& device, const Demand& demand, std::string reason = {}) {
  const int count = cuda_backend().device_count();
  if (device.index == Device::any && demand.needs_own_gpu && demand.seat.sharers > count) {
    fail(ErrorKind::device, "each rank needs a GPU of its own, but {} ranks on one machine see {}",
         demand.seat.sharers, count);
  }
  const int index = gpus_for(device, demand.seat).front();
  return {cuda_backend().make_executor(index, device.stream),
          {.device = Device::cuda(index, device.stream), .reason = std::move(reason)}};
}

OpenExecutor open_fastest(const Device& device, Precision precision, const Demand& demand) {
  if (demand.data.memory == Memory::device && !demand.data.empty()) {
    return open_gpu(
        Device::cuda(cuda_backend().device_holding(demand.data.data, -1), device.stream), demand,
        "the data is on this GPU");
  }
  if (!cuda_may_be_present()) return open_cpu(device, "no GPU was found");

  OpenExecutor cpu = open_cpu(device, "the job is too small to repay starting a GPU");
  const bool cpu_can = has(cpu.executor->capabilities().precisions, precision);
  if (cpu_can && !repays_gpu(demand, cpu.placement.device.threads)) return cpu;
  try {
    return open_gpu(device, demand,
                    cpu_can ? "the job repays starting the GPU"
                            : fmt::format("the CPU has no {}", name(precision)));
  } catch (const Error& error) {
    cpu.placement.reason = error.what();
    return cpu;
  }
}

OpenExecutor open_named(const Device& device, Precision precision, const Demand& demand) {
  switch (device.kind) {
    case Device::Kind::automatic: return open_fastest(device, precision, demand);
    case Device::Kind::cpu: return open_cpu(device);
    case Device::Kind::cuda: return open_gpu(device, demand);
    case Device::Kind::reference: break;
  }
  fail(ErrorKind::invalid_argument, "the reference has no kernels; choose cpu or cuda");
}

}  // namespace

std::vector<int> gpus_for(const Device& device, const Seat& seat) {
  if (device.index != Device::any) return {device.index};
  const int count = cuda_backend().device_count();
  std::vector<int> gpus = {seat.place % count};
  while (device.stream == nullptr && gpus.back() + seat.sharers < count)
    gpus.push_back(gpus.back() + seat.sharers);
  return gpus;
}

void require_reach(const Device& device, MatrixView data) {
  if (data.memory == Memory::host || data.empty()) return;
  require(device.kind == Device::Kind::cuda,
          "the data is in device memory, which device {} cannot read", to_string(device));
  const int holder = cuda_backend().device_holding(data.data, device.index);
  require(holder == device.index, "the data is on cuda:{}, but the work is on cuda:{}", holder,
          device.index);
}

OpenExecutor open_executor(const Device& device, Precision precision, const Demand& demand) {
  OpenExecutor opened = open_named(demand.seat.limit(device), precision, demand);
  const Capabilities& capabilities = opened.executor->capabilities();
  opened.placement.precision = precision;
  opened.placement.hardware = capabilities.hardware;
  require_precision(opened.placement, capabilities.precisions);
  return opened;
}

Placement place_on_reference(Precision precision, Path path) {
  require(path <= Path::layered, "the reference has no {} path", name(path));
  Placement placement = {Device::reference(), precision, Path::layered, reference_hardware};
  require_precision(placement, {Precision::fp32});
  return placement;
}

OpenEngine open_engine(const Job& job, const Device& device, const Demand& demand) {
  if (device.kind == Device::Kind::reference) {
    const Placement placement = place_on_reference(job.precision, job.path);
    return {std::make_unique<reference::ReferenceEngine>(job), placement};
  }
  auto [executor, placement] = open_executor(device, job.precision, demand);
  return {std::make_unique<PlannedEngine>(job, std::move(executor)), std::move(placement)};
}

std::vector<DeviceInfo> devices() {
  const OpenExecutor cpu = open_cpu(Device::cpu());
  const Capabilities& host = cpu.executor->capabilities();
  std::vector<DeviceInfo> found = {{cpu.placement.device, host.hardware, host.precisions},
                                   {Device::reference(), reference_hardware, {Precision::fp32}}};
  if (!cuda_may_be_present()) return found;
  try {
    for (DeviceInfo& gpu : cuda_backend().devices()) found.push_back(std::move(gpu));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): asking for "cuda" gives the reason.
  }
  return found;
}

}  // namespace lamina
