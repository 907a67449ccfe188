#include "plot/markup.h"

#include <utf8proc.h>

#include <algorithm>

namespace lamina::plot {
namespace {

/// Takes the first character off `text`, and gives its markup.
std::string_view take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code);
  const std::string_view bytes = text.substr(0, std::max<utf8proc_ssize_t>(length, 1));
  text.remove_prefix(bytes.size());
  if (length < 0 || code == 0xFFFE || code == 0xFFFF) return "\uFFFD";
  if (utf8proc_category(code) == UTF8PROC_CATEGORY_CC) return " ";
  switch (code) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    case '\'': return "&#39;";
    default: return bytes;
  }
}

}  // namespace

std::string escaped(std::string_view text, Index most) {
  std::string markup;
  for (Index count = 1; !text.empty(); ++count) {
    const std::string_view character = take_character(text);
    if (count >= most && !text.empty()) return markup + "…";
    markup += character;
  }
  return markup;
}

Index shown_length(std::string_view text, Index most) {
  Index count = 0;
  for (; !text.empty() && count < most; ++count) take_character(text);
  return count;
}

}  // namespace lamina::plot
