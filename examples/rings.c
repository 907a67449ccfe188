// Learns to tell two rings of points apart, saves the model, loads it again and predicts with it.

#include <lamina/c_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static constexpr int rows = 500;
static constexpr int train_rows = 400;

static void check(lamina_status status) {
  if (status == LAMINA_OK) return;
  fprintf(stderr, "lamina: %s\n", lamina_last_error());
  exit(EXIT_FAILURE);
}

static void report(const lamina_epoch* epoch, void*) {
  if (epoch->number % 20 != 0) return;
  printf("epoch %d: loss %.4f, validation accuracy %.2f\n", (int)epoch->number, epoch->train.loss,
         epoch->validation.accuracy);
}

/// `count` rows of x, y and the label, from `first` on. The stride lets one array hold them all.
static lamina_data samples(const float* first, int count) {
  return (lamina_data){.features = {.data = first, .rows = count, .cols = 2, .stride = 3},
                       .targets = {.data = first + 2, .rows = count, .cols = 1, .stride = 3}};
}

static void train(const char* path) {
  float points[rows][3];
  for (int row = 0; row < rows; ++row) {
    const float radius = row % 2 == 0 ? 100 : 60;
    points[row][0] = radius * cosf((float)row);
    points[row][1] = radius * sinf((float)row);
    points[row][2] = (float)(row % 2);
  }
  const lamina_data training = samples(points[0], train_rows);
  const lamina_data validation = samples(points[train_rows], rows - train_rows);

  lamina_model* model = nullptr;
  check(lamina_model_create(2, "16,tanh,2", nullptr, &model));
  check(lamina_model_standardize(model, &training, false));

  const lamina_optimizer adam = lamina_adam(0.01);
  lamina_trainer* trainer = nullptr;
  check(lamina_trainer_create(model, "cross_entropy", &adam, nullptr, &trainer));
  const lamina_fit_options fit = {.size = sizeof fit,
                                  .epochs = 100,
                                  .batch_size = 32,
                                  .validation = &validation,
                                  .patience = 10,
                                  .on_epoch = report};
  check(lamina_trainer_fit(trainer, &training, &fit, nullptr));
  check(lamina_model_save(model, path));

  lamina_trainer_free(trainer);
  lamina_model_free(model);
}

int main() {
  const char* path = "rings.safetensors";
  train(path);

  lamina_model* model = nullptr;
  lamina_predictor* predictor = nullptr;
  check(lamina_model_load(path, &model));
  check(lamina_predictor_create(model, nullptr, &predictor));
  lamina_model_free(model);

  const float points[] = {0, 100, 60, 0};
  const lamina_matrix features = {.data = points, .rows = 2, .cols = 2};
  float classes[2];
  const lamina_span answers = {.data = classes, .rows = 2, .cols = 1};
  check(lamina_predict(predictor, LAMINA_CLASSES, &features, &answers));
  lamina_predictor_free(predictor);

  printf("(0, 100) is on ring %.0f, and (60, 0) on ring %.0f\n", classes[0], classes[1]);
  return classes[0] == 0 && classes[1] == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
