#include "lamina/schema.h"

#include <gmock/gmock.h>

#include "support/expect_error.h"
#include "support/samples.h"
#include "support/tables.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Lines = std::vector<std::string>;

/// A feature x with these cells, and two classes.
std::string with_feature(const Lines& cells) {
  std::string text = "x,y\n";
  for (std::size_t i = 0; i < cells.size(); ++i)
    text += "\"" + cells[i] + (i % 2 == 0 ? "\",a\n" : "\",b\n");
  return text;
}

Schema schema_of(const Labelled& data) { return infer_schema(data).fitted(data); }

Floats encoded(const Lines& cells, const TableOptions& options = {}) {
  const Labelled data = labelled(with_feature(cells), options);
  return values_of(schema_of(data).encode_features(data.table));
}

Lines classes_of(const Lines& labels, const SchemaOptions& options = {}) {
  std::string text = "x,z,y\n";
  for (const std::string& label : labels) text += repeated("1,2," + label + "\n", 2);
  const Schema schema = infer_schema(labelled(text), options);
  return {schema.classes().begin(), schema.classes().end()};
}

const Floats four_steps = {-1.341641f, -0.447214f, 0.447214f, 1.341641f};

TEST(Schema, LearnsFromTheGivenRowsAlone) {
  const Labelled data = labelled("x,c,y\n1,p,1.5\n2,q,2.5\n3,r,3.5\n1000,s,99\n,s,99\n");
  const std::vector<Index> train = {0, 1, 2};
  const Schema schema = infer_schema(data).fitted(data, train);
  EXPECT_EQ(schema.features[0].mean, 2);
  EXPECT_NEAR(schema.features[0].deviation, 0.816497, 1e-6);
  EXPECT_THAT(schema.features[1].categories, ElementsAre("p", "q", "r"));
  EXPECT_EQ(schema.targets[0].mean, 2.5);

  Remarks remarks;
  const Dataset rest = schema.encode(data, std::vector<Index>{3, 4}, &remarks);
  EXPECT_THAT(values_of(rest.features), Near({1222.295f, 0, 0, 0, 0, 0, 0, 0}, 1e-3f));
  EXPECT_THAT(remarks, ElementsAre(HasSubstr("2 values unseen in training, such as 's'"),
                                   HasSubstr("1 gap in 'x'")));
}

TEST(Schema, CentresBeforeNarrowing) {
  EXPECT_THAT(encoded({"1700000000", "1700000001", "1700000002", "1700000003"}),
              Near(four_steps, 1e-6f));
  EXPECT_THAT(encoded({"1e-12", "2e-12", "3e-12", "4e-12"}), Near(four_steps, 1e-6f));
  const Labelled data = labelled("x,y\n1,1700000000\n2,1700000001\n4,1700000002\n");
  EXPECT_THAT(values_of(schema_of(data).encode_targets(data)), ElementsAre(-1, 0, 1));
}

TEST(Schema, ScalesConstantColumnsToZero) {
  const Labelled data = labelled("a,b,y\n" + repeated("0.1,5,p\n0.1,,q\n", 500));
  const Schema schema = schema_of(data);
  EXPECT_EQ(values_of(schema.encode_features(data.table)), Floats(2000, 0));
  EXPECT_THAT(values_of(schema.encode_features(table_of("a,b\n0.2,6\n"))), Near({0.1f, 1}, 1e-7f));
}

TEST(Schema, KeepsLabelsAsSpeltAndInOrder) {
  EXPECT_THAT(classes_of({"10", "1", "2"}), ElementsAre("1", "2", "10"));
  EXPECT_THAT(classes_of({"+1", "-1"}), ElementsAre("-1", "+1"));
  EXPECT_THAT(classes_of({"007", "010", "450"}), ElementsAre("007", "010", "450"));
  EXPECT_THAT(classes_of({"1.0", "0.0"}), ElementsAre("0.0", "1.0"));
  EXPECT_THAT(classes_of({"soft", "none", "NA", "hard"}), ElementsAre("hard", "none", "soft"));
  EXPECT_THAT(classes_of({"Yes", "Yes", "yes.", "no"}), ElementsAre("no", "Yes"));
  EXPECT_THAT(classes_of({"a", "A"}, {.exact_text = true}), ElementsAre("A", "a"));
  EXPECT_THAT(classes_of({"9007199254740992", "9007199254740993"},
                         {.task = SchemaOptions::Task::classification}),
              ::testing::SizeIs(2));
  EXPECT_THAT(classes_of({"0.5", "1", "x"}, {.categorical = {"y"}}), ElementsAre("0.5", "1", "x"));
  EXPECT_THAT(classes_of({"0.5", "1", "2"}), IsEmpty());
  EXPECT_THAT(classes_of({"120", "250", "990"}), IsEmpty());
  EXPECT_THAT([] { classes_of({"cat"}); }, FailsWith(ErrorKind::file, "only one class"));
}

