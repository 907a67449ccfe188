// Every setting reaches the C++ API: the weights are the same, bit for bit.

#include <ranges>

#include "c_api/handles.h"
#include "support/devices.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

/// One job, as each language states it.
struct Twins {
  const char* layers = "8,tanh,dropout:0.1,3";
  Dataset rows = largest_feature(50, 4, 3);

  const char* c_loss = "cross_entropy";
  lamina_optimizer c_optimizer = lamina_sgd(0.1);
  lamina_trainer_options c_options = blank<lamina_trainer_options>();
  lamina_fit_options c_fit = blank<lamina_fit_options>();

  Loss loss = CrossEntropy{};
  Optimizer optimizer = SGD{0.1};
  TrainerOptions options;
  FitOptions fit;

  Twins() {
    c_fit.epochs = fit.epochs = 6;
    c_fit.batch_size = fit.batch_size = 16;
  }

  void expect_same() const {
    Model model = sequential(4, parse_layers(layers));
    const History want = Trainer(model, loss, optimizer, options).fit(rows, fit);

    const auto twin = c_model(4, layers);
    const lamina_data data = c_view(rows);
    const auto got = make<lamina_history>(
        lamina_trainer_fit, c_trainer(twin, c_loss, c_optimizer, &c_options).get(), &data, &c_fit);
    EXPECT_EQ(values_of(twin), values_of(model));
    EXPECT_EQ(got->steps, want.steps);
    EXPECT_EQ(got->kept_epoch, want.kept_epoch);
    ASSERT_EQ(got->count, std::ssize(want.epochs));
    for (const auto& [epoch, wanted] :
         std::views::zip(std::span(got->epochs, got->count), want.epochs)) {
      using ::testing::NanSensitiveDoubleEq;
      EXPECT_EQ(epoch.number, wanted.number);
      EXPECT_EQ(epoch.rate, wanted.rate);
      EXPECT_EQ(epoch.train.loss, wanted.train.loss);
      EXPECT_THAT(epoch.train.accuracy, NanSensitiveDoubleEq(wanted.train.accuracy.value_or(NAN)));
      EXPECT_THAT(epoch.train.mse, NanSensitiveDoubleEq(wanted.train.mse.value_or(NAN)));
      EXPECT_THAT(epoch.validation.loss,
                  NanSensitiveDoubleEq(wanted.validation ? wanted.validation->loss : NAN));
    }
  }
};

TEST(CTraining, ZeroMeansTheDefault) {
  Twins job;
  job.rows = largest_feature(300, 4, 3);
  job.c_fit = blank<lamina_fit_options>();
  job.fit = {};
  job.expect_same();
  job.c_fit.batch_size = LAMINA_ALL_ROWS;
  job.fit.batch_size = FitOptions::all_rows;
  job.expect_same();
}

TEST(CTraining, Optimizers) {
  constexpr std::size_t size = sizeof(lamina_optimizer);
  const std::vector<std::pair<lamina_optimizer, Optimizer>> pairs = {
      {lamina_sgd(0.02), SGD{0.02}},
      {lamina_adam(0.02), Adam{0.02}},
      {lamina_adamw(0.02), AdamW{0.02}},
      {lamina_rmsprop(0.02), RMSprop{0.02}},
      {{size, LAMINA_SGD, true, false, 0.02, 0.1, 0.5, 0, 0, 0, 0}, SGD{0.02, 0.5, true, 0.1}},
      {{size, LAMINA_ADAM, false, false, 0.02, 0.1, 0, 0, 0.9, 0, 1e-3},
       Adam{0.02, 0, 0.9, 1e-3, 0.1}},
      {{size, LAMINA_RMSPROP, false, true, 0.02, 0.1, 0.5, 0, 0, 0.8, 1e-3},
       RMSprop{0.02, 0.8, 1e-3, 0.5, 0.1, true}}};
  Twins job;
  for (const auto& pair : pairs) {
    std::tie(job.c_optimizer, job.optimizer) = pair;
    job.expect_same();
  }
}

