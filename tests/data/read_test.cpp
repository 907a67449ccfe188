#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <thread>

#include "lamina/data.h"
#include "support/array_files.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;

std::vector<float> values_of(const Array& array) {
  return {array.values.values().begin(), array.values.values().end()};
}

template <class T>
std::vector<T> counting(Index count) {
  std::vector<T> values(count);
  std::ranges::iota(values, 0);
  return values;
}

std::string npy_claiming(const std::string& descr, const std::string& shape) {
  return npy_header("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}");
}

class Read : public ::testing::Test {
 protected:
  Array read(std::string_view bytes) { return read_targets(write_file(path, bytes)); }

  template <class... Parts>
  void expect_refused(std::string_view bytes, const Parts&... parts) {
    EXPECT_THAT([&] { read(bytes); }, FailsWith(ErrorKind::file, path, parts...));
  }

  template <class T>
  void expect_extremes(const std::function<std::string(const std::vector<T>&)>& encode) {
    using Limits = std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, float>>;
    const Array array = read(encode({Limits::lowest(), 1, Limits::max()}));
    EXPECT_EQ(values_of(array), (std::vector<float>{static_cast<float>(Limits::lowest()), 1,
                                                    static_cast<float>(Limits::max())}));
    EXPECT_EQ(array.values.cols(), 1);
    EXPECT_EQ(array.integral, std::is_integral_v<T>);
  }

  template <class... Types>
  void expect_idx_types() {
    (expect_extremes<Types>([](const auto& values) { return idx_bytes({3}, values); }), ...);
  }

  template <class... Types>
  void expect_npy_types(std::endian order) {
    (expect_extremes<Types>([&](const auto& values) { return npy_bytes({3}, values, {order}); }),
     ...);
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "misleading.csv";
};

TEST_F(Read, IdxImagesBecomeRowsOfPixels) {
  write_file(path, idx_bytes<std::uint8_t>({2, 1, 2}, {0, 51, 102, 255}));
  const Array images = read_features(path);
  EXPECT_TRUE(images.pixels);
  EXPECT_TRUE(images.integral);
  EXPECT_EQ(images.values.rows(), 2);
  EXPECT_THAT(values_of(images), ElementsAre(0, 0.2f, 0.4f, 1));
  EXPECT_THAT(values_of(read_targets(path)), ElementsAre(0, 51, 102, 255));
}

TEST_F(Read, NoOtherBytesArePixels) {
  for (const auto& bytes :
       {idx_bytes<std::int8_t>({1}, {51}), npy_bytes<std::uint8_t>({1}, {51})}) {
    EXPECT_THAT(values_of(read_features(write_file(path, bytes))), ElementsAre(51));
  }
}

TEST_F(Read, EveryIdxType) {
  expect_idx_types<std::uint8_t, std::int8_t, std::int16_t, std::int32_t, float, double>();
}

TEST_F(Read, EveryNpyTypeInEitherByteOrder) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    expect_npy_types<bool, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
                     std::int16_t, std::int32_t, std::int64_t, float, double>(order);
    const auto halves = npy_bytes<std::uint16_t>({2}, {0x3c00, 0xc100}, {order, false, 1, "f2"});
    EXPECT_THAT(values_of(read(halves)), ElementsAre(1, -2.5));
  }
}

TEST_F(Read, EveryNpyVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    const Array array = read(npy_bytes<float>({1, 2}, {3, 4}, {.version = version}));
    EXPECT_FALSE(array.pixels);
    EXPECT_THAT(values_of(array), ElementsAre(3, 4));
  }
  expect_refused(npy_bytes<float>({1}, {3}, {.version = 4}), "NPY version 4.0");
}

TEST_F(Read, NpyHeadersOfOtherWriters) {
  const auto header = npy_header(R"({"shape":(1L,2L),"fortran_order":False,"descr":"|u1"})");
  EXPECT_THAT(values_of(read(header + "\3\4")), ElementsAre(3, 4));
}

TEST_F(Read, FortranOrder) {
  EXPECT_THAT(
      values_of(read(npy_bytes<double>({3, 2}, {1, 2, 3, 4, 5, 6}, {.fortran_order = true}))),
      ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values_of(read(npy_bytes({2, 2, 3}, counting<float>(12), {.fortran_order = true}))),
              ElementsAre(0, 4, 8, 2, 6, 10, 1, 5, 9, 3, 7, 11));
}

TEST_F(Read, FortranOrderWhenTallOrWide) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{50'001, 3}, {2, 140'000}}) {
    const std::vector<float> stored = counting<float>(rows * cols);
    const Array array = read(npy_bytes({rows, cols}, stored, {.fortran_order = true}));
    for (Index i = 0; i < rows * cols; ++i) ASSERT_EQ(array.values(i % rows, i / rows), stored[i]);
  }
}

