#include "base/half_precision.h"

#include <gtest/gtest.h>

namespace lamina {
namespace {

/// Every finite value narrows to itself, and a value between two to the nearer, or the even, one.
void expect_rounding(std::uint16_t (*narrow)(float), float (*widen)(std::uint16_t),
                     std::uint16_t infinity) {
  for (std::uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const float low = widen(bits);
    const float middle = low + (widen(bits + 1) - low) / 2;
    ASSERT_EQ(narrow(low), bits);
    ASSERT_EQ(narrow(-low), bits | 0x8000U);
    ASSERT_EQ(narrow(std::nextafter(middle, 0.0f)), bits);
    ASSERT_EQ(narrow(middle), bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(middle, INFINITY)), bits + 1);
  }
  EXPECT_EQ(widen(narrow(1)), 1);
  EXPECT_EQ(widen(narrow(INFINITY)), INFINITY);
  EXPECT_TRUE(std::isnan(widen(narrow(NAN))));
}

TEST(HalfPrecision, Bf16RoundsToNearestEven) { expect_rounding(to_bf16, from_bf16, 0x7F80); }

TEST(HalfPrecision, F16RoundsToNearestEven) {
  expect_rounding(to_f16, from_f16, 0x7C00);
  EXPECT_EQ(from_f16(1), 0x1p-24f);
  EXPECT_EQ(from_f16(to_f16(65519)), 65504);
  EXPECT_EQ(from_f16(to_f16(65520)), INFINITY);
}

}  // namespace
}  // namespace lamina