TEST(Schema, KeepsItsClassesForOtherTables) {
  const Schema schema = schema_of(labelled("x,y\n1,a\n2,b\n4,c\n"));
  EXPECT_THAT(values_of(schema.encode_targets(labelled("x,y\n1,c\n2,B\n"))), ElementsAre(2, 1));
  EXPECT_THAT(
      [&] { return schema.encode_targets(labelled("x,y\n1,c\n2,1\n")); },
      FailsWith(ErrorKind::file, "line 3, column 2", "'1' is a class that the model was not"));
}

TEST(Schema, MatchesColumnsByNameOrElseByPosition) {
  const Schema schema = schema_of(labelled("id,a,y,b\n1,1,p,u\n2,5,q,v\n"));
  for (const char* bytes :
       {"a,b\n5,u\n", "B,A\nu,5\n", "id,y,a,b\n7,new,5,u\n", "7,5,p,u\n", "7,5,u\n", "5,u\n"})
    EXPECT_THAT(values_of(schema.encode_features(table_of(bytes))), ElementsAre(1, -1)) << bytes;
  EXPECT_THAT([&] { return schema.encode_features(table_of("a\n5\n")); },
              FailsWith(ErrorKind::invalid_argument, "no column 'b'"));
  EXPECT_THAT([&] { return schema.encode_features(table_of("1,2,3,4,5\n")); },
              FailsWith(ErrorKind::invalid_argument, "5 columns", "2 features"));
}

TEST(Schema, FindsAHeaderOfNumbersInAnyOrder) {
  const Labelled data = {table_of("0,1,2\n1.5,10,0\n2.5,30,1\n"), {"2"}};
  const Schema schema = schema_of(data);
  const auto inputs_for = [&](const char* bytes, const TableOptions& options = {}) {
    return values_of(schema.encode_features(table_of(bytes, schema.table_options(options))));
  };
  for (const char* bytes : {"0,1\n2.5,10\n", "1,0\n10,2.5\n", "2,1,0\n7,10,2.5\n", "2.5,10\n"})
    EXPECT_THAT(inputs_for(bytes), ElementsAre(1, -1)) << bytes;
  EXPECT_THAT([&] { inputs_for("1,0\n10,2\n"); }, FailsWith(ErrorKind::file, "line 1", "--header"));
  EXPECT_THAT(inputs_for("1,0\n10,2\n", {.header = true}), ElementsAre(0, -1));
}

TEST(Schema, KeepsCodesApartThatDifferOnlyInZeros) {
  const std::string rows = repeated("250.1,250.1,a\n250.10,250.10,b\nV58,3.0,a\n", 4);
  const Labelled data = labelled("mixed,told,y\n" + rows, {.categorical = {"told"}});
  const Schema schema = infer_schema(data, {.categorical = {"told"}}).fitted(data);
  EXPECT_THAT(schema.features[0].categories, ElementsAre("250.1", "250.10", "V58"));
  EXPECT_THAT(schema.features[1].categories, ElementsAre("3.0", "250.1", "250.10"));
  const Table later = table_of("250.10,3,b\n250.100,250.10,b\n", schema.table_options());
  EXPECT_THAT(values_of(schema.encode_features(later)),
              ElementsAre(0, 1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1));
}

