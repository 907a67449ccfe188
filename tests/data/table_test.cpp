#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <sstream>

#include "support/array_files.h"
#include "support/expect_error.h"
#include "support/tables.h"

namespace lamina::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

template <class... Parts>
void expect_unreadable(const std::string& bytes, const Parts&... parts) {
  EXPECT_THAT([&] { table_of(bytes); }, FailsWith(ErrorKind::file, "t.csv: ", parts...))
      << bytes.substr(0, 80);
}

TEST(ReadTable, GivesOneTableHoweverItWasSaved) {
  const std::string clean = "a,b,y\n1.5,2,cat\n-3,4000,dog\n5,6,cat\n";
  for (const std::string& bytes : std::vector<std::string>{
           clean, "\xef\xbb\xbf" + clean, gzipped(clean), clean.substr(0, clean.size() - 1),
           "a,b,y\r\n1.5,2,cat\r\n-3,4000,dog\r\n5,6,cat\r\n",
           "a,b,y\r1.5,2,cat\r-3,4000,dog\r5,6,cat\r",
           "\"a\",\"b\",\"y\"\n\"1.5\",\"2\",\"cat\"\n\"-3\",\"4000\",\"dog\"\n5,6,cat\n",
           "a, b, y\n1.5, 2, cat\n-3, 4000, \"dog\"\n5, 6, cat \n",
           "a\tb\ty\n1.5\t2\tcat\n-3\t4e3\t\"dog\"\n5\t6.0\tcat\n",
           "a|b|y\n1.5|+2|cat\n(3)|4,000|dog\n5|6|cat\n",
           "sep=;\na;b;y\n1,5;2;cat\n−3;4.000;dog\n5;6;cat\n",
           "a,b,y\n\"1,5\",2,cat\n3-,4\u202f000,dog\n５,6,cat\n",
           "a,b,y,\n1.5,2,cat,\n\n  \n-3,4000,dog,\n5,6,cat,\n,,,\n", "Pets, 2024\n\n" + clean,
           "Pets,,\nBy,Ann,\nSize,,Kind\n" + clean, "# " + clean, clean + "Total,4008,\n"}) {
    EXPECT_EQ(cells_of(table_of(bytes)), "a|b|y/1.5|2|cat/-3|4000|dog/5|6|cat/") << bytes;
  }
}

TEST(ReadTable, NeverSplitsDecimalCommas) {
  const Table table = table_of("1,5;2,5\n3,5;4,5\n");
  EXPECT_EQ(table.cols(), 2);
  EXPECT_EQ(table.number(0, 1), 2.5);
  expect_unreadable("a,b\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 cells, but line 2 has 4");
  EXPECT_EQ(table_of("y\n1,5\n2,5\n", {.separator = ';'}).number(1, 0), 2.5);
}

TEST(ReadTable, SplitsAtSpacesOnlyBetweenNumbers) {
  EXPECT_EQ(cells_of(table_of("a b\n1.5 2\n3 4\n")), "a|b/1.5|2/3|4/");
  for (const char* column : {"1 234\n5 678\n", "big cat\nbig dog\nbig dog\n", "1 May 2024\n"})
    EXPECT_EQ(table_of(column).cols(), 1) << column;
}

TEST(ReadTable, KeepsWhatQuotesHold) {
  EXPECT_EQ(cells_of(table_of("a,b,c\n1,\"x,\r\n\"\"y\"\"\",5\" disk\n2,\"\",z\n")),
            "a|b|c/1|x,\r\n\"y\"|5\" disk/2||z/");
  EXPECT_EQ(cells_of(table_of("a\n1\n\"\"\n\n2\n")), "a/1//2/");
}

TEST(ReadTable, SaysWhetherRowOneHoldsNames) {
  const auto has_names = [](std::string_view bytes, const TableOptions& options = {}) {
    const Table table = table_of(bytes, options);
    EXPECT_THAT(table.remarks(),
                Contains(HasSubstr(table.names().empty() ? "not names" : "as names")));
    return !table.names().empty();
  };
  EXPECT_TRUE(has_names("0,1,2\n.5,.6,.7\n"));
  EXPECT_TRUE(has_names(",0,1,kind\n0,.5,.6,cat\n1,.5,.6,cat\n"));
  EXPECT_TRUE(has_names(",kind\n0,cat\n1,cat\n"));
  EXPECT_TRUE(has_names(",0\n0,1\n1,0\n"));
  EXPECT_FALSE(has_names("0,1,2\n.5,.6,.7\n", {.header = false}));
  EXPECT_FALSE(has_names("1,?,cat\n3,4,dog\n"));
  EXPECT_TRUE(has_names("1,2,3\n3,4,5\n", {.header = true}));
  EXPECT_TRUE(has_names("size,kind\nbig,cat\nbig,dog\n"));
  EXPECT_FALSE(has_names("big,cat\nbig,dog\nsmall,cat\n"));
  EXPECT_TRUE(has_names("land,2019,2020\nPeru,1,2\nFiji,3,4\n", {.targets = {"2020"}}));
}

