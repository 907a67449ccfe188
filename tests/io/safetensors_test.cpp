#include "io/safetensors.h"

#include <gmock/gmock.h>

#include "support/array_files.h"
#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;

std::string file_of(const std::string& header, const std::string& values = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + values;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"data_offsets":[)" + offsets + R"(],"dtype":")" + dtype +
         R"(","shape":[)" + shape + "]}";
}

class Safetensors : public ::testing::Test {
 protected:
  io::TensorFile read(std::string_view bytes) {
    return io::read_safetensors(write_file(path, bytes));
  }

  template <class T>
  std::vector<float> read_pair(const std::string& dtype, const std::vector<T>& values) {
    const std::string header = entry("t", dtype, "2", "0," + std::to_string(2 * sizeof(T)));
    return read(file_of("{" + header + "}", bytes_of(values))).tensors.at(0).values;
  }

  template <class... Parts>
  void expect_refused(std::string_view bytes, const Parts&... parts) {
    EXPECT_THAT([&] { read(bytes); }, FailsWith(ErrorKind::file, path, parts...));
  }

  void expect_entries_refused(const std::string& entries, Index value_bytes, const char* message) {
    expect_refused(file_of("{" + entries + "}", std::string(value_bytes, '\0')), message);
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder / "model.safetensors";
};

TEST_F(Safetensors, RoundTripsInOrder) {
  const io::TensorFile file{
      {{"2.weight", {1, 3}, {1, 2, 3}}, {"none", {0, 2}, {}}, {"10.n", {}, {7}}},
      {{"layers", "[\"größe\"]\n"}}};
  io::write_safetensors(path, file);
  const io::TensorFile loaded = io::read_safetensors(path);
  EXPECT_THAT(loaded.tensors,
              ElementsAre(FieldsAre("2.weight", ElementsAre(1, 3), ElementsAre(1, 2, 3)),
                          FieldsAre("none", ElementsAre(0, 2), IsEmpty()),
                          FieldsAre("10.n", IsEmpty(), ElementsAre(7))));
  EXPECT_EQ(loaded.metadata, file.metadata);
}

TEST_F(Safetensors, WritesAPaddedHeaderAndNoGaps) {
  io::write_safetensors(path, {{{"a", {1}, {1}}, {"b", {2}, {2, 3}}}, {}});
  std::string header =
      "{" + entry("a", "F32", "1", "0,4") + "," + entry("b", "F32", "2", "4,12") + "}";
  ASSERT_NE(header.size() % 8, 0);
  header.append(8 - header.size() % 8, ' ');
  EXPECT_EQ(read_file(path), file_of(header, bytes_of<float>({1, 2, 3})));
}

TEST_F(Safetensors, ReadsEveryType) {
  EXPECT_THAT(read_pair<float>("F32", {1, -2.5}), ElementsAre(1, -2.5));
  EXPECT_THAT(read_pair<double>("F64", {1, -2.5}), ElementsAre(1, -2.5));
  EXPECT_THAT(read_pair<std::uint16_t>("F16", {0x3c00, 0xc100}), ElementsAre(1, -2.5));
  EXPECT_THAT(read_pair<std::uint16_t>("BF16", {0x3f80, 0xc020}), ElementsAre(1, -2.5));
  EXPECT_THAT(read_pair<std::int8_t>("I8", {1, -2}), ElementsAre(1, -2));
  EXPECT_THAT(read_pair<std::int16_t>("I16", {1, -2}), ElementsAre(1, -2));
  EXPECT_THAT(read_pair<std::int32_t>("I32", {1, -2}), ElementsAre(1, -2));
  EXPECT_THAT(read_pair<std::int64_t>("I64", {1, -2}), ElementsAre(1, -2));
  EXPECT_THAT(read_pair<std::uint8_t>("U8", {1, 0x80}), ElementsAre(1, 0x1p7));
  EXPECT_THAT(read_pair<std::uint16_t>("U16", {1, 0x8000}), ElementsAre(1, 0x1p15));
  EXPECT_THAT(read_pair<std::uint32_t>("U32", {1, 1u << 31}), ElementsAre(1, 0x1p31));
  EXPECT_THAT(read_pair<std::uint64_t>("U64", {1, 1ull << 63}), ElementsAre(1, 0x1p63));
  EXPECT_THAT(read_pair<bool>("BOOL", {true, false}), ElementsAre(1, 0));
}

TEST_F(Safetensors, ReadsAScalarAfterAnUnpaddedHeaderWhoseLengthLooksLikeGzip) {
  std::string header = "{" + entry("num_batches_tracked", "I64", "", "0,8") + "}";
  header.resize(0x8b1f, ' ');
  EXPECT_THAT(read(file_of(header, bytes_of<std::int64_t>({42}))).tensors,
              ElementsAre(FieldsAre("num_batches_tracked", IsEmpty(), ElementsAre(42))));
}

TEST_F(Safetensors, RefusesAFileCutAnywhereOrExtended) {
  io::write_safetensors(path, {{{"a", {2}, {1, 2}}}, {{"key", "value"}}});
  const std::string bytes = read_file(path);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    expect_refused(bytes.substr(0, size), "cut short");
  }
  expect_refused(bytes.substr(0, bytes.size() - 1), "expected 8 bytes of values, found 7");
  expect_refused(bytes + "x", "trailing bytes: expected 8 bytes of values, found 9");
}