TEST(Schema, TakesNAForAClassOnlyAmongCodes) {
  EXPECT_THAT(classes_of({"EU", "NA", "APAC"}), ElementsAre("APAC", "EU", "NA"));
  EXPECT_THAT(classes_of({"TRUE", "NA", "FALSE"}), ElementsAre("FALSE", "TRUE"));
  EXPECT_THAT(classes_of({"0", "NA", "1"}), ElementsAre("0", "1"));
  EXPECT_THAT(classes_of({"Asia", "NA"}, {.exact_text = true}), ElementsAre("Asia", "NA"));
  const Labelled metals = labelled("x,y\n1,Na\n2,NA\n4,K\n");
  EXPECT_THAT(infer_schema(metals).labelled_rows(metals), ElementsAre(0, 2));
  const Labelled told = labelled("x,y\n1,EU\n2,NA\n4,AS\n", {.missing = {"NA"}});
  EXPECT_EQ(infer_schema(told).outputs(), 2);
}

TEST(Schema, FillsGapsAndNeverInventsATarget) {
  const Labelled data =
      labelled("x,y\n2,a\n,b\n?,a\nNaN,b\nnone,a\n-999,a\n6,b\n100,\n", {.missing = {"-999"}});
  Remarks remarks;
  const Schema inferred = infer_schema(data);
  const std::vector<Index> rows = inferred.labelled_rows(data, &remarks);
  const Schema schema = inferred.fitted(data, rows, {.scale_features = false});
  EXPECT_THAT(values_of(schema.encode(data, rows, &remarks).features),
              ElementsAre(2, 4, 4, 4, 4, 4, 6));
  EXPECT_THAT(remarks, ElementsAre("left out 1 row with no target", HasSubstr("5 gaps in 'x'")));
  EXPECT_THAT([&] { return schema.encode_targets(data); },
              FailsWith(ErrorKind::file, "line 9, column 2"));
  EXPECT_THAT([&] { return inferred.encode_features(data.table); },
              FailsWith(ErrorKind::file, "line 3, column 1", "cannot be filled"));
}

TEST(Schema, RefusesStrayCellsAmongNumbers) {
  for (const std::string stray : {"12abc", "inf", "1e39", "abc", "--1", "10²", "\"1,5\""}) {
    const Labelled data = labelled("y,x\n" + repeated("a,1.5\n", 4999) + "b," + stray + "\nb,2\n");
    EXPECT_THAT([&] { schema_of(data); }, FailsWith(ErrorKind::file, "line 5001, column 2 ('x')"))
        << stray;
  }
  EXPECT_THAT([] { encoded({"kg", "1", "2", "3"}); },
              FailsWith(ErrorKind::file, "'kg' is not a number"));
}

TEST(Schema, AsksWhereNumbersOrDatesAreInDoubt) {
  const Lines numbers = {"1,000", "2,000", "3,000", "4,000"};
  EXPECT_THAT([&] { encoded(numbers); },
              FailsWith(ErrorKind::file, "line 2, column 1", "--decimal"));
  EXPECT_THAT(encoded(numbers, {.decimal = '.'}), Near(four_steps, 1e-6f));
  EXPECT_THAT([] { schema_of(labelled("x;y\n1.234;a\n5;b\n")); },
              FailsWith(ErrorKind::file, "--decimal"));

  const Lines dates = {"01/02/2024", "02/02/2024", "03/02/2024", "04/02/2024"};
  EXPECT_THAT([&] { encoded(dates); }, FailsWith(ErrorKind::file, "line 2, column 1", "--dates"));
  EXPECT_THAT(encoded(dates, {.dates = DateOrder::day_first}), Near(four_steps, 1e-6f));
  EXPECT_THAT([] { encoded({"13/01/2024", "01/14/2024"}); },
              FailsWith(ErrorKind::file, "line 3", "other way round"));
}

TEST(Schema, ReadsEverySpellingOfADateAlike) {
  const Schema schema = schema_of(labelled(with_feature({"31/01/2021 08:00", "13/06/2024 17:30"})));
  ASSERT_EQ(schema.inputs(), 7);
  const auto inputs_for = [&](const std::string& date) {
    return values_of(schema.encode_features(table_of(with_feature({date}))));
  };
  for (const char* date : {"2024/2/1", "01/02/2024", "1.2.2024", "01-02-24", "1 Feb 2024",
                           "February 1, 2024", "01-FEB-24", "2024-02", "2024-02-01 12:00 AM",
                           "2024-02-01T01:30:00+01:30", "2024-01-31T24:00:00.000Z"})
    EXPECT_EQ(inputs_for(date), inputs_for("2024-02-01")) << date;
  EXPECT_NEAR(inputs_for("1970-01-01 06:00")[1], 1, 1e-6) << "a quarter of a day";
  for (const char* wrong : {"2023-02-29", "45323", "2024-02-01 25:00"})
    EXPECT_THAT([&] { inputs_for(wrong); }, FailsWith(ErrorKind::file, "not a date")) << wrong;
}

