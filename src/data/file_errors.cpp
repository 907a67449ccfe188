#include "data/file_errors.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace lamina::data {
namespace {

struct Signature {
  std::string_view magic;
  std::string_view contents;
};

constexpr Signature signatures[] = {
    {"PK\x03\x04", "a ZIP archive, such as an .xlsx, an .npz or a PyTorch .pt file"},
    {"\xff\xfe", "text in UTF-16"},
    {"\xfe\xff", "text in UTF-16"},
    {"\x93NUMPY", "an NPY file"},
    {"\x89HDF", "an HDF5 file"},
    {"PAR1\x15", "a Parquet file"},
    {"\x80\x02", "a Python pickle"},
    {"\x80\x03", "a Python pickle"},
    {"\x80\x04", "a Python pickle"},
    {"\x80\x05", "a Python pickle"},
    {"\x1f\x8b", "gzip data"},
    {"BZh", "bzip2 data"},
    {"\xfd\x37zXZ", "xz data"},
    {"\x28\xb5\x2f\xfd", "zstd data"},
};

bool is_text(unsigned char byte) {
  return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

}  // namespace

void fail_to(std::string_view action, const std::filesystem::path& path) {
  const int reason = errno;
  refuse(path, "cannot {}: {}", action, std::generic_category().message(reason));
}

// fmt::join would do, but in fmt 9 it can draw a false -Wstringop-overflow from GCC at -O3.
std::string join_axes(std::span<const Index> shape, std::string_view separator) {
  std::string text;
  for (const Index axis : shape) text += fmt::format("{}{}", text.empty() ? "" : separator, axis);
  return text;
}

std::string_view guess_contents(std::string_view start) {
  if (start.empty()) return "an empty file";
  for (const auto& [magic, contents] : signatures) {
    if (start.starts_with(magic)) return contents;
  }
  return std::ranges::all_of(start, is_text) ? "text, such as CSV" : "some other binary format";
}

bool may_be_text(std::string_view start) {
  return !start.empty() && std::ranges::none_of(signatures, [&](const Signature& signature) {
    return start.starts_with(signature.magic);
  });
}

}  // namespace lamina::data
