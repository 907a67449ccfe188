// An IDX file is two zero bytes, a type code, the number of axes, each axis as a 32-bit length, and
// then the values in C order. All of it is big-endian.

#include "data/idx.h"

#include <cstdint>

namespace lamina::data {
namespace {

constexpr TypeCode idx_types[] = {
    {"\x08", ElementType::u8},  {"\x09", ElementType::i8},  {"\x0b", ElementType::i16},
    {"\x0c", ElementType::i32}, {"\x0d", ElementType::f32}, {"\x0e", ElementType::f64},
};

}  // namespace

std::optional<ArrayLayout> read_idx_header(InputStream& stream, std::string_view magic) {
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0) return std::nullopt;
  const auto type = find_type(idx_types, magic.substr(2, 1));
  if (!type) return std::nullopt;

  std::vector<Index> shape(static_cast<unsigned char>(magic[3]));
  for (Index& axis : shape) {
    axis = load<std::uint32_t>(stream.read_header(4).data(), std::endian::big);
  }
  return ArrayLayout{shape, {*type, std::endian::big}};
}

}  // namespace lamina::data
