#include "tables.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bindings.h"
#include "interpreter.h"
#include "lamina/schema.h"
#include "lamina/table.h"
#include "results.h"

namespace lamina::python {
namespace {

/// A name, the values, the texts that they stand for if any, and whether those are verbatim.
using GivenColumn = std::tuple<std::string, nb::ndarray<const double, nb::ndim<1>, nb::device::cpu>,
                               std::vector<std::string>, bool>;

Table table_of(const std::vector<GivenColumn>& given, Index rows, const std::string& source) {
  std::vector<ColumnView> columns;
  for (const auto& [name, values, texts, verbatim] : given) {
    if (std::cmp_not_equal(values.size(), rows))
      throw Error(ErrorKind::invalid_argument, "the columns of " + source + " differ in length");
    columns.push_back({name, values.data(), values.stride(0), texts, verbatim});
  }
  return without_gil([&](Interpreter&) { return make_table(columns, rows, source); });
}

/// Whether the command line would take this column of numbers for classes.
bool holds_classes(const Table& labels) {
  return without_gil([&](Interpreter&) {
    return !infer_schema({labels, {}, labels}, {.numeric = {"0"}}).classes().empty();
  });
}

nb::tuple encode_features(const Schema& schema, const Table& table) {
  Remarks remarks;
  Matrix features =
      without_gil([&](Interpreter&) { return schema.encode_features(table, {}, &remarks); });
  return nb::make_tuple(to_numpy(std::move(features)), to_python(remarks));
}

nb::object encode_targets(const Schema& schema, const Table& labels) {
  return to_numpy(
      without_gil([&](Interpreter&) { return schema.encode_targets({labels, {}, labels}); }));
}

}  // namespace

void bind_tables(nb::module_& module) {
  module.def("would_blur", would_blur);

  nb::class_<Table>(module, "Table")
      .def_static("make", on_tables(table_of))
      .def("holds_classes", on_tables(holds_classes));

  nb::class_<Schema>(module, "Schema")
      .def("classes",
           [](const Schema& schema) {
             return std::vector(schema.classes().begin(), schema.classes().end());
           })
      .def("categories",
           [](const Schema& schema) {
             nb::dict categories;
             for (const Column& column : schema.features)
               categories[column.name.c_str()] = column.categories;
             return categories;
           })
      .def("target_means",
           [](const Schema& schema) {
             nb::list means;
             for (const Column& column : schema.targets) means.append(column.mean);
             return means;
           })
      .def("encode_features", on_tables(encode_features))
      .def("encode_targets", on_tables(encode_targets));
}

}  // namespace lamina::python
