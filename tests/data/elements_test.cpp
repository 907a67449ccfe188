#include "data/elements.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "support/array_files.h"

namespace lamina::data {
namespace {

using testing::bytes_of;

template <class T>
std::vector<float> decoded(const std::vector<T>& stored, Encoding encoding) {
  const std::string bytes = bytes_of(stored, encoding.order);
  std::size_t position = 0;
  const auto source = [&](std::span<char> out) {
    position += bytes.copy(out.data(), out.size(), position);
  };
  std::vector<float> values(stored.size());
  EXPECT_FALSE(decode(source, encoding, values));
  return values;
}

float half_by_definition(int bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  const float sign = bits >= 0x8000 ? -1 : 1;
  if (exponent == 0) return sign * std::ldexp(fraction, -24);
  if (exponent < 31) return sign * std::ldexp(1024 + fraction, exponent - 25);
  return fraction == 0 ? sign * INFINITY : NAN;
}

TEST(Elements, EveryHalfIsExact) {
  std::vector<std::uint16_t> halves(1 << 16);
  for (std::size_t i = 0; i < halves.size(); ++i) halves[i] = i;
  const std::vector<float> values = decoded(halves, {ElementType::f16, std::endian::big});
  for (const int bits : halves) {
    const float expected = half_by_definition(bits);
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(values[bits]) : values[bits] == expected) << bits;
    ASSERT_EQ(std::signbit(values[bits]), bits >= 0x8000) << bits;
  }
}

TEST(Elements, AnyBooleanButZeroIsOne) {
  EXPECT_THAT(decoded<std::uint8_t>({0, 1, 255}, {ElementType::boolean}),
              ::testing::ElementsAre(0, 1, 1));
}

TEST(Elements, DoublesThatRoundToAFloatAreKept) {
  constexpr float largest = std::numeric_limits<float>::max();
  EXPECT_THAT(decoded<double>({largest * (1 + 1e-9), 1e-300, -INFINITY}, {ElementType::f64}),
              ::testing::ElementsAre(largest, 0, -INFINITY));
}

TEST(Elements, ByteCountsNeverOverflow) {
  const auto count = [](std::vector<Index> shape) { return byte_count(shape, ElementType::f64); };
  constexpr Index huge = Index{1} << 32;
  EXPECT_EQ(count({}), 8);
  EXPECT_EQ(count({2, 3}), 48);
  EXPECT_EQ(count({huge, huge, 0}), 0);
  EXPECT_EQ(count({huge, huge}), std::nullopt);
  EXPECT_EQ(count({-1, -1}), std::nullopt);
}

}  // namespace
}  // namespace lamina::data
