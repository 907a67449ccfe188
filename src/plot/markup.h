#pragma once

// Text for SVG and HTML.

#include <fmt/format.h>

#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "lamina/matrix.h"

namespace lamina::plot {

/// `text` as it must be written in an element or a quoted attribute to be shown as it is. Control
/// characters become spaces, bytes that are not UTF-8 become U+FFFD, and past `most` characters it
/// ends in an ellipsis.
std::string escaped(std::string_view text, Index most = 1000);

/// How many characters `escaped` shows.
Index shown_length(std::string_view text, Index most);

template <class... Args>
void append(std::string& markup, fmt::format_string<Args...> format, Args&&... args) {
  fmt::format_to(std::back_inserter(markup), format, std::forward<Args>(args)...);
}

}  // namespace lamina::plot
