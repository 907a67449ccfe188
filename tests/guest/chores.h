#pragma once

// Small jobs that between them go through the library's host code, and ways to run a test in a
// process of its own.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <future>

#include "support/samples.h"

namespace lamina::testing {

inline Model small_model() { return sequential(4, {Linear{8}, ReLU{}, Dropout{0.25f}, Linear{3}}); }

inline void append(Floats& values, const Floats& more) {
  values.insert(values.end(), more.begin(), more.end());
}

/// The weights after a short fit.
inline Floats fit_once(const Device& device, Path path = Path::layered) {
  const Dataset data = largest_feature(20, 4, 3);
  Model model = small_model();
  Trainer(model, CrossEntropy{}, Adam{0.01}, {.device = device, .path = path})
      .fit(data, {.epochs = 2, .batch_size = 16, .validation = data, .patience = 1});
  return values_of(model);
}

/// What comes of a step, a step in parts and a predictor.
inline Floats loop_once(const Device& device) {
  const Dataset data = {noise(6, 4), noise(6, 3)};
  Model model = small_model();
  model.set_scaling(standard_scaling(data.features), standard_scaling(data.targets));
  Trainer trainer(model, MSE{}, SGD{0.1}, {device});
  Matrix dx(6, 4);
  trainer.step(data);
  trainer.backward(trainer.forward(data.features), dx);
  trainer.accumulate(data, 0.5);
  trainer.update();
  const Predictor predictor(model, {device});
  Floats values = values_of(predictor.outputs(data.features));
  append(values, values_of(predictor.input_gradient(data.features, data.targets)));
  append(values, values_of(dx));
  return values;
}

/// The weights of two models that take the resident path, and of one that cannot.
inline Floats fit_several(const Device& device) {
  std::vector<Candidate> candidates(2, {small_model(), CrossEntropy{}, SGD{0.1}});
  candidates.push_back({sequential(4, {LayerNorm{}, Linear{3}}), CrossEntropy{}, SGD{0.1}});
  for (const FitResult& result : fit_all(candidates, largest_feature(20, 4, 3), {device})) {
    if (result.failure) throw Error(*result.failure);
  }
  Floats values;
  for (const Candidate& candidate : candidates) append(values, values_of(candidate.model));
  return values;
}

/// Runs `work` on three threads at once, and then alone.
template <class Work>
void expect_the_same_side_by_side(const Work& work) {
  std::array<std::future<decltype(work())>, 3> runs;
  for (auto& run : runs) run = std::async(std::launch::async, work);
  for (const auto& run : runs) run.wait();
  const auto alone = work();
  for (auto& run : runs) EXPECT_EQ(run.get(), alone);
}

/// Whether `work` returns true in a forked child, which it must do within a minute.
inline bool holds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(work() ? 0 : 1);
    } catch (const std::exception&) {
      _exit(2);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// Starts this program afresh to run `work`, which must meet its expectations, print nothing and
/// exit in good order. What a test does before this call is done there too.
inline void expect_in_new_process(const std::function<void()>& work) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    work();
    const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int part = 0; part < result.total_part_count(); ++part)
      std::cerr << result.GetTestPartResult(part);
    std::exit(0);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), ::testing::Eq(""));
}

}  // namespace lamina::testing