TEST(CTraining, Losses) {
  const Floats weights = {1, 2, 3};
  Twins job;
  job.c_options.class_weights = weights.data();
  job.c_options.class_weight_count = 3;
  job.c_options.label_smoothing = 0.1f;
  job.loss = CrossEntropy{weights, 0.1f};
  job.expect_same();

  job.rows.targets = filled(50, 3, 0.25f);
  job.c_options.label_smoothing = 0;
  job.c_loss = "bce";
  job.loss = BCEWithLogits{weights};
  job.expect_same();

  job.rows.weights = Matrix(largest_feature(50, 4, 3).targets);
  job.c_options = blank<lamina_trainer_options>();
  job.c_options.huber_delta = 0.1f;
  job.c_loss = "huber";
  job.loss = Huber{0.1f};
  job.expect_same();
}

TEST(CTraining, Schedules) {
  const Dataset other = largest_feature(20, 4, 2, 5);
  const lamina_data validation = c_view(other);
  Twins job;
  job.c_fit.validation = &validation;
  job.fit.validation = other;
  job.c_fit.patience = job.fit.patience = 3;
  job.c_fit.warmup_steps = job.fit.warmup_steps = 3;
  job.c_fit.keep_order = true;
  job.fit.shuffle = false;
  for (const auto& [text, schedule] :
       {std::pair<const char*, Schedule>{"step:2:0.5", StepDecay{2, 0.5}},
        {"step", StepDecay{1, 0.1}},
        {"cosine:0.5", Cosine{0.5}},
        {"plateau:1:0.5:0.1", Plateau{1, 0.5, 0.1}}}) {
    job.c_fit.schedule = text;
    job.fit.schedule = schedule;
    job.expect_same();
  }
}

class CTrainer : public OnDevice {};
LAMINA_TEST_ON(CTrainer, all_devices());

TEST_P(CTrainer, TakesItsOptions) {
  const std::string name = to_string(device());
  const Index frozen = 3;
  Twins job;
  job.options = {device(), Precision::fp32, Path::layered, 9, 0.05, {frozen}};
  job.c_options.device = name.c_str();
  job.c_options.threads = device().threads;
  job.c_options.precision = "fp32";
  job.c_options.path = "layered";
  job.c_options.seed = 9;
  job.c_options.clip_norm = 0.05;
  job.c_options.frozen = &frozen;
  job.c_options.frozen_count = 1;
  job.expect_same();

  const auto trainer = c_trainer(c_model(4, "3"), "mse", lamina_sgd(1), nullptr);
  const char* where = nullptr;
  ok(lamina_trainer_device(trainer.get(), &where));
  EXPECT_STREQ(where, "auto");
  const auto placed = c_trainer(c_model(4, job.layers), "mse", lamina_sgd(1), &job.c_options);
  ok(lamina_trainer_device(placed.get(), &where));
  EXPECT_EQ(where, name);
}

TEST(CTraining, StepsByHand) {
  const auto model = c_model(1, "1");
  const float zero = 0;
  ok(lamina_model_set_tensor(model.get(), "0.weight", &zero, 1));
  ok(lamina_model_set_tensor(model.get(), "0.bias", &zero, 1));
  const auto copy = make<lamina_model>(lamina_model_copy, model.get());
  const Dataset row = {{{2}}, {{1}}};
  const lamina_data batch = c_view(row);
  const auto trainer = c_trainer(model, "mse");
  ok(lamina_trainer_set_learning_rate(trainer.get(), 0.125));
  ok(lamina_trainer_step(trainer.get(), &batch));

  lamina_metrics metrics;
  ok(lamina_trainer_take_metrics(trainer.get(), &metrics));
  EXPECT_EQ(metrics.loss, 1);
  const auto gradients = make<lamina_tensors>(lamina_trainer_gradients, trainer.get());
  EXPECT_EQ(values_of(*gradients), (Floats{-4, -2}));
  EXPECT_STREQ(gradients->items[0].name, "0.weight");
  EXPECT_THAT(std::span(gradients->items[0].shape, gradients->items[0].rank),
              ::testing::BeginEndDistanceIs(2));
  EXPECT_EQ(values_of(model), (Floats{0.5, 0.25}));
  EXPECT_EQ(values_of(copy), (Floats{0, 0}));
  ok(lamina_trainer_evaluate(trainer.get(), &batch, &metrics));
  EXPECT_EQ(metrics.mse, 0.0625);
}

