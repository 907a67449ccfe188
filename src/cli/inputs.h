#pragma once

// Reading rows for a model, so that the same data means the same whichever way it was saved.

#include <map>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "columns.h"
#include "lamina/lamina.h"

namespace lamina::cli {

/// The files of one set of rows. An empty path is no file.
struct Source {
  std::string data;
  std::string labels = {};
  std::string weights = {};
  std::vector<std::string> targets = {};  ///< Columns of the labels, or else of the data.

  [[nodiscard]] std::string name() const {
    return labels.empty() ? data : data + " with " + labels;
  }
};

using FileContents = std::variant<Array, Table>;

/// Reads a command's files, and keeps the remarks on them.
class Reader {
 public:
  Reader(TableOptions options, int threads) : options_(std::move(options)) {
    options_.threads = threads;
  }

  /// `targets`, and those that `columns` names, are columns of this file.
  FileContents read(const std::string& path, Contents contents,
                    std::vector<std::string> targets = {}, const SchemaOptions& columns = {});

  /// Empty for an empty path.
  Matrix weights(const std::string& path);

  Matrix features_for(const Model& model, const std::string& path);
  /// Without the rows of a table that have no target. `labels_option` is for a message.
  Dataset rows_for(const Model& model, const Loss& loss, const Source& source,
                   std::string_view labels_option);
  /// The same, before any encoding, for models whose schemas are fitted to other rows.
  Samples samples_for(const Model& model, const Loss& loss, const Source& source,
                      std::string_view labels_option);

  /// Reads all that follows as the schema's own table was read.
  void follow(const Schema& schema) { options_ = schema.table_options(options_); }

  Notes notes;

 private:
  Matrix array_for(const Model& model, const std::string& path);
  Table table_for(const Schema& schema, const Source& source);
  Dataset arrays_for(const Model& model, const Loss& loss, const Source& source);
  Labelled tables_for(const Model& model, const Loss& loss, const Source& source);

  TableOptions options_;
};

/// Whether these features are bytes that were divided by 255, or bytes as they are. A model with
/// this among its notes gets later files to match.
std::map<std::string, std::string> byte_scale_note(const Array& features);

/// `path` stands for an array in messages.
Table as_table(FileContents contents, const std::string& path);

/// The weights of some of a table's rows. Empty if `weights` is.
Matrix weights_of(std::span<const Index> rows, const Matrix& weights, Index table_rows);

}  // namespace lamina::cli
