#include "c_api/handles.h"
#include "support/command.h"

namespace lamina::testing {
namespace {

Floats answers(const Owned<lamina_predictor>& predictor, lamina_answer answer, MatrixView rows,
               Index width) {
  const lamina_matrix features = c_view(rows);
  Floats result(rows.rows * width);
  const lamina_span place = {result.data(), rows.rows, width, 0, false};
  ok(lamina_predict(predictor.get(), answer, &features, &place));
  return result;
}

Owned<lamina_model> load(const std::filesystem::path& path) {
  return make<lamina_model>(lamina_model_load, path.c_str());
}

TEST(CPredicting, AModelSavedFromCAnswersAlikeInBothLanguages) {
  const TemporaryFolder folder;
  const Dataset rows = largest_feature(40, 4, 3);
  const lamina_data data = c_view(rows);
  const auto model = c_model(4, "8,relu,3");
  ok(lamina_model_standardize(model.get(), &data, false));
  ok(lamina_trainer_fit(c_trainer(model, "cross_entropy").get(), &data, nullptr, nullptr));
  ok(lamina_model_save(model.get(), (folder / "m").c_str()));

  const Model twin = Model::load(folder / "m");
  EXPECT_EQ(twin.feature_scaling(), standard_scaling(rows.features));
  EXPECT_TRUE(twin.target_scaling().empty());
  const Predictor want(twin);
  const auto got = c_predictor(load(folder / "m"));
  const Matrix& x = rows.features;
  EXPECT_EQ(answers(got, LAMINA_OUTPUTS, x, 3), values_of(want.outputs(x)));
  EXPECT_EQ(answers(got, LAMINA_PROBABILITIES, x, 3), values_of(want.probabilities(x)));
  EXPECT_EQ(answers(got, LAMINA_CLASSES, x, 1), values_of(want.classes(x)));
  EXPECT_THROW(answers(got, LAMINA_CLASSES, x, 3), std::runtime_error);

  auto options = blank<lamina_predictor_options>();
  options.loss = "bce";
  EXPECT_EQ(answers(make<lamina_predictor>(lamina_predictor_create, model.get(), &options),
                    LAMINA_CLASSES, x, 3),
            values_of(Predictor(twin, {.loss = BCEWithLogits{}}).classes(x)));

  Index inputs = 0;
  Index outputs = 0;
  ok(lamina_model_shape(model.get(), &inputs, &outputs));
  EXPECT_EQ(std::pair(inputs, outputs), (std::pair<Index, Index>(4, 3)));
  lamina_array* none = nullptr;
  EXPECT_THAT(lamina_predict_table(got.get(), LAMINA_OUTPUTS, "x.csv", &none),
              IsBadArgument("array"));
}

TEST(CPredicting, ReadsArrays) {
  const Workspace folder;
  const Matrix values = noise(5, 3);
  folder.put("x.npy", values);
  const auto array = make<lamina_array>(lamina_read_features, (folder / "x.npy").c_str());
  EXPECT_EQ(array->matrix.cols, 3);
  EXPECT_EQ(values_of(array), values_of(values));
  EXPECT_STREQ(array->remarks, "");
}

TEST(CPredicting, AModelOfATableTakesAndGivesItsUnits) {
  const Workspace folder;
  std::string table = "size,age,price\n";
  for (int row = 0; row < 200; ++row) {
    const int size = 500 + row * 37 % 101;
    const int age = row * 11 % 53;
    table += std::format("{},{},{}\n", size, age, 9000 + 2 * size - 3 * age);
  }
  write_file(folder / "houses.csv", table);
  ASSERT_EQ(folder
                .run("train houses.csv --target price --layers out --optimizer sgd --lr 0.1 "
                     "--batch-size 16 --epochs 50 --out m")
                .status,
            0);
  const auto model = load(folder / "m");
  const auto predictor = c_predictor(model);
  const Floats want = {9000 + 2 * 520 - 3 * 10, 9000 + 2 * 590 - 3 * 40};
  EXPECT_THAT(answers(predictor, LAMINA_OUTPUTS, Matrix{{520, 10}, {590, 40}}, 1),
              Near(want, 0.1f));

  const auto path = write_file(folder / "new.csv", "age,size\n10,520\n40,590\n");
  EXPECT_THAT(values_of(make<lamina_array>(lamina_predict_table, predictor.get(), LAMINA_OUTPUTS,
                                           path.c_str())),
              Near(want, 0.1f));

  lamina_trainer* trainer = nullptr;
  const lamina_optimizer sgd = lamina_sgd(0.1);
  EXPECT_THAT(lamina_trainer_create(model.get(), "mse", &sgd, nullptr, &trainer),
              IsBadArgument("table"));
}

TEST(CPredicting, AModelOfATableNamesItsClassesAndReportsWhatItHasNotSeen) {
  const Workspace folder;
  std::string table = "colour,fruit\n";
  for (int row = 0; row < 30; ++row) table += "red,cherry\ngreen,lime\nyellow,banana\n";
  write_file(folder / "fruit.csv", table);
  ASSERT_EQ(folder.run("train fruit.csv --target fruit --out m").status, 0);
  const auto model = load(folder / "m");
  const auto predictor = c_predictor(model);

  const auto path = write_file(folder / "new.csv", "colour\ngreen\nred\nblue\n");
  const auto classes =
      make<lamina_array>(lamina_predict_table, predictor.get(), LAMINA_CLASSES, path.c_str());
  ASSERT_EQ(values_of(classes).size(), 3);
  const char* name = nullptr;
  ok(lamina_model_class_name(model.get(), static_cast<Index>(values_of(classes)[0]), &name));
  EXPECT_STREQ(name, "lime");
  EXPECT_THAT(classes->remarks, ::testing::HasSubstr("blue"));
  EXPECT_THAT(lamina_model_class_name(model.get(), 3, &name), IsBadArgument("3 classes"));

  const Matrix number = {{1}};
  const lamina_matrix features = c_view(number);
  Matrix room(1, 1);
  const lamina_span result = c_span(room);
  EXPECT_THAT(lamina_predict(predictor.get(), LAMINA_CLASSES, &features, &result),
              IsBadArgument("colour holds text"));
}

}  // namespace
}  // namespace lamina::testing
