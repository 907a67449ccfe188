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

namespace {

MatrixSpan place_for_gradient(const lamina_span* pointer) {
  return pointer ? span_of(pointer, "input gradients") : MatrixSpan();
}

}  // namespace

lamina_status lamina_trainer_create(lamina_model* model, const char* loss,
                                    const lamina_optimizer* optimizer,
                                    const lamina_trainer_options* options,
                                    lamina_trainer** trainer) {
  return created(trainer, [&] {
    require_no_schema(given(model, "the model"));
    const std::optional<Loss> named = loss_of(loss, options);
    const Optimizer rule = optimizer_of(optimizer);
    const TrainerOptions settings = trainer_options_of(options);
    return named ? std::make_unique<lamina_trainer>(*model, *named, rule, settings)
                 : std::make_unique<lamina_trainer>(*model, rule, settings);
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

lamina_status lamina_trainer_forward(lamina_trainer* trainer, const lamina_matrix* features,
                                     const lamina_span* outputs) {
  return guarded([&] {
    given(trainer, "the trainer")
        .forward(view_of(features, "features"), span_of(outputs, "outputs"));
  });
}

lamina_status lamina_trainer_backward(lamina_trainer* trainer, const lamina_matrix* output_gradient,
                                      const lamina_span* input_gradient) {
  return guarded([&] {
    given(trainer, "the trainer")
        .backward(view_of(output_gradient, "output gradients"), place_for_gradient(input_gradient));
  });
}

lamina_status lamina_trainer_accumulate(lamina_trainer* trainer, const lamina_data* batch,
                                        double share, const lamina_span* input_gradient) {
  return guarded([&] {
    given(trainer, "the trainer")
        .accumulate(view_of(batch, "the batch"), share, place_for_gradient(input_gradient));
  });
}

lamina_status lamina_trainer_update(lamina_trainer* trainer) {
  return guarded([&] { given(trainer, "the trainer").update(); });
}

lamina_status lamina_trainer_discard_gradients(lamina_trainer* trainer) {
  return guarded([&] { given(trainer, "the trainer").discard_gradients(); });
}

lamina_status lamina_trainer_predict(lamina_trainer* trainer, const lamina_matrix* features,
                                     const lamina_span* outputs) {
  return guarded([&] {
    given(trainer, "the trainer")
        .predict(view_of(features, "features"), span_of(outputs, "outputs"));
  });
}

lamina_status lamina_trainer_read_tensor(lamina_trainer* trainer, const char* name,
                                         const lamina_span* values) {
  return guarded([&] {
    given(trainer, "the trainer").read_tensor(text(name, "the name"), span_of(values, "values"));
  });
}

lamina_status lamina_trainer_write_tensor(lamina_trainer* trainer, const char* name,
                                          const lamina_matrix* values) {
  return guarded([&] {
    given(trainer, "the trainer").write_tensor(text(name, "the name"), view_of(values, "values"));
  });
}
