// Whatever goes wrong gives a status and a message.

#include <pthread.h>

#include <thread>
#include <tuple>

#include "c_api/handles.h"
#include "support/array_files.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

/// Makes a call that succeeds, and then the same with each pointer null in turn.
template <class... Parameters>
void expect_nulls_refused(const char* name, lamina_status (*call)(Parameters...),
                          std::type_identity_t<std::tuple<Parameters...>> good,
                          std::initializer_list<std::size_t> optional = {}) {
  SCOPED_TRACE(name);
  const auto with_null = [&]<std::size_t I>() {
    if constexpr (std::is_pointer_v<std::tuple_element_t<I, decltype(good)>>) {
      if (std::ranges::contains(optional, I)) return;
      auto arguments = good;
      std::get<I>(arguments) = nullptr;
      EXPECT_THAT(std::apply(call, arguments), IsBadArgument("null")) << "argument " << I;
    }
  };
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (with_null.template operator()<I>(), ...);
  }(std::index_sequence_for<Parameters...>());
  EXPECT_EQ(std::apply(call, good), LAMINA_OK) << lamina_last_error();
}

#define REFUSES_NULLS(call, ...) expect_nulls_refused(#call, call, __VA_ARGS__)

TEST(CBoundary, EveryPointerThatIsNeededIsChecked) {
  const TemporaryFolder folder;
  const Dataset rows = {noise(4, 2), noise(4, 1)};
  const std::string array = write_file(folder / "x.npy", npy_bytes(rows.features));
  const std::string file = folder / "model";
  const lamina_data data = c_view(rows);
  const lamina_optimizer sgd = lamina_sgd(0.1);
  Owned<lamina_model> model;
  Owned<lamina_model> other;
  Owned<lamina_trainer> trainer;
  Owned<lamina_predictor> predictor;
  Owned<lamina_array> values;
  Owned<lamina_tensors> tensors;
  lamina_metrics metrics;
  const char* words = nullptr;
  Floats result(4);
  int count = 0;
  using std::out_ptr;

  REFUSES_NULLS(lamina_count_gpus, {&count});
  REFUSES_NULLS(lamina_read_features, {array.c_str(), out_ptr(values)});
  REFUSES_NULLS(lamina_read_targets, {array.c_str(), out_ptr(values)});
  REFUSES_NULLS(lamina_model_create, {2, "1", nullptr, out_ptr(model)}, {2});
  REFUSES_NULLS(lamina_model_copy, {model.get(), out_ptr(other)});
  REFUSES_NULLS(lamina_model_export_onnx, {model.get(), file.c_str()});
  REFUSES_NULLS(lamina_model_save, {model.get(), file.c_str()});
  REFUSES_NULLS(lamina_model_load, {file.c_str(), out_ptr(other)});
  REFUSES_NULLS(lamina_model_load_tensors, {model.get(), file.c_str()});
  REFUSES_NULLS(lamina_model_shape, {model.get(), nullptr, nullptr}, {1, 2});
  REFUSES_NULLS(lamina_model_standardize, {model.get(), &data, true});
  REFUSES_NULLS(lamina_model_tensors, {model.get(), out_ptr(tensors)});
  REFUSES_NULLS(lamina_model_set_tensor, {model.get(), "0.bias", result.data(), 1});
  REFUSES_NULLS(lamina_trainer_create, {model.get(), "mse", &sgd, nullptr, out_ptr(trainer)}, {3});
  REFUSES_NULLS(lamina_trainer_fit, {trainer.get(), &data, nullptr, nullptr}, {2, 3});
  REFUSES_NULLS(lamina_trainer_step, {trainer.get(), &data});
  REFUSES_NULLS(lamina_trainer_take_metrics, {trainer.get(), &metrics});
  REFUSES_NULLS(lamina_trainer_gradients, {trainer.get(), out_ptr(tensors)});
  REFUSES_NULLS(lamina_trainer_set_learning_rate, {trainer.get(), 0.5});
  REFUSES_NULLS(lamina_trainer_evaluate, {trainer.get(), &data, &metrics});
  REFUSES_NULLS(lamina_trainer_device, {trainer.get(), &words});
  Matrix room(4, 1);
  const lamina_span outputs = c_span(room);
  const lamina_span bias = {result.data(), 1, 1, 0, false};
  const lamina_matrix new_bias = {result.data(), 1, 1, 0, false};
  REFUSES_NULLS(lamina_trainer_forward, {trainer.get(), &data.features, &outputs});
  REFUSES_NULLS(lamina_trainer_backward, {trainer.get(), &data.targets, nullptr}, {2});
  REFUSES_NULLS(lamina_trainer_discard_gradients, {trainer.get()});
  REFUSES_NULLS(lamina_trainer_accumulate, {trainer.get(), &data, 1.0, nullptr}, {3});
  REFUSES_NULLS(lamina_trainer_update, {trainer.get()});
  REFUSES_NULLS(lamina_trainer_predict, {trainer.get(), &data.features, &outputs});
  REFUSES_NULLS(lamina_trainer_read_tensor, {trainer.get(), "0.bias", &bias});
  REFUSES_NULLS(lamina_trainer_write_tensor, {trainer.get(), "0.bias", &new_bias});
  REFUSES_NULLS(lamina_predictor_create, {model.get(), nullptr, out_ptr(predictor)}, {1});
  REFUSES_NULLS(lamina_predict, {predictor.get(), LAMINA_OUTPUTS, &data.features, &outputs});

  const std::string table = write_file(folder / "t.csv", "a,b,y\n1,5,no\n3,2,yes\n2,9,no\n");
  const Labelled labelled = {read_table(table), {"y"}};
  Model of_table = sequential(2, {Linear{2}});
  of_table.set_schema(infer_schema(labelled).fitted(labelled));
  of_table.save(file);
  model = make<lamina_model>(lamina_model_load, file.c_str());
  predictor = c_predictor(model);
  REFUSES_NULLS(lamina_model_class_name, {model.get(), 1, &words});
  REFUSES_NULLS(lamina_predict_table,
                {predictor.get(), LAMINA_OUTPUTS, table.c_str(), out_ptr(values)});
}