TEST(Schema, ReadsNumbersWithOneUnit) {
  EXPECT_THAT(encoded({"$500.5", "$1,000.5", "$1,500.5", "$2,000.5"}), Near(four_steps, 1e-6f));
  const Schema schema = schema_of(labelled(with_feature({"1 kg", "3 kg"})));
  EXPECT_THAT(values_of(schema.encode_features(table_of("x\n3KG\n1\n"))), ElementsAre(1, -1));
  EXPECT_THAT([&] { return schema.encode_features(table_of("x\n3 lb\n")); },
              FailsWith(ErrorKind::file, "not a number in kg"));
}

TEST(Schema, LeavesOutIdsAndFreeTextAloud) {
  std::string text = ",user_id,name,void,day,doors,y\n";
  for (int row = 0; row < 30; ++row) {
    const std::string n = std::to_string(row);
    const Lines cells = {n, std::to_string(row * 7 % 31),     "Ann " + n, "",
                         n, Lines{"2", "4", "5more"}[row % 3]};
    for (const std::string& cell : cells) text += cell + ",";
    text += row < 15 ? "a\n" : "b\n";
  }
  Remarks remarks;
  const Schema schema = infer_schema(labelled(text), {}, &remarks);
  EXPECT_THAT(remarks,
              ElementsAre(HasSubstr("position 0: it numbers"), HasSubstr("'user_id': it numbers"),
                          HasSubstr("'name': it holds ids"), HasSubstr("'void': it is empty"),
                          HasSubstr("warning: 'day' counts the rows")));
  EXPECT_THAT(schema.features.back().categories, ElementsAre("2", "4", "5more"));
  EXPECT_EQ(
      infer_schema(labelled(text), {.ignore = {"doors"}, .categorical = {"day"}, .numeric = {"0"}})
          .inputs(),
      31);
}

TEST(Schema, RefusesTooManyCategories) {
  Lines cells;
  for (Index i = 0; i < 3 * (Column::most_categories + 1); ++i)
    cells.push_back("c" + std::to_string(i / 3));
  EXPECT_THAT([&] { encoded(cells); },
              FailsWith(ErrorKind::file, "'x' has more than 1000 categories"));
}

TEST(Schema, AgreesWithTheScalingOfTheSameRandomRows) {
  for (const unsigned seed : {1, 2, 3, 4, 5}) {
    Dataset arrays = largest_feature(20 + 13 * seed, 3 + seed, 3, seed);
    const Labelled data = {Table(arrays.features), {}, Table(arrays.targets)};
    const SplitOptions options = {0.3, true, seed};
    const RowSplit rows = split_rows(arrays.targets, options);
    const Schema schema = infer_schema(data).fitted(data, rows.train);
    const Scaling scaling = standard_scaling(hold_out(arrays, options).train.features);
    for (Index col = 0; col < arrays.features.cols(); ++col) {
      EXPECT_NEAR(schema.features[col].mean, scaling.mean[col], 1e-6);
      EXPECT_NEAR(schema.features[col].deviation, scaling.deviation[col], 1e-6);
    }
    const Matrix all = schema.encode_features(data.table);
    const Matrix some = schema.encode(data, rows.validation).features;
    for (Index i = 0; i < some.rows(); ++i) EXPECT_EQ(some(i, 1), all(rows.validation[i], 1));
  }
}

TEST(Schema, GivesBackOnlyATableThatNobodyElseHolds) {
  const Matrix values = noise(70, 70'000);  // Three blocks of cells.
  const Matrix targets = noise(70, 1);
  Labelled data = {Table(values), {}, Table(targets)};
  const Schema schema = infer_schema(data);
  EXPECT_TRUE(values_of(schema.encode(data).features) == values_of(values));
  EXPECT_TRUE(values_of(schema.encode(std::move(data)).features) == values_of(values));
}

}  // namespace
}  // namespace lamina::testing
