// Which path is taken, and what the resident one must keep of a fit's behaviour.

#include <gmock/gmock.h>

#include "support/devices.h"
#include "support/expect_error.h"
#include "support/samples.h"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;

class Paths : public OnDevice {
 protected:
  [[nodiscard]] Placement placed(const std::string& layers, Path path = Path::automatic) const {
    Model model = sequential(4, parse_layers(layers));
    Trainer trainer(model, CrossEntropy{}, SGD{}, {.device = device(), .path = path});
    trainer.fit(data);
    return *trainer.placement();
  }

  static Trainer resident(Model& model) {
    return {model, CrossEntropy{}, Adam{0.03}, {.device = device(), .path = Path::resident}};
  }

  Dataset data = largest_feature(45, 4, 3);
  Model small = sequential(4, parse_layers("6,tanh,dropout:0.1,3"));
};

TEST_P(Paths, ATinyFitIsResidentAndAnotherSaysWhyNot) {
  EXPECT_EQ(placed("8,relu,3").path, Path::resident);
  EXPECT_EQ(placed("8,relu,3").path_reason, "");
  EXPECT_EQ(placed("8,relu,3", Path::layered).path, Path::layered);
  for (const auto& each : {std::pair("8,layernorm,3", "layer 1 is a norm"),
                           std::pair("8,8,residual:1,3", "layer 2 is a residual"),
                           std::pair("8,relu,tanh,3", "layer 2 breaks the order")}) {
    const std::string layers = each.first;
    const std::string reason = each.second;
    const Placement placement = placed(layers);
    EXPECT_EQ(placement.path, Path::layered);
    EXPECT_THAT(placement.path_reason, HasSubstr("not fused or resident: " + reason));
    for (const Path path : {Path::fused, Path::resident}) {
      EXPECT_THAT([&] { return placed(layers, path); },
                  FailsWith(ErrorKind::invalid_argument, std::string(name(path)), reason));
    }
  }
  EXPECT_THAT([&] { return placed("2000,relu,2000,3", Path::resident); },
              FailsWith(ErrorKind::invalid_argument, "the resident path cannot"));
}

TEST_P(Paths, AResidentFitGivesTheSameBitsHoweverItIsCut) {
  const Dataset validation = largest_feature(20, 4, 3, 2);
  const auto train = [&](const std::function<void(const Epoch&)>& on_epoch) {
    Model model = small;
    const History history = resident(model).fit(
        data, {.epochs = 40,
               .batch_size = 16,
               .validation = validation,
               .patience = 3,
               .schedule = Plateau{.patience = 0, .factor = 0.7, .threshold = 0.05},
               .on_epoch = on_epoch});
    EXPECT_LT(history.epochs.back().rate, 0.03);
    return std::tuple(values_of(model), history.kept_epoch, history.epochs.back().rate,
                      history.epochs.back().validation->loss);
  };
  EXPECT_EQ(train(nullptr), train([](const Epoch&) {}));
}

TEST_P(Paths, StepsCarryOnFromAResidentFitAndBack) {
  const auto train = [&](Path path) {
    Model model = small;
    Trainer trainer(model, CrossEntropy{}, Adam{0.03}, {.device = device(), .path = path});
    trainer.fit(data, {2, 16});
    trainer.step(data);
    trainer.fit(data, {2, 16});
    return values_of(model);
  };
  EXPECT_THAT(train(Path::resident), Near(train(Path::layered), 1e-5f));
}

TEST_P(Paths, AResidentFitSeesANewScalingBetweenEpochs) {
  const auto train = [&](Path path) {
    Model model = small;
    const auto rescale = [&](const Epoch&) { model.set_scaling({{1, 0, 0, 0}, {1, 2, 3, 4}}); };
    Trainer(model, CrossEntropy{}, SGD{0.3}, {.device = device(), .path = path})
        .fit(data, {.epochs = 3, .on_epoch = rescale});
    return values_of(model);
  };
  EXPECT_THAT(train(Path::resident), Near(train(Path::layered), 1e-5f));
}

TEST_P(Paths, ProgressHearsOfEveryResidentEpochInOrder) {
  std::vector<std::array<Index, 3>> heard;
  resident(small).fit(data, {.epochs = 2, .batch_size = 16, .on_progress = [&](const Progress& at) {
                               heard.push_back({at.epoch, at.batch, std::ssize(at.finished)});
                             }});
  EXPECT_EQ(heard, (std::vector<std::array<Index, 3>>{{1, 0, 0}, {1, 3, 0}, {2, 0, 1}, {2, 3, 1}}));
}

LAMINA_TEST_ON(Paths, fast_devices());

TEST(CpuPaths, AnEpochLongerThanAStretchIsReportedAndCanBeCalledOff) {
  const Dataset data = {noise(3'000'000, 1), noise(3'000'000, 1, 2)};
  Model model = sequential(1, parse_layers("30,tanh,30,tanh,1"));
  const auto interrupt = [](const Progress& at) {
    if (at.batch > 0) throw std::logic_error(at.batch < at.batches ? "within" : "after");
  };
  Trainer trainer(model, MSE{}, SGD{}, {.device = Device::cpu(), .path = Path::resident});
  EXPECT_THAT([&] { trainer.fit(data, {.batch_size = 1, .on_progress = interrupt}); },
              ::testing::ThrowsMessage<std::logic_error>("within"));
}

TEST(CpuPaths, GradientsOfAHugeBatchLoseNothing) {
  constexpr Index rows = 3'000'000;
  const Dataset data = {filled(rows, 1, 0.1f), filled(rows, 1, 100)};
  for (const Path path : {Path::fused, Path::resident}) {
    Model model = one_weight(0);
    Trainer trainer(model, L1{}, SGD{1}, {.device = test_cpu(), .path = path});
    trainer.fit(data, {.batch_size = FitOptions::all_rows});
    EXPECT_THAT(values_of(model), Near({0.1f}, 5e-7f));
  }
}

TEST(CpuPaths, TheReferenceIsOnlyLayered) {
  Model model = one_weight(0);
  EXPECT_THAT([&] { return Trainer(model, L1{}, SGD{}, {Device::reference(), {}, Path::fused}); },
              FailsWith(ErrorKind::invalid_argument, "the reference has no fused path"));
}

}  // namespace
}  // namespace lamina::testing
