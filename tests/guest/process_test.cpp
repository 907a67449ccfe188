// What lamina must leave as it is in the process that it is a guest of.

#include <gmock/gmock.h>
#include <sched.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <locale>
#include <thread>

#include "guest/chores.h"
#include "support/devices.h"
#include "support/temporary_folder.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace lamina::testing {
namespace {

Index count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// Large enough that every thread has a share.
Floats fit_on_threads(Model& model, Trainer& trainer) {
  trainer.fit(largest_feature(256, 64, 3));
  return values_of(model);
}

Model wide_model() { return sequential(64, {Linear{256}, ReLU{}, LayerNorm{}, Linear{3}}); }

Floats fit_on_threads() {
  Model model = wide_model();
  Trainer trainer(model, CrossEntropy{}, SGD{0.1}, {test_cpu()});
  return fit_on_threads(model, trainer);
}

TEST(Process, LoadingStartsNoThreadAndNoGpu) {
  expect_in_new_process([] {
    const Model model = small_model();
    EXPECT_EQ(count_threads(), 1);
    EXPECT_THAT(read_file("/proc/self/maps"), ::testing::Not(::testing::HasSubstr("libcuda")));
  });
}

TEST(Process, AModelMayLiveUntilExit) {
  expect_in_new_process([] {
    static Model model = wide_model();
    static Trainer trainer(model, CrossEntropy{}, SGD{0.1}, {test_cpu()});
    fit_on_threads(model, trainer);
    trainer.step(largest_feature(256, 64, 3));
  });
}

TEST(Process, NoThreadOutlivesItsTrainer) {
  std::jthread([] {}).join();  // A sanitizer starts a thread of its own along with the first.
  const Index before = count_threads();
  for (int round = 0; round < 3; ++round) fit_on_threads();
  // The kernel lists a thread for a moment after it has been joined.
  for (int wait = 0; wait < 1000 && count_threads() > before; ++wait) usleep(10'000);
  EXPECT_LE(count_threads(), before);
}

TEST(Process, AForkedChildTrainsWithItsParentsTrainerOrANewOne) {
  const Floats once = fit_on_threads();
  Model model = wide_model();
  Trainer trainer(model, CrossEntropy{}, SGD{0.1}, {test_cpu()});
  fit_on_threads(model, trainer);
  EXPECT_TRUE(holds_in_child(
      [&] { return fit_on_threads() == once && fit_on_threads(model, trainer) != once; }));
}

TEST(Process, TheDefaultThreadsKeepToTheAffinityMask) {
  cpu_set_t allowed = {};
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  const auto default_threads = [] {
    Model model = small_model();
    return Trainer(model, SGD{}, {Device::cpu()}).placement()->device.threads;
  };
  const int most = default_threads();
  cpu_set_t mask = {};
  for (int core = 0; core < CPU_SETSIZE && CPU_COUNT(&mask) < 2; ++core) {
    if (!CPU_ISSET(core, &allowed)) continue;
    CPU_SET(core, &mask);
    sched_setaffinity(0, sizeof mask, &mask);
    EXPECT_EQ(default_threads(), std::min(CPU_COUNT(&mask), most));
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

/// Every number that goes to or comes from text.
std::string texts(const TemporaryFolder& folder) {
  Model model = sequential(1000, parse_layers("1000,leaky_relu:1.5,dropout:0.25,1"));
  model.set_scaling({}, {{1234.5f}, {1.5f}});
  model.save(folder / "model");
  const Model loaded = Model::load(folder / "model");
  EXPECT_EQ(loaded.target_scaling(), model.target_scaling());
  EXPECT_EQ(to_string(loaded.layers()), "1000,leaky_relu:1.5,dropout:0.25,1");
  const Table table = read_table(write_file(folder / "table.csv", "a,b\n1.5,1234.25\n2,3\n"));
  EXPECT_EQ(table.number(0, 0), 1.5);
  EXPECT_EQ(table.number(0, 1), 1234.25);
  const Plot plot = {.series = {{.x = {0.5, 1.5}, .y = {1000.5, 25000.5}}}};
  return read_file(folder / "model") + to_svg(plot);
}

TEST(Process, AGermanLocaleChangesNoNumberAndIsLeftAsItIs) {
  expect_in_new_process([] {
    const TemporaryFolder folder;
    const std::string want = texts(folder);
    const std::string make = "localedef -i de_DE -f ISO-8859-1 " + (folder / "de_DE").string();
    ASSERT_EQ(std::system(make.c_str()), 0) << "this test needs Debian's package `locales`";
    setenv("LOCPATH", folder.path().c_str(), 1);
    std::locale::global(std::locale("de_DE"));  // It sets C's too.
    ASSERT_STREQ(std::localeconv()->decimal_point, ",");

    EXPECT_TRUE(texts(folder) == want);
    loop_once(test_cpu());
    EXPECT_STREQ(std::setlocale(LC_ALL, nullptr), "de_DE");
    EXPECT_EQ(std::locale().name(), "de_DE");
  });
}

/// The signal handlers, and this thread's signal mask and floating-point mode.
std::vector<std::uintptr_t> process_settings() {
  std::vector<std::uintptr_t> settings = {static_cast<std::uintptr_t>(std::fegetround())};
#ifdef __SSE2__
  settings.push_back(_mm_getcsr() & ~0x3FU);  // Less the flags that arithmetic raises.
#endif
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    settings.push_back(reinterpret_cast<std::uintptr_t>(action.sa_handler));
    settings.push_back(sigismember(&blocked, signal));
  }
  return settings;
}

TEST(Process, SignalsAndTheFloatingPointModeAreLeftAlone) {
  expect_in_new_process([] {
    std::fesetround(FE_TOWARDZERO);
    const auto before = process_settings();
    Model model = small_model();
    Trainer(model, CrossEntropy{}, SGD{}, {test_cpu()})
        .fit(largest_feature(20, 4, 3),
             {.on_progress = [&](const Progress&) { EXPECT_EQ(process_settings(), before); }});
    fit_on_threads();
    loop_once(test_cpu());
    fit_several(test_cpu());
    EXPECT_EQ(process_settings(), before);
  });
}

TEST(Process, WithNoGpuTheAutomaticDeviceIsTheCpu) {
  expect_in_new_process([] {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    Model model = sequential(1024, {Linear{1024}});  // A loop of these would repay a GPU.
    Trainer trainer(model, SGD{}, {{.threads = 1}});
    trainer.forward(Matrix(16, 1024));
    EXPECT_EQ(trainer.placement()->device.kind, Device::Kind::cpu);
    EXPECT_THAT(trainer.placement()->reason, ::testing::HasSubstr("no GPU"));
  });
}

// scripts/sanitize runs these under ThreadSanitizer.

TEST(Threads, SeparateModelsEachGetTheBitsOfTheirRunAlone) {
  const auto work = [] {
    return std::tuple(fit_on_threads(), fit_once(test_cpu(), Path::fused), loop_once(test_cpu()),
                      fit_several(test_cpu()), fit_once(Device::reference()));
  };
  expect_the_same_side_by_side(work);
}

TEST(Threads, ShareAPredictorAndAModelWhoseWeightsAreStillWithItsTrainer) {
  const Dataset data = largest_feature(300, 64, 3);
  Model model = wide_model();
  Trainer trainer(model, CrossEntropy{}, SGD{0.1}, {test_cpu()});
  trainer.step(data);
  const Predictor predictor(model, {test_cpu()});
  trainer.step(data);
  const auto work = [&] {
    const MatrixView few = data.features.view().slice(0, 2);
    static_cast<void>(predictor.placement());
    return std::tuple(values_of(std::as_const(model)), values_of(predictor.outputs(few)),
                      values_of(predictor.probabilities(data.features)),
                      values_of(predictor.input_gradient(few, noise(2, 3))),
                      predictor.evaluate(data).loss);
  };
  expect_the_same_side_by_side(work);
}

}  // namespace
}  // namespace lamina::testing
