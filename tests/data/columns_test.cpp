#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "lamina/sweep.h"
#include "lamina/table.h"

namespace lamina {
namespace {

TEST(Columns, TextsAreReadAsCellsUnlessTheyAreVerbatim) {
  const std::array<double, 6> rows = {1.5, 2, NAN, 0, 1700000001, 1};
  const std::vector<std::string> texts = {"N/A", " 007", "red"};
  const std::array<ColumnView, 3> columns = {
      {{"x", rows.data(), 2}, {"read", &rows[1], 2, texts}, {"kept", &rows[1], 2, texts, true}}};
  const Table table = make_table(columns, 3);
  EXPECT_EQ(table.find("kept"), 2);
  EXPECT_EQ(table.number(2, 0), 1700000001);
  EXPECT_EQ(table.text(1, 0), "");
  EXPECT_EQ(table.text(0, 1), "red");
  EXPECT_EQ(table.text(1, 1), "");
  EXPECT_EQ(table.number(2, 1), 7);
  EXPECT_EQ(table.text(1, 2), "N/A");
  EXPECT_EQ(table.text(2, 2), " 007");
}

TEST(Columns, WhatNamesNoTextIsRefused) {
  for (const double position : {-1.0, 0.5, 1.0}) {
    const std::array columns = {ColumnView{.values = &position, .texts = {"a"}}};
    EXPECT_THROW(make_table(columns, 1), Error);
  }
  const double first = 0;
  EXPECT_THROW(make_table(std::array{ColumnView{.values = &first, .texts = {"\xff"}}}, 1), Error);
  EXPECT_THROW(make_table(std::array{ColumnView{}}, 1), Error);
}

TEST(Columns, TrainWithASchemaThatCentresThem) {
  std::vector<double> times(100);
  for (std::size_t row = 0; row < times.size(); ++row)
    times[row] = 1.7e9 + static_cast<double>(row % 10);
  EXPECT_TRUE(would_blur(times.front(), times.back()));
  EXPECT_FALSE(would_blur(0, times.back()));
  const Table table = make_table(std::array{ColumnView{"time", times.data()}}, std::ssize(times));
  const Winner trained = fit_samples(Labelled{table, {}, table}, [](const FitContext& fit) {
    return Candidate{fit.model("out"), MSE{}, SGD{0.3}, {.epochs = 30}};
  });
  EXPECT_LT(trained.history.epochs.back().train.loss, 1e-6);
  EXPECT_EQ(trained.model.schema()->features.front().mean, 1.7e9 + 4.5);
}

}  // namespace
}  // namespace lamina