TEST(ReadTable, FindsColumnsByNameAndThenByPosition) {
  const Table table = table_of("2,a,A,Größe,b,b\n1,2,3,4,5,6\n");
  EXPECT_EQ(table.find("2"), 0);
  EXPECT_EQ(table.find("1"), 1);
  EXPECT_EQ(table.find("A"), 2);
  EXPECT_EQ(table.find("GRO\u0308SSE"), 3);
  EXPECT_THAT([&] { return table.find("b"); },
              FailsWith(ErrorKind::file, "4 and 5 are both named"));
  EXPECT_THAT([&] { return table.find("6"); },
              FailsWith(ErrorKind::invalid_argument, "no column '6'", "'Größe'"));
}

TEST(ReadTable, RefusesBrokenRowsWithTheirPlace) {
  expect_unreadable("a,b,c\n1,\"two\nlines\",3\n\n4,5\n6,7,8\n", "line 5, column 3", "has 2 cells");
  expect_unreadable("a,b\n1,2\n3,4,5\n6,7\n", "line 3, column 3");
  expect_unreadable("a,b\n1,2\n3,\"x\n4,5\n", "line 3, column 2", "never closed");
  expect_unreadable("a,b\n1,2\n3,\"x\n4,\"y\"\n", "line 3, column 2", "text follows the quote");
  expect_unreadable("a,b\n1,K\xf6ln\n", "line 2, column 2 is not UTF-8");
  expect_unreadable(repeated("1,2\n", 100) + std::string("3,\0\n", 4), "line 101", "NUL");
  expect_unreadable("a,b\n", "no rows");
  expect_unreadable("\n \n", "no rows");
  expect_unreadable("", "an empty file");
  expect_unreadable(
      "\xff\xfe"
      "a",
      "UTF-16");
  const std::string packed = gzipped(repeated("1,2\n", 1000));
  expect_unreadable(packed.substr(0, packed.size() - 4), "cut short");
}

TEST(ReadTable, RefusesInputPastItsLimits) {
  EXPECT_EQ(table_of(repeated("1,", Table::most_columns - 1) + "1\n").cols(), Table::most_columns);
  expect_unreadable(repeated("1,", Table::most_columns) + "1\n", "more than 100000 columns");
  expect_unreadable("a,b\n1," + std::string(Table::most_cell_bytes + 1, 'x'), "line 2, column 2",
                    "limit");
  expect_unreadable("a,b\n1,\"" + repeated("2,3\n", 600'000), "line 2, column 2", "closing quote");
}

// Most lines of these files are inside quotes, so that chunks begin there, and look like rows.
TEST(ReadTable, ReadsBackRandomTablesOnAnyNumberOfThreads) {
  for (const int seed : {1, 2, 3}) {
    std::mt19937 random(seed);
    const char separator = ",;\t"[seed - 1];
    const std::string line_end = std::vector<std::string>{"\n", "\r\n", "\r"}[seed - 1];
    const auto line_of = [&](const std::string& a, const std::string& b, const std::string& c) {
      std::ostringstream text;
      text << a << separator << b << separator << c << line_end;
      return text.str();
    };
    std::string bytes = line_of("n", "text", "m");
    std::string want = "n|text|m/";
    Index line = 2;
    while (bytes.size() < 3'500'000) {
      const std::string number = std::to_string(random() % 1000) + ".5";
      const Index breaks = random() % 2 == 0 ? 0 : random() % 200;
      const std::string inside = repeated(line_of("1", "2", "3"), breaks);
      bytes += line_of(number, breaks == 0 ? "x" : '"' + inside + R"(""x")", "");
      want += number + "|" + (breaks == 0 ? "x" : inside + "\"x") + "|/";
      line += 1 + breaks;
    }
    EXPECT_TRUE(cells_of(table_of(bytes, {.threads = seed})) == want) << "seed " << seed;
    expect_unreadable(bytes + "1", "line " + std::to_string(line) + ", column 2");
  }
}

TEST(ReadData, KeepsDoublesOnlyWhereFloat32WouldBlurThem) {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) {
    return read_data(write_file(folder / "x", bytes), Contents::features);
  };
  EXPECT_EQ(std::get<Array>(read(npy_bytes<double>({2, 2}, {0.1, 1e9, 0.3, 1e9}))).values(1, 0),
            0.3f);
  EXPECT_EQ(cells_of(std::get<Table>(
                read(npy_bytes<std::int64_t>({2, 2}, {1700000001, 5, 1700000002, 6})))),
            "1700000001|5/1700000002|6/");
  EXPECT_EQ(cells_of(std::get<Table>(read(npy_bytes<double>(
                {3, 2}, {1, 2, NAN, 1e9, 1e9 + 1, 1e9 + 2}, {.fortran_order = true})))),
            "1|1000000000/2|1000000001/|1000000002/");
  EXPECT_TRUE(std::get<Array>(read(idx_bytes<std::uint8_t>({1, 2}, {0, 255}))).pixels);
}

}  // namespace
}  // namespace lamina::testing
