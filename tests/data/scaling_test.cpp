#include <gmock/gmock.h>

#include <cmath>

#include "lamina/model.h"
#include "support/expect_error.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;

Scaling scaling_of(const std::vector<float>& column) {
  return standard_scaling({column.data(), std::ssize(column), 1});
}

TEST(StandardScaling, UsesThePopulationDeviationOfAStridedView) {
  const Matrix values{{1, -10, NAN}, {2, 10, NAN}, {3, 30, NAN}};
  const Scaling scaling = standard_scaling({values.data(), 3, 2, 3});
  EXPECT_THAT(scaling.mean, ElementsAre(2, 10));
  EXPECT_THAT(scaling.deviation, ElementsAre(FloatEq(0.81649658f), FloatEq(16.329932f)));
}

TEST(StandardScaling, IsExactForLargeOffsets) {
  std::vector<float> column(100'000, 16'000'000);
  std::fill_n(column.begin(), 50'000, 16'000'004);
  const Scaling scaling = scaling_of(column);
  EXPECT_THAT(scaling.mean, ElementsAre(16'000'002));
  EXPECT_THAT(scaling.deviation, ElementsAre(2));
  EXPECT_THAT(scaling_of({-3e38f, 3e38f}).deviation, ElementsAre(3e38f));
}

TEST(StandardScaling, AConstantColumnGetsDeviationOne) {
  for (const Index rows : {1, 1000}) {
    const Scaling scaling = scaling_of(std::vector<float>(rows, 0.1f));
    EXPECT_THAT(scaling.mean, ElementsAre(0.1f));
    EXPECT_THAT(scaling.deviation, ElementsAre(1));
  }
}

TEST(StandardScaling, TinyValuesAreNotConstantUntilTheyAreSubnormal) {
  EXPECT_THAT(scaling_of({1e-12f, 2e-12f, 3e-12f, 4e-12f}).deviation,
              ElementsAre(FloatEq(1.118034e-12f)));
  EXPECT_THAT(scaling_of({0, 1e-42f}).deviation, ElementsAre(1));
}

TEST(StandardScaling, RefusesValuesThatAreNotFinite) {
  const Matrix values{{1, 2}, {3, 4}, {5, NAN}};
  EXPECT_THAT([&] { standard_scaling(values); },
              FailsWith(ErrorKind::invalid_argument, "row 2, column 1 is nan"));
  EXPECT_THAT([] { scaling_of({-INFINITY, 1}); },
              FailsWith(ErrorKind::invalid_argument, "row 0, column 0 is -inf"));
}

TEST(StandardScaling, RefusesEmptyAndDeviceViews) {
  EXPECT_THAT([] { scaling_of({}); }, FailsWith(ErrorKind::invalid_argument, "no values"));
  const float value = 0;
  const MatrixView on_device{&value, 1, 1, 1, Memory::device};
  EXPECT_THAT([&] { standard_scaling(on_device); },
              FailsWith(ErrorKind::invalid_argument, "host memory"));
}

}  // namespace
}  // namespace lamina::testing