TEST_F(Read, ManyChunksPlainOrGzipped) {
  const std::string bytes = idx_bytes({10'001, 7}, counting<std::int32_t>(70'007));
  EXPECT_EQ(values_of(read(bytes)), counting<float>(70'007));
  EXPECT_EQ(values_of(read(gzipped(bytes))), counting<float>(70'007));
}

TEST_F(Read, ConcatenatedGzipMembers) {
  const std::string bytes = npy_bytes({{1, 2}});
  EXPECT_THAT(values_of(read(gzipped(bytes.substr(0, 9)) + gzipped(bytes.substr(9)))),
              ElementsAre(1, 2));
}

TEST_F(Read, APipe) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const std::jthread writer([&] { write_file(path, gzipped(npy_bytes({{1, 2}}))); });
  EXPECT_THAT(values_of(read_features(path)), ElementsAre(1, 2));
}

TEST_F(Read, NansAndInfinitiesPassThrough) {
  EXPECT_THAT(values_of(read(npy_bytes<double>({2}, {NAN, INFINITY}))),
              ElementsAre(::testing::IsNan(), INFINITY));
}

TEST_F(Read, RefusesValuesBeyondFloat32WithTheirPlace) {
  std::vector<double> values(60'000);
  values[50'002] = -1e39;
  expect_refused(npy_bytes({600, 100}, values), "row 500, column 2 holds -1e+39", "float32");
  expect_refused(npy_bytes({600, 100}, values, {.fortran_order = true}), "row 202, column 83");
}

TEST_F(Read, RefusesWrongSizesWithBoth) {
  const std::string bytes = idx_bytes({100, 4}, std::vector<std::uint8_t>(400));
  for (const auto pack : {+[](std::string plain) { return plain; }, gzipped}) {
    expect_refused(pack(bytes.substr(0, bytes.size() - 1)),
                   "cut short: expected 400 bytes for 100 x 4 values, found 399");
    expect_refused(pack(bytes + "ab"), "trailing bytes", "expected 400", "found 402");
    expect_refused(pack(bytes.substr(0, 10)), "header: expected at least 12 bytes, found 10");
  }
}

TEST_F(Read, RefusesAFileCutAnywhere) {
  const std::string plain = npy_bytes({{1, 2}, {3, 4}});
  for (const std::string& bytes : {plain, gzipped(plain)}) {
    for (std::size_t size = 4; size < bytes.size(); ++size) {
      expect_refused(bytes.substr(0, size), "cut short");
    }
  }
}

TEST_F(Read, RefusesLargeGzipDataWithoutItsChecksum) {
  const std::string bytes = gzipped(npy_bytes(Matrix(1000, 100)));
  for (std::size_t cut = 1; cut <= 10; ++cut) {
    expect_refused(bytes.substr(0, bytes.size() - cut), "cut short");
  }
}

TEST_F(Read, RefusesCorruptGzipData) {
  std::string bytes = gzipped(npy_bytes(Matrix(1000, 100)));
  bytes[bytes.size() - 6] ^= 1;
  expect_refused(bytes, "corrupt gzip data: incorrect data check");
}

TEST_F(Read, RefusesImpossibleClaimsBeforeAllocating) {
  const std::string petabyte = idx_bytes<std::uint8_t>({1'000'000'000, 1'000'000}, {1});
  expect_refused(petabyte, "expected 1000000000000000 bytes", "found 1");
  expect_refused(gzipped(petabyte), "expected 1000000000000000 bytes", "found at most");
  expect_refused(npy_claiming("'<f4'", "(4294967296, 4294967296)"), "more than any file holds");
  expect_refused(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "claims 4294967295 bytes");
}

TEST_F(Read, RefusesArraysWithoutRowsOrColumns) {
  expect_refused(npy_bytes<float>({}, {1}), "a scalar");
  expect_refused(npy_bytes<float>({0, 3}, {}), "no values", "0 x 3");
  expect_refused(idx_bytes<float>({3, 0}, {}), "no values", "3 x 0");
}

TEST_F(Read, RefusesOtherNpyTypesByName) {
  expect_refused(npy_claiming("'|O'", "(1,)"), "an object array", "astype");
  expect_refused(npy_claiming("'<U5'", "(1,)"), "a string array", "<U5");
  expect_refused(npy_claiming("[('a', '<f4')]", "(1,)"), "a structured array");
  expect_refused(npy_claiming("'<c8'", "(1,)"), "a complex array");
  expect_refused(npy_claiming("''", "(1,)"), "unknown type");
}

TEST_F(Read, RefusesDamagedNpyHeaders) {
  for (const char* shape : {"(-1,)", "(1 2)", "(99999999999999999999,)", "3", "(1,)} x"}) {
    expect_refused(npy_claiming("'<f4'", shape), "damaged NPY header: expected");
  }
  expect_refused(npy_header("{'descr': '<f4"), "a closing quote");
  expect_refused(npy_header("{'descr': '<f4', 'shape': (1,)}"), "needs", "fortran_order");
  expect_refused(npy_header("{'order': 1}"), "expected 'descr'", "'order': 1");
}

TEST_F(Read, SaysWhatOtherFilesLookLike) {
  expect_refused("x,y\r\n1,2\r\n", "text, such as CSV", "IDX and NPY");
  expect_refused(gzipped("x,y\n1,2\n"), "text, such as CSV");
  expect_refused("PK\3\4 and so on", ".npz");
  expect_refused("", "an empty file");
  expect_refused(std::string(16, '\0'), "some other binary format");
  EXPECT_THAT([&] { read_features(folder.path()); }, FailsWith(ErrorKind::file, "a folder"));
  EXPECT_THAT([&] { read_features(folder / "absent"); },
              FailsWith(ErrorKind::file, "absent: cannot open: No such file"));
}

}  // namespace
}  // namespace lamina::testing
