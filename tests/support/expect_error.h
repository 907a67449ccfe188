#pragma once

#include <gmock/gmock.h>

#include <string>

#include "lamina/error.h"

namespace lamina::testing {

/// Matches a function that throws an Error of this kind whose message holds every one of `parts`:
///   EXPECT_THAT([&] { Model::load(path); }, FailsWith(ErrorKind::file, "cut short"));
template <class... Parts>
auto FailsWith(ErrorKind kind, const Parts&... parts) {
  return ::testing::Throws<Error>(::testing::AllOf(
      ::testing::Property("kind", &Error::kind, kind),
      ::testing::Property("message", &Error::what, ::testing::HasSubstr(std::string(parts)))...));
}

}  // namespace lamina::testing