TEST(CBoundary, NullMayBeFreed) {
  const std::string before = lamina_last_error();
  lamina_model_free(nullptr);
  lamina_trainer_free(nullptr);
  lamina_predictor_free(nullptr);
  lamina_array_free(nullptr);
  lamina_tensors_free(nullptr);
  lamina_history_free(nullptr);
  EXPECT_EQ(lamina_last_error(), before);
}

TEST(CBoundary, EachKindOfErrorHasItsStatusAndLeavesNoHandle) {
  const auto model = c_model(1, "1");
  lamina_model* none = model.get();
  EXPECT_THAT(lamina_model_create(1, "8,rellu", nullptr, &none), IsBadArgument("rellu"));
  EXPECT_EQ(none, nullptr);
  EXPECT_THAT(lamina_model_load("no/such/file", &none), FailsWith(LAMINA_ERROR_FILE, "no/such"));
  EXPECT_THAT(lamina_model_create(1 << 20, "1048576", nullptr, &none),
              FailsWith(LAMINA_ERROR_MEMORY, "memory"));

  auto far = blank<lamina_predictor_options>();
  far.device = "cuda:99";
  lamina_predictor* predictor = nullptr;
  EXPECT_THAT(lamina_predictor_create(model.get(), &far, &predictor),
              FailsWith(LAMINA_ERROR_DEVICE, ""));

  const Floats before = values_of(model);
  const Dataset rows = {noise(8, 1), noise(8, 1, 2)};
  const lamina_data data = c_view(rows);
  auto fit = blank<lamina_fit_options>();
  fit.epochs = 50;
  EXPECT_THAT(
      lamina_trainer_fit(c_trainer(model, "mse", lamina_sgd(1e9)).get(), &data, &fit, nullptr),
      FailsWith(LAMINA_ERROR_DIVERGED, "epoch"));
  EXPECT_EQ(values_of(model), before);
}

lamina_status fit_calling(void (*on_epoch)(const lamina_epoch*, void*)) {
  const Dataset rows = {noise(8, 1), noise(8, 1, 2)};
  const lamina_data data = c_view(rows);
  auto fit = blank<lamina_fit_options>();
  fit.on_epoch = on_epoch;
  return lamina_trainer_fit(c_trainer(c_model(1, "1"), "mse").get(), &data, &fit, nullptr);
}

TEST(CBoundary, NoExceptionOfACallbackGetsThrough) {
  EXPECT_THAT(fit_calling([](const lamina_epoch*, void*) { throw std::logic_error("mine"); }),
              FailsWith(LAMINA_ERROR_OTHER, "mine"));
  EXPECT_THAT(fit_calling([](const lamina_epoch*, void*) { throw std::bad_alloc(); }),
              FailsWith(LAMINA_ERROR_MEMORY, "memory"));
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass)
  EXPECT_THAT(fit_calling([](const lamina_epoch*, void*) { throw 1; }),
              FailsWith(LAMINA_ERROR_OTHER, "callback"));
  EXPECT_EQ(std::uncaught_exceptions(), 0);
}

TEST(CBoundary, AThreadMayEndInACallback) {
  bool returned = false;
  std::jthread([&] {
    fit_calling([](const lamina_epoch*, void*) { pthread_exit(nullptr); });
    returned = true;
  }).join();
  EXPECT_FALSE(returned);
}

TEST(CBoundary, EachThreadHasItsOwnLastError) {
  EXPECT_THAT(lamina_model_save(nullptr, "x"), IsBadArgument("the model is null"));
  std::jthread([] {
    EXPECT_STREQ(lamina_last_error(), "");
    EXPECT_THAT(lamina_trainer_step(nullptr, nullptr), IsBadArgument("null"));
  }).join();
  c_model(1, "1");
  EXPECT_STREQ(lamina_last_error(), "the model is null");
}