TEST_F(Safetensors, RefusesBadOffsets) {
  const std::string first = entry("a", "F32", "2", "0,8") + ",";
  expect_entries_refused(first + entry("b", "F32", "1", "12,16"), 16, "'b' follows a gap");
  expect_entries_refused(first + entry("b", "F32", "1", "4,8"), 8, "'b' overlaps another");
  expect_entries_refused(first + entry("b", "F32", "1", "96,100"), 12, "'b' ends past the end");
  expect_entries_refused(entry("a", "F32", "3", "0,8"), 8, "shape [3], which does not match its 8");
  expect_entries_refused(entry("a", "F32", "1", "4,0"), 4, "does not match");
  expect_entries_refused(entry("a", "U8", "4294967296,4294967296", "0,0"), 0, "does not match");
  expect_entries_refused(entry("a", "U8", "1000000000000000", "0,1000000000000000"), 0,
                         "cut short");
}

TEST_F(Safetensors, RefusesBadEntries) {
  for (const std::string& bad :
       {entry("a", "U8", "-1", "0,1"), entry("a", "U8", "1.5", "0,1"), entry("a", "U8", "1", "0"),
        entry("a", "U8", "1", "0,18446744073709551615"), std::string(R"("a":3)"),
        std::string(R"("a":{})")}) {
    expect_entries_refused(bad, 1, "tensor 'a' needs a dtype, a shape and two data_offsets");
  }
  const std::string good = entry("a", "U8", "1", "0,1");
  expect_entries_refused(good + "," + good, 1, "'a' appears twice");
  expect_entries_refused(entry("a", "F8_E4M3", "1", "0,1"), 1, "unreadable type 'F8_E4M3'");
  expect_entries_refused(R"("__metadata__":{"epoch":3})", 0, "must map names to strings");
}

TEST_F(Safetensors, RefusesValuesBeyondFloat32) {
  EXPECT_THAT([&] { read_pair<double>("F64", {1, 1e300}); },
              FailsWith(ErrorKind::file, "element 1 of tensor 't' is 1e+300"));
}

TEST_F(Safetensors, RefusesOtherFiles) {
  for (const char* header : {"", "[]", "{", R"({"a":1e999})", "{\"\xff\":1}"}) {
    expect_refused(file_of(header), "not a JSON object");
  }
  expect_refused(file_of(std::string(100'000, '[')), "nested too deeply");
  expect_refused(std::string(9, '\xff'), "header would take 18446744073709551615 bytes");
  expect_refused("PK\3\4 and so on", "not a safetensors file", "PyTorch");
  EXPECT_THAT([&] { io::read_safetensors(folder.path()); }, FailsWith(ErrorKind::file, "a folder"));
  EXPECT_THAT([&] { io::read_safetensors(folder / "absent"); },
              FailsWith(ErrorKind::file, "absent: cannot open: No such file"));
}

TEST_F(Safetensors, WritesNothingThatCouldNotBeRead) {
  const auto expect_unwritten = [&](const std::vector<Tensor>& tensors, const char* message) {
    const io::TensorFile file{tensors, {}};
    EXPECT_THAT([&] { io::write_safetensors(path, file); },
                FailsWith(ErrorKind::invalid_argument, path, message));
    EXPECT_FALSE(std::filesystem::exists(path));
  };
  expect_unwritten({{"a", {}, {1}}, {"a", {}, {2}}}, "'a' is taken");
  expect_unwritten({{"__metadata__", {}, {1}}}, "is taken");
  expect_unwritten({{"a", {2, 2}, {1}}}, "shape [2, 2], but 1 values");
  expect_unwritten({{"\xff", {}, {1}}}, "UTF-8");
}

}  // namespace
}  // namespace lamina::testing
