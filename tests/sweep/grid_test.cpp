#include "lamina/grid.h"

#include <gmock/gmock.h>

#include <array>

#include "support/expect_error.h"
#include "support/tables.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> spelt_out(const std::string& pattern) {
  const Grid grid = {{"x", pattern}};
  std::vector<std::string> values(static_cast<std::size_t>(grid.size()));
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = grid[i]["x"];
  return values;
}

TEST(Grids, GiveEveryCombinationWithTheLastChangingFastest) {
  EXPECT_THAT(spelt_out("16,{relu|tanh},8,{relu|elu},out"),
              ElementsAre("16,relu,8,relu,out", "16,relu,8,elu,out", "16,tanh,8,relu,out",
                          "16,tanh,8,elu,out"));
  const Grid grid = Grid{{"layers", "{4|8}"}}.add("lr", std::array{0.1, 1e-5, 3.0});
  EXPECT_EQ(grid.size(), 6);
  EXPECT_EQ(to_string(grid[1]), "layers 4  lr 1e-05");
  EXPECT_EQ(grid[4].number("lr"), 1e-5);
  EXPECT_EQ(Grid().size(), 1);
  EXPECT_EQ(Grid()[0], Variant{});
}

TEST(Grids, TakeAlternativesThatAreEmptyNestedOrEscaped) {
  EXPECT_THAT(spelt_out("8,{|dropout:{0.1|0.5},}out"),
              ElementsAre("8,out", "8,dropout:0.1,out", "8,dropout:0.5,out"));
  EXPECT_THAT(spelt_out(R"({a\|b|\{c\}}\\\d|e)"), ElementsAre(R"(a|b\\d|e)", R"({c}\\d|e)"));
  EXPECT_THAT(spelt_out("{only}"), ElementsAre("only"));
  EXPECT_THAT(spelt_out(""), ElementsAre(""));
}

TEST(Grids, AreNeverExpanded) {
  const Grid grid = {{"x", repeated("{0|1}", 200)}};
  EXPECT_EQ(grid.size(), 0x1p200);
  EXPECT_EQ(grid[5]["x"], repeated("0", 197) + "101");
}

TEST(Grids, RefuseWhatTheyCannotRead) {
  const auto refused = [](const auto&... parts) {
    return FailsWith(ErrorKind::invalid_argument, parts...);
  };
  EXPECT_THAT([] { spelt_out("{a|b"); }, refused("x: ", "never closed"));
  EXPECT_THAT([] { spelt_out("a|b}"); }, refused("has no {"));
  EXPECT_THAT([] { spelt_out(repeated("{", 100'000)); }, refused("nest"));
  Grid grid = {{"lr", "1e-3x"}};
  EXPECT_THAT([&] { return grid[1]; }, refused("position 1"));
  EXPECT_THAT([&] { return grid[0].number("lr"); }, refused("'1e-3x' is not a number"));
  EXPECT_THAT([&] { return grid[0]["rate"].size(); }, refused("no setting named 'rate'"));
  EXPECT_THAT([&] { grid.add("lr", "1"); }, refused("already"));
}

}  // namespace
}  // namespace lamina::testing
