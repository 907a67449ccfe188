#include <string>

#include "data/array_values.h"
#include "data/file_errors.h"
#include "data/idx.h"
#include "data/input_stream.h"
#include "data/npy.h"
#include "lamina/data.h"

namespace lamina {
namespace data {
namespace {

[[noreturn]] void refuse_format(const std::filesystem::path& path, std::string_view contents) {
  refuse(path, "looks like {}; only IDX and NPY files, plain or gzipped, are readable", contents);
}

Array read_body(InputStream& stream, const ArrayLayout& layout) {
  return {read_values(stream, layout), layout.encoding.type == ElementType::pixel,
          is_integral(layout.encoding.type)};
}

Array read_array(const std::filesystem::path& path, ElementType idx_bytes) {
  std::error_code left_to_open;
  if (std::filesystem::is_directory(path, left_to_open)) refuse_format(path, "a folder");

  InputStream stream(path);
  const std::string magic = stream.read_up_to(4);
  if (auto layout = read_idx_header(stream, magic)) {
    if (layout->encoding.type == ElementType::u8) layout->encoding.type = idx_bytes;
    return read_body(stream, *layout);
  }
  if (const auto layout = read_npy_header(stream, magic)) {
    return read_body(stream, *layout);
  }
  if (magic.size() < 4) stream.finish();  // Gzip data that is cut short is not an empty file.
  refuse_format(path, guess_contents(magic + stream.read_up_to(256)));
}

}  // namespace
}  // namespace data

Array read_features(const std::filesystem::path& path) {
  return data::read_array(path, data::ElementType::pixel);
}

Array read_targets(const std::filesystem::path& path) {
  return data::read_array(path, data::ElementType::u8);
}

}  // namespace lamina
