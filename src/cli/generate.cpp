// The command that writes a synthetic data set.

#include <fmt/compile.h>

#include "commands.h"
#include "common.h"
#include "csv_file.h"

namespace lamina::cli {
namespace {

/// What is left unset keeps the set's own default.
struct GenerateSettings {
  std::string name, out;
  std::optional<Index> rows, features;
  std::optional<double> noise;
  std::uint64_t seed = 0;
};

void declare_generate(CLI::App& app, GenerateSettings& s) {
  app.add_option("NAME", s.name, "circles, himmelblau, saddle, polynomial or linear")->required();
  add_number<Index>(app, "--rows", s.rows, "1000 by default, 200 for polynomial, 120 for linear");
  add_number<Index>(app, "--features", s.features,
                    "Of polynomial (4 by default) or of linear (200)");
  add_number<double>(app, "--noise", s.noise, "The noise's deviation; each set has a default");
  add_number<std::uint64_t>(app, "--seed", s.seed, "Fixes the rows; 0 by default");
  app.add_option("--out", s.out, "Write the CSV here, not to standard output")->type_name("FILE");
}

template <class Options>
Dataset made_by(Dataset (*make)(const Options&), const GenerateSettings& s) {
  Options options;
  options.rows = s.rows.value_or(options.rows);
  options.noise = s.noise.value_or(options.noise);
  options.seed = s.seed;
  if constexpr (requires { options.features; }) {
    options.features = s.features.value_or(options.features);
  } else if (s.features) {
    refuse("--features does not apply to {}, which always has two", s.name);
  }
  return make(options);
}

Dataset named_set(const GenerateSettings& s) {
  if (s.name == "circles") return made_by(make_circles, s);
  if (s.name == "himmelblau") return made_by(make_himmelblau, s);
  if (s.name == "saddle") return made_by(make_saddle, s);
  if (s.name == "polynomial") return made_by(make_polynomial, s);
  if (s.name == "linear") return made_by(make_linear, s);
  refuse("there is no data set '{}'; name circles, himmelblau, saddle, polynomial or linear",
         s.name);
}

void write_set(const GenerateSettings& s) {
  if (!s.out.empty()) check_writable(s.out, {});
  const Dataset data = named_set(s);
  const Index features = data.features.cols();
  std::vector<std::string> headings;
  for (Index col = 1; col <= features; ++col) headings.push_back(fmt::format("x{}", col));
  headings.emplace_back("y");
  write_csv(s.out, headings, data.features.rows(),
            [&](fmt::memory_buffer& text, Index row, Index col) {
              const float value = col < features ? data.features(row, col) : data.targets(row, 0);
              fmt::format_to(fmt::appender(text), FMT_COMPILE("{}"), value);
            });
}

}  // namespace

void add_generate(CLI::App& app) {
  add_command(app, "generate", "Write a synthetic data set as CSV", declare_generate, write_set);
}

}  // namespace lamina::cli
