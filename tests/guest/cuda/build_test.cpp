// What nvcc has put in the backend, which needs no GPU to see.

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <set>
#include <sstream>

#include "support/temporary_folder.h"

namespace lamina::testing {
namespace {

enum class Code : std::uint16_t { ptx = 1, machine = 2 };

using Codes = std::set<std::pair<Code, int>>;

/// From the headers of the fat binaries in a file, and of each of their entries.
Codes codes_in(const std::string& file) {
  const auto read = [&]<class T>(T value, std::size_t at) {
    std::memcpy(&value, file.substr(at, sizeof value).data(), sizeof value);
    return value;
  };
  const std::string_view header("\x50\xED\x55\xBA\x01\x00\x10\x00", 8);
  Codes codes;
  for (std::size_t at = file.find(header); at != std::string::npos; at = file.find(header, at)) {
    const std::size_t end = at + 16 + read(std::uint64_t{}, at + 8);
    for (at += 16; at < end; at += read(std::uint32_t{}, at + 4) + read(std::uint64_t{}, at + 8))
      codes.emplace(read(Code::ptx, at), read(int{}, at + 28));
  }
  return codes;
}

TEST(Backend, HoldsMachineCodeAndPtxForJustTheArchitecturesThatWereAskedFor) {
  Codes want;
  std::istringstream names(LAMINA_ARCHITECTURES);
  for (std::string name; names >> name;) {
    if (name.starts_with("all") || name == "native") GTEST_SKIP() << "nvcc chose the architectures";
    if (!name.ends_with("-real")) want.emplace(Code::ptx, std::stoi(name));
    if (!name.ends_with("-virtual")) want.emplace(Code::machine, std::stoi(name));
  }
  EXPECT_EQ(codes_in(read_file(LAMINA_BACKEND)), want);
}

}  // namespace
}  // namespace lamina::testing