TEST(CBoundary, ALongMessageIsCutBetweenCharacters) {
  const auto model = c_model(1, "1");
  for (std::string name : {"", "a", "aa"}) {
    while (name.size() < 5000) name += "€";
    EXPECT_THAT(lamina_model_set_tensor(model.get(), name.c_str(), nullptr, 0),
                IsBadArgument("no tensor"));
    EXPECT_THAT(lamina_last_error(), ::testing::EndsWith("€"));
  }
}

TEST(CBoundary, OptionsFromANewerHeaderServeUnlessTheyUseWhatIsNew) {
  struct {
    lamina_model_options known;
    std::int64_t added;
  } newer = {{sizeof newer, "xavier", 7}, 0};
  EXPECT_EQ(values_of(make<lamina_model>(lamina_model_create, 3, "2", &newer.known)),
            values_of(sequential(3, {Linear{2}}, {Initializer::Scheme::xavier, 0.01f, 7})));

  lamina_model* model = nullptr;
  newer.added = 1;
  EXPECT_THAT(lamina_model_create(3, "2", &newer.known, &model), IsBadArgument("newer"));
  for (const std::size_t size : {0UZ, sizeof(void*), -1UZ}) {
    newer.known.size = size;
    EXPECT_THAT(lamina_model_create(3, "2", &newer.known, &model), IsBadArgument("sizeof"));
  }
}

TEST(CBoundary, ShapesAndCountsThatMakeNoSenseAreRefused) {
  const auto model = c_model(2, "1");
  const auto predictor = c_predictor(model);
  Floats values(8);
  const auto predict = [&](const lamina_matrix& features, Index rows, int answer = 0) {
    const lamina_span result = {values.data(), rows, 1, 0, false};
    return lamina_predict(predictor.get(), static_cast<lamina_answer>(answer), &features, &result);
  };
  const float* data = values.data();
  EXPECT_THAT(predict({data, -1, 2, 0, false}, 1), IsBadArgument("-1 x 2"));
  EXPECT_THAT(predict({data, 2, 2, 1, false}, 2), IsBadArgument("stride of 1"));
  EXPECT_THAT(predict({nullptr, 2, 2, 0, false}, 2), IsBadArgument("nothing"));
  EXPECT_THAT(predict({data, 0, 0, 0, false}, 0), IsBadArgument("no rows or columns"));
  EXPECT_THAT(predict({data, 2, 3, 0, false}, 2), IsBadArgument("3 columns"));
  EXPECT_THAT(predict({data, 2, 2, 0, false}, 1), IsBadArgument("1 x 1"));
  EXPECT_THAT(predict({data, 2, 2, 0, false}, -2), IsBadArgument("-2"));
  EXPECT_THAT(predict({data, 2, 2, 0, false}, 2, 3), IsBadArgument("3 is no lamina_answer"));
  EXPECT_EQ(predict({nullptr, 0, 2, 0, false}, 0), LAMINA_OK);
}

TEST(CBoundary, ASettingThatWouldBeIgnoredIsRefused) {
  const auto model = c_model(2, "1");
  const auto create = [&](const char* loss, const lamina_optimizer& optimizer, auto change) {
    auto options = blank<lamina_trainer_options>();
    change(options);
    Owned<lamina_trainer> trainer;
    return lamina_trainer_create(model.get(), loss, &optimizer, &options, std::out_ptr(trainer));
  };
  lamina_optimizer adam = lamina_adam(0.1);
  EXPECT_THAT(create("mse", adam, [](auto& o) { o.label_smoothing = 0.1f; }),
              IsBadArgument("mse has no label_smoothing"));
  EXPECT_THAT(create("l1", adam, [](auto& o) { o.huber_delta = 2; }), IsBadArgument("huber_delta"));
  EXPECT_THAT(create("mse", adam, [](auto& o) { o.class_weight_count = 1; }),
              IsBadArgument("class_weights"));
  EXPECT_THAT(create("mse", adam, [](auto& o) { o.stream = &o; }), IsBadArgument("stream"));
  EXPECT_THAT(create("mse", adam, [](auto& o) { o.threads = Index{1} << 32; }),
              IsBadArgument("threads"));
  adam.momentum = 0.9;
  EXPECT_THAT(create("mse", adam, [](auto&) {}), IsBadArgument("momentum"));

  const Dataset rows = {noise(4, 2), noise(4, 1)};
  const lamina_data data = c_view(rows);
  const auto trainer = c_trainer(model, "mse");
  auto fit = blank<lamina_fit_options>();
  fit.schedule = "constant:0.5";
  EXPECT_THAT(lamina_trainer_fit(trainer.get(), &data, &fit, nullptr),
              IsBadArgument("no setting '0.5'"));
  fit = blank<lamina_fit_options>();
  fit.resume = true;
  EXPECT_THAT(lamina_trainer_fit(trainer.get(), &data, &fit, nullptr), IsBadArgument("checkpoint"));
}

TEST(CBoundary, GivesTheVersion) { EXPECT_EQ(lamina_version(), version()); }

}  // namespace
}  // namespace lamina::testing
