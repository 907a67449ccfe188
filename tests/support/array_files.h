#pragma once

// The bytes of IDX and NPY files, to be saved with write_file(). Only gzipped() needs zlib.

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "lamina/matrix.h"

namespace lamina::testing {

template <class T>
std::string bytes_of(const std::vector<T>& values, std::endian order = std::endian::little) {
  std::string bytes;
  for (const T value : values) {
    auto element = std::bit_cast<std::array<char, sizeof(T)>>(value);
    if (order != std::endian::native) std::ranges::reverse(element);
    bytes.append(element.data(), element.size());
  }
  return bytes;
}

template <class T>
constexpr char idx_type_code() {
  if constexpr (std::is_same_v<T, std::uint8_t>) return 0x08;
  if constexpr (std::is_same_v<T, std::int8_t>) return 0x09;
  if constexpr (std::is_same_v<T, std::int16_t>) return 0x0B;
  if constexpr (std::is_same_v<T, std::int32_t>) return 0x0C;
  if constexpr (std::is_same_v<T, float>) return 0x0D;
  if constexpr (std::is_same_v<T, double>) return 0x0E;
}

/// As in `idx_bytes<std::uint8_t>({2, 28, 28}, pixels)`.
template <class T>
std::string idx_bytes(const std::vector<Index>& shape, const std::vector<T>& values) {
  const std::vector<std::uint32_t> axes(shape.begin(), shape.end());
  return std::string{0, 0, idx_type_code<T>(), static_cast<char>(shape.size())} +
         bytes_of(axes, std::endian::big) + bytes_of(values, std::endian::big);
}

/// All that comes before the values of an NPY file, around any text at all.
inline std::string npy_header(std::string text, char version = 1) {
  const std::size_t length_size = version == 1 ? 2 : 4;
  while ((8 + length_size + text.size() + 1) % 64 != 0) text += ' ';
  text += '\n';
  return std::string("\x93NUMPY") + version + '\0' +
         bytes_of<std::uint64_t>({text.size()}).substr(0, length_size) + text;
}

struct NpyOptions {
  std::endian order = std::endian::little;
  bool fortran_order = false;  ///< Only sets the flag: values are written in the order given.
  char version = 1;
  std::string type = {};  ///< Replaces the code that follows from T, as "f2" for std::uint16_t.
};

template <class T>
std::string npy_type_code() {
  if (std::is_same_v<T, bool>) return "b1";
  if (std::is_floating_point_v<T>) return "f" + std::to_string(sizeof(T));
  return (std::is_signed_v<T> ? "i" : "u") + std::to_string(sizeof(T));
}

/// As in `npy_bytes<std::int64_t>({3}, {0, 2, 1})`.
template <class T>
std::string npy_bytes(const std::vector<Index>& shape, const std::vector<T>& values,
                      const NpyOptions& options = {}) {
  std::string text = options.order == std::endian::big ? "{'descr': '>" : "{'descr': '<";
  text += options.type.empty() ? npy_type_code<T>() : options.type;
  text += "', 'fortran_order': ";
  text += options.fortran_order ? "True" : "False";
  text += ", 'shape': (";
  for (const Index axis : shape) text += std::to_string(axis) + ", ";
  return npy_header(text + "), }", options.version) + bytes_of(values, options.order);
}

inline std::string npy_bytes(const Matrix& matrix) {
  return npy_bytes<float>({matrix.rows(), matrix.cols()},
                          {matrix.values().begin(), matrix.values().end()});
}

inline std::string gzipped(std::string bytes) {
  constexpr int gzip_wrapper = 16;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, MAX_WBITS + gzip_wrapper, MAX_MEM_LEVEL,
               Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("deflate failed");
  return packed;
}

}  // namespace lamina::testing