TEST(CTraining, FollowsALossOfTheCallersOwn) {
  const auto model = c_model(1, "1");
  const auto trainer = c_trainer(model, "own", lamina_sgd(0.25));
  const Matrix three = {{3}};
  const Matrix two = {{2}};
  const lamina_matrix weight = c_view(three);
  const lamina_matrix x = c_view(two);
  ok(lamina_trainer_write_tensor(trainer.get(), "0.weight", &weight));
  ok(lamina_trainer_write_tensor(trainer.get(), "0.bias", &weight));

  Matrix written(1, 1);
  const lamina_span result = c_span(written);
  ok(lamina_trainer_forward(trainer.get(), &x, &result));
  EXPECT_EQ(written(0, 0), 9);
  ok(lamina_trainer_backward(trainer.get(), &x, &result));
  EXPECT_EQ(written(0, 0), 6);
  ok(lamina_trainer_update(trainer.get()));
  ok(lamina_trainer_read_tensor(trainer.get(), "0.weight", &result));
  EXPECT_EQ(written(0, 0), 2);
  ok(lamina_trainer_predict(trainer.get(), &x, &result));
  EXPECT_EQ(written(0, 0), 6.5);

  const lamina_data batch = {x, x, {}};
  EXPECT_THAT(lamina_trainer_step(trainer.get(), &batch), IsBadArgument("loss"));
}

TEST(CTraining, ABatchInPartsGivesTheSameStep) {
  const Dataset rows = largest_feature(8, 4, 3);
  const auto whole = c_model(4, "5,tanh,3");
  const auto parted = c_model(4, "5,tanh,3");
  const lamina_data batch = c_view(rows);
  ok(lamina_trainer_step(c_trainer(whole, "cross_entropy").get(), &batch));

  const auto trainer = c_trainer(parted, "cross_entropy");
  ok(lamina_trainer_accumulate(trainer.get(), &batch, 1, nullptr));
  ok(lamina_trainer_discard_gradients(trainer.get()));
  for (const DataView& part : {rows.view().slice(0, 2), rows.view().slice(2, 6)}) {
    const lamina_data data = {c_view(part.features), c_view(part.targets), {}};
    ok(lamina_trainer_accumulate(trainer.get(), &data, static_cast<double>(part.rows()) / 8,
                                 nullptr));
  }
  ok(lamina_trainer_update(trainer.get()));
  EXPECT_THAT(values_of(parted), Near(values_of(whole), 1e-6f));
}

TEST(CTraining, ACallbackStopsAFitAndACheckpointResumesIt) {
  const TemporaryFolder folder;
  const std::string checkpoint = folder / "checkpoint";
  const Dataset rows = largest_feature(50, 4, 3);
  const lamina_data data = c_view(rows);
  const auto run = [&](const lamina_fit_options& fit) {
    const auto model = c_model(4, "8,relu,3");
    const auto trainer = c_trainer(model, "cross_entropy", lamina_adam(0.01));
    auto history = make<lamina_history>(lamina_trainer_fit, trainer.get(), &data, &fit);
    return std::pair(values_of(model), std::move(history));
  };
  auto fit = blank<lamina_fit_options>();
  fit.epochs = 10;
  const Floats unbroken = run(fit).first;

  std::vector<Index> heard;
  fit.checkpoint = checkpoint.c_str();
  fit.context = &heard;
  fit.on_epoch = [](const lamina_epoch* epoch, void* context) {
    static_cast<std::vector<Index>*>(context)->push_back(epoch->number);
  };
  fit.should_stop = [](void* context) {
    return static_cast<std::vector<Index>*>(context)->size() >= 4;
  };
  const auto history = run(fit).second;
  EXPECT_TRUE(history->stopped);
  EXPECT_LT(history->count, 10);

  fit.should_stop = nullptr;
  fit.resume = true;
  const auto [weights, resumed] = run(fit);
  EXPECT_EQ(weights, unbroken);
  EXPECT_EQ(resumed->resumed_epochs, history->count);
  EXPECT_THAT(heard, ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

}  // namespace
}  // namespace lamina::testing
