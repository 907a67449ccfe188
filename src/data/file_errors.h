#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "lamina/matrix.h"

namespace lamina::data {

/// Throws a file Error whose message is the path, a colon and then `message`.
template <class... Args>
[[noreturn]] void refuse(const std::filesystem::path& path, fmt::format_string<Args...> message,
                         Args&&... args) {
  fail(ErrorKind::file, "{}: {}", path.string(), fmt::format(message, std::forward<Args>(args)...));
}

/// Throws a file Error such as "PATH: cannot open: Permission denied", with the reason in errno.
[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path);

/// The axes of a shape with `separator` between them, for a message.
std::string join_axes(std::span<const Index> shape, std::string_view separator);

/// What a file that starts with these bytes seems to be, for a message: "a ZIP archive".
std::string_view guess_contents(std::string_view start);

/// Whether these first bytes of a file are some, and have no other format's signature.
bool may_be_text(std::string_view start);

}  // namespace lamina::data
