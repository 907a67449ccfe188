#include <gmock/gmock.h>

#include "io/safetensors.h"
#include "support/expect_error.h"
#include "support/samples.h"
#include "support/tables.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

class ModelFile : public ::testing::Test {
 protected:
  /// Saves a small model, with its file changed by `edit`.
  void save_edited(const std::function<void(io::TensorFile&)>& edit) const {
    model.save(path);
    io::TensorFile file = io::read_safetensors(path);
    edit(file);
    io::write_safetensors(path, file);
  }

  void expect_refused(const std::string& cause) const {
    EXPECT_THAT([&] { return Model::load(path); },
                FailsWith(ErrorKind::file, path.string(), cause));
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "model.safetensors";
  Model model = sequential(3, {Linear{5}, ReLU{}, Linear{2}});
};

TEST_F(ModelFile, KeepsEverything) {
  model =
      sequential(3, parse_layers("7,batchnorm:0.01:0.2,elu:0.5,7:nobias,residual:2,dropout:0.3,2"));
  model.set_scaling({{1, 2, 3}, {0.1f, 1e-12f, 7}}, {{-5, 5}, {2, 3}});
  const Dataset data = {noise(9, 3), noise(9, 2)};
  Trainer(model, Huber{0.3f}, SGD{0}, {Device::cpu()}).fit(data);
  model.save(path);

  const Model loaded = Model::load(path);
  EXPECT_EQ(to_string(loaded.layers()), to_string(model.layers()));
  EXPECT_EQ(values_of(loaded), values_of(model));
  EXPECT_EQ(loaded.feature_scaling(), model.feature_scaling());
  EXPECT_EQ(loaded.target_scaling(), model.target_scaling());
  EXPECT_EQ(std::get<Huber>(*loaded.loss()).delta, 0.3f);
}

// This file must open in every later release. Never write it again. The outputs are PyTorch's.
TEST_F(ModelFile, OfVersion1Opens) {
  const Model old = Model::load("tests/model/version_1.safetensors");
  EXPECT_EQ(
      to_string(old.layers()),
      "4,batchnorm:1e-05:0.1,leaky_relu:0.2,dropout:0.1,4:nobias,residual:3,layernorm:1e-05,3");
  EXPECT_EQ(std::get<CrossEntropy>(*old.loss()).class_weights, (Floats{1, 2, 3}));
  EXPECT_THAT(values_of(Predictor(old, {Device::cpu()}).outputs(Matrix{{10, -0.5f}})),
              Near({0.852220f, 2.518674f, -1.280184f}, 1e-5f));
}

// The same holds for this file, whose outputs are PyTorch's too.
TEST_F(ModelFile, OfVersion2Opens) {
  const Model old = Model::load("tests/model/version_2.safetensors");
  ASSERT_NE(old.schema(), nullptr);
  const Matrix features = old.schema()->encode_features(
      table_of("when,town,flag,size\n01/02/2024,Rye,yes,3 kg\n,Hull,no,\n"));
  EXPECT_EQ(old.schema()->targets.at(0).mean, 1000014.75);
  EXPECT_THAT(values_of(Predictor(old, {Device::cpu()}).outputs(features)),
              Near({-0.916319f, 2.665504f}, 1e-5f));
}

TEST_F(ModelFile, KeepsItsSchemaExactly) {
  const Labelled data = labelled("a,b,c,y\n0.1 m,31/1/2024,Köln,-1\n1e-3 m,1/2/2024,Rye,007\n");
  const Schema schema = infer_schema(data).fitted(data);
  model.set_schema(schema);
  Model(model).save(path);
  EXPECT_TRUE(*Model::load(path).schema() == schema);

  for (const char* member : {"\"table_columns\":", "\"position\":", "\"deviation\":0."}) {
    save_edited([&](io::TensorFile& file) {
      std::string& text = file.metadata["lamina.model"];
      text.insert(text.find(':', text.rfind(member)) + 1, "-");
    });
    expect_refused("schema");
  }
}

TEST_F(ModelFile, UsesPyTorchsNamesAndShapes) {
  model.save(path);
  std::map<std::string, std::vector<Index>> shapes;
  for (const Tensor& tensor : io::read_safetensors(path).tensors)
    shapes[tensor.name] = tensor.shape;
  EXPECT_EQ(shapes,
            (decltype(shapes){
                {"0.weight", {5, 3}}, {"0.bias", {5}}, {"2.weight", {2, 5}}, {"2.bias", {2}}}));
}

TEST_F(ModelFile, WithWeightsThatAreNotFiniteIsNeverWritten) {
  model.save(path);
  const std::string good = read_file(path);
  model.set_tensor("2.bias", Floats{0, NAN});
  EXPECT_THAT([&] { model.save(path); }, FailsWith(ErrorKind::diverged, "2.bias"));
  EXPECT_EQ(read_file(path), good);
}

TEST_F(ModelFile, ThatDoesNotMatchItsLayersIsRefused) {
  const auto named = [](io::TensorFile& file, std::string_view name) {
    return std::ranges::find(file.tensors, name, &Tensor::name);
  };
  save_edited([&](io::TensorFile& file) { named(file, "0.weight")->shape = {3, 5}; });
  expect_refused("0.weight has shape [3, 5], but must be [5, 3]");
  save_edited([&](io::TensorFile& file) { file.tensors.erase(named(file, "2.bias")); });
  expect_refused("no tensor 2.bias");
  save_edited([](io::TensorFile& file) { file.tensors.push_back({"4.bias", {1}, {0}}); });
  expect_refused("no layer takes its tensor 4.bias");

  const Floats before = values_of(model);
  EXPECT_THAT([&] { model.load_tensors(path); }, FailsWith(ErrorKind::file, "4.bias"));
  EXPECT_EQ(values_of(model), before);
}

TEST_F(ModelFile, WithABadDescriptionIsRefused) {
  save_edited([](io::TensorFile& file) { file.metadata["lamina.version"] = "3"; });
  expect_refused("format version 3");
  save_edited(
      [](io::TensorFile& file) { file.metadata["lamina.model"] = R"({"inputs": "three"})"; });
  expect_refused("damaged");
  save_edited([](io::TensorFile& file) { file.metadata.clear(); });
  expect_refused("no lamina model");

  Model other = sequential(3, {Linear{5}, Tanh{}, Linear{2}}, {.seed = 9});
  other.load_tensors(path);
  EXPECT_EQ(values_of(other), values_of(model));
}

}  // namespace
}  // namespace lamina::testing
