#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "lamina/data.h"
#include "lamina/export.h"

namespace lamina {

/// Sentences for the user about what was decided, filled in or left out.
using Remarks = std::vector<std::string>;

/// How 01/02/2024 is meant.
enum class DateOrder { unknown, day_first, month_first };

/// Whatever is left unset is worked out from the file, and refused where the file leaves it open.
struct TableOptions {
  /// The columns to be predicted, by name or position. Their numbers keep their spelling, so that
  /// a class 007 is not predicted as 7.
  std::vector<std::string> targets = {};
  /// Others whose numbers keep theirs, so that the codes 250.1 and 250.10 stay apart.
  std::vector<std::string> categorical = {};
  /// Names that the header is likely to hold. Like `targets`, they help to find it.
  std::vector<std::string> names = {};
  std::optional<bool> header = {};
  std::optional<char> separator = {};
  std::optional<char> decimal = {};  ///< '.' or ','.
  DateOrder dates = DateOrder::unknown;
  /// Spellings of a gap beyond the usual ones, such as "-999".
  std::vector<std::string> missing = {};
  int threads = 0;  ///< 0: all that the process may use.
  /// Texts that are known to be data, and so are no header and no row of totals. Codes among them
  /// keep their spelling.
  std::vector<std::string> values = {};
  /// Whether 1.234 is refused where nothing shows the decimal mark, as 1,234 always is.
  bool doubts_points = false;
};

struct TableState;

/// Cells that are numbers in double, texts or gaps. A Schema turns them into a Dataset. A table
/// never changes, so copies share their cells and any number of threads may read it.
class LAMINA_API Table {
 public:
  static constexpr Index most_columns = 100'000;
  static constexpr Index most_cell_bytes = Index{1} << 20;
  static constexpr Index most_row_bytes = Index{64} << 20;

  /// A copy of host memory, with no names. A NaN is a gap. `source` stands for it in messages.
  explicit Table(MatrixView values, std::string source = "the table");

  [[nodiscard]] Index rows() const;
  [[nodiscard]] Index cols() const;
  /// One for each column, or none if there was no header.
  [[nodiscard]] const std::vector<std::string>& names() const;
  /// The column of that name, in any letter case, or else at that position, counted from 0.
  [[nodiscard]] Index find(std::string_view name_or_position) const;

  /// NaN unless the cell is a number.
  [[nodiscard]] double number(Index row, Index col) const;
  /// Empty for a gap.
  [[nodiscard]] std::string text(Index row, Index col) const;

  /// Which line gave the names, and which lines were skipped.
  [[nodiscard]] const Remarks& remarks() const;

 private:
  friend struct TableState;
  explicit Table(std::shared_ptr<TableState> state) : state_(std::move(state)) {}

  std::shared_ptr<TableState> state_;
};

/// Reads CSV or TSV in UTF-8, NPY or IDX, gzipped or not, whatever its name. The path "-" is
/// standard input. No values are rescaled, not even pixels.
LAMINA_API Table read_table(const std::filesystem::path& path, const TableOptions& options = {});

/// One column in host memory that someone else owns, as of a data frame. A NaN is a gap.
struct ColumnView {
  std::string name = {};  ///< Empty in every column, for a table with no header.
  const double* values = nullptr;
  Index stride = 1;  ///< Elements from one row to the next.
  /// If there are any, each value is a position among them. They are read as the cells of a CSV
  /// file are, so they may spell numbers, dates and gaps.
  std::vector<std::string> texts = {};
  /// Takes every text but an empty one for a word, as suits the names of classes.
  bool verbatim = false;
};

/// A copy of these columns. `source` stands for it in messages.
LAMINA_API Table make_table(std::span<const ColumnView> columns, Index rows,
                            std::string source = "the table");

/// Whether values that vary over this range would have fewer than about 4,000 steps in float32, as
/// timestamps would. A Schema centres such a column before it is rounded.
LAMINA_API bool would_blur(double least, double most);

/// What an array's values are for: only features can be pixels.
enum class Contents { features, targets };

/// Reads any file into the smaller form that does it justice. Text is a Table. So is an array with
/// a column that float32 would blur, such as timestamps. Any other array is an Array.
LAMINA_API std::variant<Array, Table> read_data(const std::filesystem::path& path,
                                                Contents contents,
                                                const TableOptions& options = {});

}  // namespace lamina
