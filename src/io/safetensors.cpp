// A safetensors file is the length of a JSON header in 8 bytes, that header, and then the values of
// all tensors with no gaps. All of it is little-endian. The header reads:
//   {"__metadata__": {"key": "text"},
//    "0.bias": {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]}}

#include "io/safetensors.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "data/elements.h"
#include "data/file_errors.h"
#include "io/atomic_file.h"

namespace lamina::io {
namespace {

namespace fs = std::filesystem;
using data::ElementType;
using data::refuse;
using Json = nlohmann::json;

constexpr Index length_bytes = 8;
constexpr std::uint64_t most_header_bytes = 100'000'000;  // As in the Python package.
constexpr const char* metadata_key = "__metadata__";

constexpr data::TypeCode types[] = {
    {"F32", ElementType::f32},      {"F64", ElementType::f64}, {"F16", ElementType::f16},
    {"BF16", ElementType::bf16},    {"I8", ElementType::i8},   {"I16", ElementType::i16},
    {"I32", ElementType::i32},      {"I64", ElementType::i64}, {"U8", ElementType::u8},
    {"U16", ElementType::u16},      {"U32", ElementType::u32}, {"U64", ElementType::u64},
    {"BOOL", ElementType::boolean},
};

/// A plain file. InputStream will not do, as a header's length can start like gzip's magic.
class InputFile {
 public:
  explicit InputFile(const fs::path& path)
      : path_(path), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    // Asking by path could give the size of a newer file, saved since this one was opened.
    struct stat status = {};
    if (!file_ || fstat(fileno(file_.get()), &status) != 0) data::fail_to("open", path);
    if (!S_ISREG(status.st_mode)) {
      refuse(path, "is {}, not a safetensors file",
             S_ISDIR(status.st_mode) ? "a folder" : "a device or a pipe");
    }
    left_ = status.st_size;
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] Index left() const { return left_; }

  void read(std::span<char> bytes) {
    if (!bytes.empty() && std::fread(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
      if (std::ferror(file_.get()) != 0) data::fail_to("read", path_);
      refuse(path_, "was cut short while it was being read");
    }
    left_ -= std::ssize(bytes);
  }

  std::string read_up_to(Index count) {
    std::string bytes(std::min(count, left_), '\0');
    read(bytes);
    return bytes;
  }

 private:
  fs::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  Index left_ = 0;
};

/// What the header says of one tensor. Offsets count from the end of the header.
struct Entry {
  std::string name;
  ElementType type;
  std::vector<Index> shape;
  Index begin;
  Index end;
};

std::string read_header_text(InputFile& file) {
  const std::string start = file.read_up_to(length_bytes);
  if (std::ssize(start) < length_bytes) {
    refuse(file.path(), "cut short in its header: expected at least {} bytes, found {}",
           length_bytes, start.size());
  }
  const auto length = data::load<std::uint64_t>(start.data(), std::endian::little);
  if (length > most_header_bytes) {
    refuse(file.path(),
           "is not a safetensors file: its header would take {} bytes; it looks like {}", length,
           data::guess_contents(start));
  }
  if (std::cmp_greater(length, file.left())) {
    refuse(file.path(), "cut short in its header: expected {} bytes of JSON, found {}", length,
           file.left());
  }
  return file.read_up_to(static_cast<Index>(length));
}

/// Refuses what a parsed document would hide (repeated keys) or could not afford (deep nesting).
void check_structure(const fs::path& path, const std::string& text) {
  constexpr int deepest = 3;  // The header, a tensor, its shape.
  std::vector<std::set<std::string>> open_objects;
  const auto inspect = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (depth > deepest) refuse(path, "damaged header: its JSON is nested too deeply");
    if (event == object_start) open_objects.emplace_back();
    if (event == object_end) open_objects.pop_back();
    if (event == key && !open_objects.back().insert(parsed.get<std::string>()).second) {
      refuse(path, "damaged header: '{}' appears twice", parsed.get<std::string>());
    }
    // The parser rescans all that it has kept whenever an object ends, so let it keep none.
    return event != object_end;
  };
  std::ignore = Json::parse(text, inspect, /*allow_exceptions=*/false);
}

Json read_header(InputFile& file) {
  const std::string text = read_header_text(file);
  check_structure(file.path(), text);
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) refuse(file.path(), "damaged header: it is not a JSON object");
  return header;
}

std::map<std::string, std::string> parse_metadata(const fs::path& path, const Json& json) {
  if (json.is_null()) return {};
  if (!json.is_object() || !std::ranges::all_of(json, &Json::is_string)) {
    refuse(path, "damaged header: {} must map names to strings", metadata_key);
  }
  return json.get<std::map<std::string, std::string>>();
}

bool is_size(const Json& json) {
  return json.is_number_unsigned() && std::in_range<Index>(json.get<std::uint64_t>());
}

bool has_sizes(const Json& json, const char* key) {
  return json.contains(key) && json[key].is_array() && std::ranges::all_of(json[key], is_size);
}

