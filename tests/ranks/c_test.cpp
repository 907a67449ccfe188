// The C API's communicator.

#include "lamina/c_api.h"
#include "ranks/world.h"

namespace lamina::testing {
namespace {

lamina_communicator world_for_c() {
  const auto sum = [](float* values, int64_t count, void*) {
    world()->sum(std::span(values, count));
    return 0;
  };
  const auto gather = [](const void* own, int64_t bytes, void* all, void*) {
    world()->gather(std::span(static_cast<const std::byte*>(own), bytes),
                    std::span(static_cast<std::byte*>(all), bytes * world()->size()));
    return 0;
  };
  return {world()->rank(), world()->size(), sum, gather, nullptr};
}

/// Empty if a call fails.
Floats outputs_after_a_step(const lamina_communicator* communicator) {
  const Matrix x = noise(9, 2);
  const Matrix y = noise(9, 1, 2);
  Floats outputs(9);
  lamina_data batch = {};
  batch.features = {x.data(), 9, 2, 2, {}};
  batch.targets = {y.data(), 9, 1, 1, {}};
  const lamina_span result = {outputs.data(), 9, 1, 1, {}};
  const lamina_optimizer sgd = lamina_sgd(0.5);
  lamina_trainer_options options = {};
  options.size = sizeof options;
  options.communicator = communicator;
  lamina_model* model = nullptr;
  lamina_trainer* trainer = nullptr;
  const bool worked = lamina_model_create(2, "4,tanh,1", nullptr, &model) == LAMINA_OK &&
                      lamina_trainer_create(model, "mse", &sgd, &options, &trainer) == LAMINA_OK &&
                      lamina_trainer_step(trainer, &batch) == LAMINA_OK &&
                      lamina_trainer_predict(trainer, &batch.features, &result) == LAMINA_OK;
  lamina_trainer_free(trainer);
  lamina_model_free(model);
  return worked ? outputs : Floats();
}

TEST(RanksFromC, TrainAsOneProcess) {
  const lamina_communicator ranks = world_for_c();
  const Floats shared = outputs_after_a_step(&ranks);
  EXPECT_EQ(shared.size(), 9);
  EXPECT_THAT(shared, Near(outputs_after_a_step(nullptr), 1e-6f));
}

TEST(RanksFromC, HearOfAFailedSum) {
  lamina_communicator ranks = world_for_c();
  ranks.sum = [](float*, int64_t, void*) { return 7; };
  EXPECT_EQ(outputs_after_a_step(&ranks), Floats());
  EXPECT_THAT(lamina_last_error(), ::testing::HasSubstr("status 7"));
}

}  // namespace
}  // namespace lamina::testing
