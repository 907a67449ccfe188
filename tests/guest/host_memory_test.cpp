// Each allocation of host memory fails in turn.

#include <malloc.h>

#include "guest/chores.h"
#include "guest/failing_allocations.h"
#include "support/devices.h"
#include "support/temporary_folder.h"

namespace {

constinit lamina::testing::Allocations host;

}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)
LAMINA_API void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  if (host.fails_now()) return nullptr;
  ++host.live;
  return std::malloc(bytes);
}

LAMINA_API void* operator new(std::size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}

LAMINA_API void operator delete(void* block) noexcept {
  if (block != nullptr) --host.live;
  std::free(block);
}

LAMINA_API void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  operator delete(block);
}

// Matrices and buffers. Each has an owner from operator new, so a leak of one is counted there.
extern "C" LAMINA_API void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return host.fails_now() ? nullptr : memalign(alignment, bytes);
}
// NOLINTEND(cppcoreguidelines-no-malloc,readability-inconsistent-declaration-parameter-name)

namespace lamina::testing {
namespace {

TEST(HostMemory, FailsInAFitOnEachPath) {
  for (const Path path : {Path::layered, Path::fused, Path::resident})
    fail_each_in_turn(host, [&] { return fit_once(test_cpu(), path); });
}

TEST(HostMemory, FailsInALoop) {
  fail_each_in_turn(host, [] { return loop_once(test_cpu()); });
}

TEST(HostMemory, FailsInAFitOfSeveralModels) {
  fail_each_in_turn(host, [] { return fit_several(test_cpu()); });
}

TEST(HostMemory, FailsInReadingATable) {
  const TemporaryFolder folder;
  const std::filesystem::path path = write_file(folder / "t.csv", "a,b\n1.5,red\n2,blue\n,red\n");
  fail_each_in_turn(host,
                    [&] { return Floats{static_cast<float>(read_table(path).number(0, 0))}; });
}

TEST(HostMemory, ATrainerWhoseStepFailedTakesItOnTheNextTry) {
  const Dataset data = largest_feature(6, 4, 3);
  fail_each_in_turn(host, [&] {
    Model model = small_model();
    Trainer trainer(model, CrossEntropy{}, Adam{0.1}, {test_cpu()});
    const auto insist = [](const auto& call) {
      try {
        call();
      } catch (const std::exception&) {
        call();
      }
    };
    insist([&] { trainer.step(data); });
    insist([&] { trainer.accumulate(data, 0.5); });
    insist([&] { trainer.accumulate(data, 0.5); });
    insist([&] { trainer.update(); });
    return values_of(model);
  });
}

}  // namespace
}  // namespace lamina::testing
