#include "formulas/shuffle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace lamina {
namespace {

std::vector<Index> order(Index rows, std::uint64_t seed, Index epoch) {
  const Shuffle shuffle(rows, seed, epoch);
  std::vector<Index> result(rows);
  for (Index position = 0; position < rows; ++position) result[position] = shuffle(position);
  return result;
}

TEST(Shuffle, VisitsEveryRowOnce) {
  for (const Index rows : {1, 2, 3, 4, 5, 17, 255, 256, 257, 60'000}) {
    const std::vector<Index> visited = order(rows, 3, 1);
    const std::set<Index> distinct(visited.begin(), visited.end());
    EXPECT_EQ(std::ssize(distinct), rows);
    EXPECT_EQ(*distinct.rbegin(), rows - 1);
  }
  EXPECT_LT(Shuffle(max_rows, 0, 0)(max_rows - 1), max_rows);
}

TEST(Shuffle, FillsInTheRowsThatItGivesOneByOne) {
  constexpr Index most = 300;
  std::vector<std::uint32_t> found(most);
  std::vector<std::uint32_t> spare(most);
  for (const Index rows : {Index{1}, Index{5}, Index{257}, Index{60'000}, max_rows - 1, max_rows}) {
    const Index count = std::min(rows, most);
    for (const Shuffle& shuffle : {Shuffle(), Shuffle(rows, 3, 1)}) {
      for (const Index first : {Index{0}, (rows - count) / 2, rows - count}) {
        shuffle.fill(first, static_cast<int>(count), found.data(), spare.data());
        for (Index i = 0; i < count; ++i) ASSERT_EQ(found[i], shuffle(first + i)) << rows;
      }
    }
  }
}

TEST(Shuffle, DiffersByEpochAndSeed) {
  const std::set orders = {order(50, 0, 0), order(50, 0, 1), order(50, 1, 0), order(50, 1, 1),
                           order(50, 1ULL << 32U, 0)};
  EXPECT_EQ(orders.size(), 5);
}

TEST(Shuffle, GivesEachOrderOfFewRowsAboutEquallyOften) {
  std::map<std::vector<Index>, int> counts;
  for (Index epoch = 0; epoch < 24'000; ++epoch) ++counts[order(4, 0, epoch)];
  EXPECT_EQ(counts.size(), 24);
  for (const auto& [rows, count] : counts) EXPECT_NEAR(count, 1000, 150);
}

TEST(Shuffle, MixesSortedClassesAsChanceWould) {
  // A batch of 200 from two equal classes has a count with variance 50, less 1% for no replacement.
  const std::vector<Index> visited = order(20'000, 0, 0);
  double squares = 0;
  for (Index first = 0; first < 20'000; first += 200) {
    const auto low = std::count_if(&visited[first], &visited[first] + 200,
                                   [](Index row) { return row < 10'000; });
    squares += static_cast<double>((low - 100) * (low - 100));
  }
  EXPECT_NEAR(squares / 100, 49.5, 21);  // Three standard errors.
}

}  // namespace
}  // namespace lamina
