#pragma once

// Runs the lamina program that was built beside the tests.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "support/array_files.h"
#include "support/samples.h"
#include "support/temporary_folder.h"

namespace lamina::testing {

struct Finished {
  int status;
  std::string out;
  std::string err;

  [[nodiscard]] nlohmann::json json() const {
    EXPECT_EQ(status, 0) << err;
    return nlohmann::json::parse(out);
  }
};

inline void PrintTo(const Finished& run, std::ostream* out) {
  *out << "status " << run.status << ", stdout:\n" << run.out << "stderr:\n" << run.err;
}

/// A folder to run commands in.
class Workspace : public TemporaryFolder {
 public:
  /// `before` is shell text that comes before the program, such as variables to set.
  [[nodiscard]] Finished run(const std::string& arguments, const std::string& before = "") const {
    return run_program("lamina", arguments, before);
  }

  /// The same for any other program of the build.
  [[nodiscard]] Finished run_program(const std::string& name, const std::string& arguments,
                                     const std::string& before = "") const {
    const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
    const std::string command = "cd '" + path().string() + "' && " + before + " '" +
                                program.string() + "' " + arguments + " >stdout.txt 2>stderr.txt";
    const int status = std::system(command.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(*this / "stdout.txt"),
            read_file(*this / "stderr.txt")};
  }

  void put(const std::string& name, const Matrix& matrix) const {
    write_file(*this / name, npy_bytes(matrix));
  }

  /// Saves x.npy and y.npy.
  void put(const Dataset& data) const {
    put("x.npy", data.features);
    put("y.npy", data.targets);
  }
};

/// An orderly failure, whose last line is one message that holds every one of `parts`.
template <class... Parts>
auto IsRefused(const Parts&... parts) {
  using namespace ::testing;  // NOLINT(google-build-using-namespace)
  return AllOf(Field("status", &Finished::status, AnyOf(1, 2)), Field("out", &Finished::out, ""),
               Field("err", &Finished::err,
                     AllOf(ContainsRegex("(^|\n)lamina: [^\n]*\n$"), HasSubstr(parts)...)));
}

}  // namespace lamina::testing
