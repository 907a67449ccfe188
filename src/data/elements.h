#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "lamina/matrix.h"

namespace lamina::data {

/// How a file stores one number. A pixel is an unsigned byte that stands for itself over 255.
enum class ElementType {
  boolean,
  pixel,
  u8,
  u16,
  u32,
  u64,
  i8,
  i16,
  i32,
  i64,
  f16,
  bf16,
  f32,
  f64
};

struct Encoding {
  ElementType type;
  std::endian order = std::endian::little;
};

/// One row of a file format's table of element types.
struct TypeCode {
  std::string_view code;
  ElementType type;
};

std::optional<ElementType> find_type(std::span<const TypeCode> table, std::string_view code);

bool is_integral(ElementType type);

/// Whether float32 holds every value of the type.
bool fits_float(ElementType type);

/// The bytes that an array takes, or nothing for a negative axis or more than an Index counts.
std::optional<Index> byte_count(std::span<const Index> shape, ElementType type);

Index size_of(ElementType type);

/// The value stored at `bytes`, which need no alignment.
template <class T>
T load(const char* bytes, std::endian order) {
  std::array<char, sizeof(T)> native;
  if (order == std::endian::native) {
    std::copy_n(bytes, sizeof(T), native.begin());
  } else {
    std::reverse_copy(bytes, bytes + sizeof(T), native.begin());
  }
  return std::bit_cast<T>(native);
}

/// Fills its argument with a file's next bytes, or throws.
using ByteSource = std::function<void(std::span<char>)>;

/// A finite value that float32 could only hold as an infinity.
struct Overflow {
  Index position;
  double value;
};

/// Fills `values` with the next elements of `source`, each rounded to the nearest float32, through
/// a buffer of fixed size. Stops at the first overflow.
[[nodiscard]] std::optional<Overflow> decode(const ByteSource& source, Encoding encoding,
                                             std::span<float> values);

/// Fills `values` with the elements at `bytes`. Only integers beyond 2⁵³ are rounded.
void widen(const char* bytes, Encoding encoding, std::span<double> values);

}  // namespace lamina::data
