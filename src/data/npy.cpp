// An NPY file is "\x93NUMPY", a two-byte version, the length of a Python dictionary such as
//   {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }
// then that dictionary, and then the values.

#include "data/npy.h"

#include <charconv>
#include <cstdint>
#include <string>

#include "data/file_errors.h"

namespace lamina::data {
namespace {

// NumPy writes about a hundred bytes for an array of numbers.
constexpr Index most_header_bytes = Index{1} << 20;

constexpr TypeCode npy_types[] = {
    {"b1", ElementType::boolean}, {"u1", ElementType::u8},  {"u2", ElementType::u16},
    {"u4", ElementType::u32},     {"u8", ElementType::u64}, {"i1", ElementType::i8},
    {"i2", ElementType::i16},     {"i4", ElementType::i32}, {"i8", ElementType::i64},
    {"f2", ElementType::f16},     {"f4", ElementType::f32}, {"f8", ElementType::f64},
};

std::string_view name_of_unreadable(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return "an object array";
    case 'S':
    case 'U': return "a string array";
    case 'V': return "an array of raw bytes";
    case 'c': return "a complex array";
    case 'f': return "an extended-precision array";
    case 'M':
    case 'm': return "an array of dates or times";
    default: return "an array of unknown type";
  }
}

/// The start of `text`, as far as it is fit for a one-line message.
std::string_view excerpt(std::string_view text) {
  const auto unprintable = [](char c) { return c < ' ' || c > '~'; };
  text = text.substr(0, 24);
  return {text.begin(), std::ranges::find_if(text, unprintable)};
}

class HeaderParser {
 public:
  HeaderParser(const std::filesystem::path& path, std::string_view text)
      : path_(path), rest_(text) {}

  ArrayLayout parse() {
    std::optional<Encoding> encoding;
    std::optional<bool> fortran_order;
    std::optional<std::vector<Index>> shape;
    parse_list("{", "}", [&] {
      if (take_key("descr")) {
        encoding = parse_encoding();
      } else if (take_key("fortran_order")) {
        fortran_order = parse_boolean();
      } else if (take_key("shape")) {
        shape = parse_shape();
      } else {
        refuse_syntax("'descr', 'fortran_order' or 'shape'");
      }
    });
    skip_spaces();
    if (!rest_.empty()) refuse_syntax("the end");
    if (!encoding || !fortran_order || !shape) {
      refuse(path_, "damaged NPY header: it needs 'descr', 'fortran_order' and 'shape'");
    }
    return {*shape, *encoding, *fortran_order};
  }

 private:
  template <class ParseItem>
  void parse_list(std::string_view open, std::string_view close, ParseItem parse_item) {
    expect(open);
    while (!take(close)) {
      parse_item();
      if (take(close)) return;
      expect(",");
    }
  }

  Encoding parse_encoding() {
    if (take("[")) refuse_type("a structured array");
    const std::string_view descr = parse_string();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto type = find_type(npy_types, code);
    if (!type) refuse_type(fmt::format("{} ('{}')", name_of_unreadable(code), excerpt(descr)));
    if (descr.starts_with('<')) return {*type, std::endian::little};
    return {*type, descr.starts_with('>') ? std::endian::big : std::endian::native};
  }

  std::vector<Index> parse_shape() {
    std::vector<Index> shape;
    parse_list("(", ")", [&] { shape.push_back(parse_length()); });
    return shape;
  }

  Index parse_length() {
    skip_spaces();
    Index length = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
    if (error != std::errc{} || length < 0) refuse_syntax("the length of an axis");
    rest_.remove_prefix(end - rest_.data());
    take("L");  // Python 2 marks its long integers.
    return length;
  }

  bool parse_boolean() {
    if (take("True")) return true;
    if (take("False")) return false;
    refuse_syntax("True or False");
  }

  std::string_view parse_string() {
    const bool single_quoted = take("'");
    if (!single_quoted && !take("\"")) refuse_syntax("a string");
    const std::size_t length = rest_.find(single_quoted ? '\'' : '"');
    if (length == std::string_view::npos) refuse_syntax("a closing quote");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool take_key(std::string_view key) {
    if (!take(fmt::format("'{}'", key)) && !take(fmt::format("\"{}\"", key))) return false;
    expect(":");
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse_syntax(fmt::format("'{}'", token));
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void refuse_syntax(std::string_view expected) const {
    refuse(path_, "damaged NPY header: expected {} at '{}'", expected, excerpt(rest_));
  }

  [[noreturn]] void refuse_type(std::string_view contents) const {
    refuse(path_, "holds {}; save plain numbers instead, as with astype('float32')", contents);
  }

  const std::filesystem::path& path_;
  std::string_view rest_;
};

Index read_header_length(InputStream& stream) {
  const std::string version = stream.read_header(2);
  const unsigned major = static_cast<unsigned char>(version[0]);
  const unsigned minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    refuse(stream.path(), "has NPY version {}.{}; 1.0, 2.0 and 3.0 are readable", major, minor);
  }
  if (major == 1) return load<std::uint16_t>(stream.read_header(2).data(), std::endian::little);
  return load<std::uint32_t>(stream.read_header(4).data(), std::endian::little);
}

}  // namespace

std::optional<ArrayLayout> read_npy_header(InputStream& stream, std::string_view magic) {
  if (magic != "\x93NUM" || stream.read_header(2) != "PY") return std::nullopt;
  const Index length = read_header_length(stream);
  if (length > most_header_bytes) {
    refuse(stream.path(), "damaged NPY header: it claims {} bytes, and the limit is {}", length,
           most_header_bytes);
  }
  return HeaderParser(stream.path(), stream.read_header(length)).parse();
}

}  // namespace lamina::data