Entry parse_entry(const fs::path& path, const std::string& name, const Json& json) {
  if (!json.contains("dtype") || !json["dtype"].is_string() || !has_sizes(json, "shape") ||
      !has_sizes(json, "data_offsets") || json["data_offsets"].size() != 2) {
    refuse(path, "damaged header: tensor '{}' needs a dtype, a shape and two data_offsets", name);
  }
  const auto dtype = json["dtype"].get<std::string>();
  const auto type = data::find_type(types, dtype);
  if (!type) refuse(path, "tensor '{}' has the unreadable type '{}'; save it as F32", name, dtype);

  const auto shape = json["shape"].get<std::vector<Index>>();
  const auto [begin, end] = json["data_offsets"].get<std::pair<Index, Index>>();
  if (data::byte_count(shape, *type) != end - begin) {
    refuse(path, "tensor '{}' is {} of shape [{}], which does not match its {} bytes", name, dtype,
           data::join_axes(shape, ", "), end - begin);
  }
  return {name, *type, shape, begin, end};
}

/// The entries, in order of offset, must cover the rest of the file exactly once.
void check_coverage(const InputFile& file, const std::vector<Entry>& entries) {
  Index covered = 0;
  for (const Entry& entry : entries) {
    if (entry.end > file.left()) {
      refuse(file.path(),
             "cut short: tensor '{}' ends past the end; expected {} bytes of values, found {}",
             entry.name, entries.back().end, file.left());
    }
    if (entry.begin != covered) {
      refuse(file.path(), "tensor '{}' {}: it starts at byte {}, not {}", entry.name,
             entry.begin < covered ? "overlaps another" : "follows a gap", entry.begin, covered);
    }
    covered = entry.end;
  }
  if (covered < file.left()) {
    refuse(file.path(), "has trailing bytes: expected {} bytes of values, found {}", covered,
           file.left());
  }
}

Tensor read_tensor(InputFile& file, const Entry& entry) {
  std::vector<float> values((entry.end - entry.begin) / data::size_of(entry.type));
  const auto source = [&](std::span<char> bytes) { file.read(bytes); };
  if (const auto overflow = data::decode(source, {entry.type, std::endian::little}, values)) {
    refuse(file.path(), "element {} of tensor '{}' is {}, beyond the range of float32",
           overflow->position, entry.name, overflow->value);
  }
  return {entry.name, entry.shape, std::move(values)};
}

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

Json describe(const fs::path& path, const TensorFile& file) {
  Json header = Json::object();
  if (!file.metadata.empty()) header[metadata_key] = file.metadata;
  Index offset = 0;
  for (const auto& [name, values] : file.doubles) {  // First, so that they are aligned.
    const Index end = offset + std::ssize(bytes_of<double>(values));
    header[name] = {{"dtype", "F64"}, {"shape", {values.size()}}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  for (const auto& [name, shape, values] : file.tensors) {
    const Index bytes = std::ssize(bytes_of<float>(values));
    require(name != metadata_key && !header.contains(name), "{}: the tensor name '{}' is taken",
            path.string(), name);
    require(data::byte_count(shape, ElementType::f32) == bytes,
            "{}: tensor '{}' has shape [{}], but {} values", path.string(), name,
            data::join_axes(shape, ", "), values.size());
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  return header;
}

/// Padded with spaces, so that a reader that maps the file finds the values aligned.
std::string header_text(const fs::path& path, const Json& header) {
  try {
    std::string text = header.dump();
    text.resize(round_up(std::ssize(text), 8), ' ');
    require(text.size() <= most_header_bytes, "{}: the header takes {} bytes, and the limit is {}",
            path.string(), text.size(), most_header_bytes);
    return text;
  } catch (const Json::type_error&) {
    fail(ErrorKind::invalid_argument, "{}: names and metadata must be UTF-8", path.string());
  }
}

}  // namespace

TensorFile read_safetensors(const fs::path& path, Doubles doubles) {
  InputFile file(path);
  const Json header = read_header(file);

  TensorFile contents;
  std::vector<Entry> entries;
  for (const auto& [name, json] : header.items()) {
    if (name == metadata_key) {
      contents.metadata = parse_metadata(path, json);
    } else {
      entries.push_back(parse_entry(path, name, json));
    }
  }
  std::ranges::sort(
      entries, {}, [](const Entry& entry) { return std::tie(entry.begin, entry.end, entry.name); });
  check_coverage(file, entries);

  for (const Entry& entry : entries) {
    if (doubles == Doubles::kept && entry.type == ElementType::f64) {
      std::vector<double>& values = contents.doubles[entry.name];
      values.resize((entry.end - entry.begin) / sizeof(double));
      file.read({reinterpret_cast<char*>(values.data()), values.size() * sizeof(double)});
    } else {
      contents.tensors.push_back(read_tensor(file, entry));
    }
  }
  return contents;
}

void write_safetensors(const fs::path& path, const TensorFile& file) {
  const std::string header = header_text(path, describe(path, file));
  const std::uint64_t length = header.size();
  std::vector<std::string_view> parts{bytes_of(std::span(&length, 1)), header};
  for (const auto& [name, values] : file.doubles) parts.push_back(bytes_of<double>(values));
  for (const Tensor& tensor : file.tensors) parts.push_back(bytes_of<float>(tensor.values));
  write_atomically(path, parts);
}

}  // namespace lamina::io
