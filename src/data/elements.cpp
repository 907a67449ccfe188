#include "data/elements.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/half_precision.h"

namespace lamina::data {
namespace {

// Small enough to stay in L2 between the read and the conversion.
constexpr Index chunk_bytes = Index{256} << 10;

struct Boolean {
  std::uint8_t byte;
  explicit operator float() const { return byte == 0 ? 0.0f : 1.0f; }
};

struct Pixel {
  std::uint8_t byte;
  explicit operator float() const { return static_cast<float>(byte) / 255.0f; }
};

struct Bfloat {
  std::uint16_t bits;
  explicit operator float() const { return from_bf16(bits); }
};

struct Half {
  std::uint16_t bits;
  explicit operator float() const { return from_f16(bits); }
};

template <class T, class Value>
void convert(const char* bytes, std::endian order, std::span<Value> values) {
  using Step = std::conditional_t<std::is_arithmetic_v<T>, Value, float>;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<Step>(load<T>(bytes + i * sizeof(T), order));
  }
}

struct Traits {
  Index size;
  void (*convert)(const char* bytes, std::endian order, std::span<float> values);
  void (*widen)(const char* bytes, std::endian order, std::span<double> values);
};

template <class T>
constexpr Traits traits_of{sizeof(T), convert<T, float>, convert<T, double>};

Traits traits(ElementType type) {
  switch (type) {
    case ElementType::boolean: return traits_of<Boolean>;
    case ElementType::pixel: return traits_of<Pixel>;
    case ElementType::u8: return traits_of<std::uint8_t>;
    case ElementType::u16: return traits_of<std::uint16_t>;
    case ElementType::u32: return traits_of<std::uint32_t>;
    case ElementType::u64: return traits_of<std::uint64_t>;
    case ElementType::i8: return traits_of<std::int8_t>;
    case ElementType::i16: return traits_of<std::int16_t>;
    case ElementType::i32: return traits_of<std::int32_t>;
    case ElementType::i64: return traits_of<std::int64_t>;
    case ElementType::f16: return traits_of<Half>;
    case ElementType::bf16: return traits_of<Bfloat>;
    case ElementType::f32: return traits_of<float>;
    case ElementType::f64: return traits_of<double>;
  }
  std::unreachable();
}

std::optional<Overflow> find_overflow(const char* bytes, Encoding encoding,
                                      std::span<const float> values) {
  if (encoding.type != ElementType::f64) return std::nullopt;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (!std::isinf(values[i])) continue;
    const auto stored = load<double>(bytes + i * sizeof(double), encoding.order);
    if (std::isfinite(stored)) return Overflow{i, stored};
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElementType> find_type(std::span<const TypeCode> table, std::string_view code) {
  const auto row = std::ranges::find(table, code, &TypeCode::code);
  if (row == table.end()) return std::nullopt;
  return row->type;
}

bool is_integral(ElementType type) {
  using enum ElementType;
  return type != f16 && type != bf16 && type != f32 && type != f64;
}

bool fits_float(ElementType type) { return type == ElementType::f32 || size_of(type) <= 2; }

Index size_of(ElementType type) { return traits(type).size; }

std::optional<Index> byte_count(std::span<const Index> shape, ElementType type) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  Index bytes = size_of(type);
  for (const Index axis : shape) {
    if (axis < 0 || bytes > std::numeric_limits<Index>::max() / axis) return std::nullopt;
    bytes *= axis;
  }
  return bytes;
}

std::optional<Overflow> decode(const ByteSource& source, Encoding encoding,
                               std::span<float> values) {
  if (encoding.type == ElementType::f32 && encoding.order == std::endian::native) {
    source({reinterpret_cast<char*>(values.data()), values.size_bytes()});
    return std::nullopt;
  }
  const Traits element = traits(encoding.type);
  const Index count = std::ssize(values);
  const Index chunk_count = std::min(count, chunk_bytes / element.size);
  std::vector<char> bytes(chunk_count * element.size);
  for (Index first = 0; first < count; first += chunk_count) {
    const std::span chunk = values.subspan(first, std::min(chunk_count, count - first));
    source({bytes.data(), chunk.size() * element.size});
    element.convert(bytes.data(), encoding.order, chunk);
    if (const auto overflow = find_overflow(bytes.data(), encoding, chunk)) {
      return Overflow{first + overflow->position, overflow->value};
    }
  }
  return std::nullopt;
}

void widen(const char* bytes, Encoding encoding, std::span<double> values) {
  traits(encoding.type).widen(bytes, encoding.order, values);
}

}  // namespace lamina::data
