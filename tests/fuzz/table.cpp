// Tables. Whatever is read must give a schema and finite values of its shape, or be refused.

#include <algorithm>
#include <cmath>

#include "fuzz/input_file.h"
#include "lamina/lamina.h"

namespace {

void insist(bool condition) {
  if (!condition) std::abort();
}

bool all_finite(const lamina::Matrix& matrix) {
  return std::ranges::all_of(matrix.values(), [](float value) { return std::isfinite(value); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace lamina;  // NOLINT(google-build-using-namespace)
  // The size picks the options, so that any CSV file is a seed as it is.
  TableOptions options = {.targets = {"0"}, .dates = static_cast<DateOrder>(size % 3)};
  if (size % 5 < 2) options.header = size % 5 == 0;
  if (size % 7 == 0) options.missing = {"-1", "x"};
  const Labelled labelled = {read_table(testing::file_of({data, size}), options), {"0"}};
  insist(labelled.table.rows() > 0);

  Remarks remarks;
  const Schema inferred = infer_schema(labelled, {.exact_text = size % 11 == 0}, &remarks);
  const std::vector<Index> rows = inferred.labelled_rows(labelled, &remarks);
  const Schema schema = inferred.fitted(labelled, std::span(rows).first((rows.size() + 1) / 2));
  const Dataset encoded = schema.encode(labelled, rows, &remarks);
  insist(encoded.features.cols() == schema.inputs() && all_finite(encoded.features));
  insist(all_finite(encoded.targets));
  for (const float label : encoded.targets.values()) {
    insist(schema.classes().empty() ||
           (label >= 0 && label < static_cast<float>(schema.outputs())));
  }
  return 0;
} catch (const lamina::Error&) {
  return 0;
}
