#include <string>

#include "c_api/boundary.h"
#include "c_api/results.h"
#include "c_api/training_options.h"

using namespace lamina;
using namespace lamina::c_api;

struct lamina_trainer : Trainer {  // NOLINT(readability-identifier-naming)
  using Trainer::Trainer;

  std::string device_name;
};

lamina_status lamina_trainer_create(lamina_model* model, const char* loss,
                                    const lamina_optimizer* optimizer,
                                    const lamina_trainer_options* options,
                                    lamina_trainer** trainer) {
  return created(trainer, [&] {
    require_no_schema(given(model, "the model"));
    return std::make_unique<lamina_trainer>(*model, loss_of(loss, options), optimizer_of(optimizer),
                                            trainer_options_of(options));
  });
}

void lamina_trainer_free(lamina_trainer* trainer) { delete trainer; }

lamina_status lamina_trainer_fit(lamina_trainer* trainer, const lamina_data* train,
                                 const lamina_fit_options* options, lamina_history** history) {
  const auto fit = [&] {
    return given(trainer, "the trainer")
        .fit(view_of(train, "the training data"), fit_options_of(options));
  };
  if (history == nullptr) return guarded(fit);
  return created(history, [&] { return std::make_unique<OwnedHistory>(fit()); });
}

lamina_status lamina_trainer_step(lamina_trainer* trainer, const lamina_data* batch) {
  return guarded([&] { given(trainer, "the trainer").step(view_of(batch, "the batch")); });
}

lamina_status lamina_trainer_take_metrics(lamina_trainer* trainer, lamina_metrics* metrics) {
  return guarded([&] {
    lamina_metrics& result = given(metrics, "the place for the metrics");
    result = to_c(given(trainer, "the trainer").take_metrics());
  });
}

lamina_status lamina_trainer_gradients(lamina_trainer* trainer, lamina_tensors** gradients) {
  return created(gradients, [&] {
    return std::make_unique<OwnedTensors>(given(trainer, "the trainer").gradients());
  });
}

lamina_status lamina_trainer_set_learning_rate(lamina_trainer* trainer, double rate) {
  return guarded([&] { given(trainer, "the trainer").set_learning_rate(rate); });
}

lamina_status lamina_trainer_evaluate(lamina_trainer* trainer, const lamina_data* data,
                                      lamina_metrics* metrics) {
  return guarded([&] {
    lamina_metrics& result = given(metrics, "the place for the metrics");
    result = to_c(given(trainer, "the trainer").evaluate(view_of(data, "the data")));
  });
}

lamina_status lamina_trainer_device(lamina_trainer* trainer, const char** device) {
  return guarded([&] {
    const char*& result = given(device, "the place for the device's name");
    const auto placement = given(trainer, "the trainer").placement();
    trainer->device_name = to_string(placement ? placement->device : Device::automatic());
    result = trainer->device_name.c_str();
  });
}
