#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/executor.h"
#include "backend/reference/table.h"
#include "verify/dice.h"
#include "verify/outcome.h"

namespace lamina::checks {

using reference::Table;

/// A matrix or a vector on the device, with the values that it holds. The default is absent.
struct Operand {
  View view = {};
  Table values = {};

  [[nodiscard]] float* floats() const { return static_cast<float*>(view.data); }
};

struct Shape {
  Index rows;
  Index cols;
  /// Padded as the planner would pad it; otherwise unaligned, with an odd stride and no padding.
  bool padded = true;
};

/// One run of some ops on one shape. A check makes its operands here, says what the reference
/// expects of the results, and calls run().
///
/// Every byte that holds no input starts as NaN: outputs, padding and guard bands. After the run,
/// all but the expected results must be untouched, and a second run must give the same bits.
class Trial {
 public:
  Trial(Executor& executor, Precision of, Shape shape, std::uint64_t seed);

  const Index rows;
  const Index cols;
  const Precision precision;
  const Element element;  ///< Of activations.
  Dice dice;

  [[nodiscard]] Table random(Index table_rows, Index table_cols, float low = -2, float high = 2);

  /// The values are rounded to the element type.
  Operand matrix(const Table& values, Element of);
  Operand activations(float low = -2, float high = 2) {
    return matrix(random(rows, cols, low, high), element);
  }
  View blank(Index view_rows, Index view_cols, Element of);
  /// For an op's result: half the time the operand that it may overwrite, and otherwise a blank.
  View result_for(const Operand& operand);

  Operand vector(const Table& values);
  Operand column_vector(float low = -2, float high = 2) {
    return vector(random(1, cols, low, high));
  }
  Operand blank_vector(Index size, Element of = Element::f32);

  /// Objects that the ops may change.
  template <class T>
  T* place(const std::vector<T>& objects) {
    return static_cast<T*>(place_bytes(objects.data(), std::ssize(objects) * Index{sizeof(T)}));
  }
  /// Objects as the run left them.
  template <class T>
  void read(const T* placed, std::vector<T>& objects) {
    executor_.read(objects.data(), placed, std::ssize(objects) * Index{sizeof(T)});
  }

  /// `floor` is the size of result below which errors are no longer relative to it.
  void expect(std::string name, const View& view, Table want, double floor = 1);
  /// The same for a gradient or a parameter, whose padding may only be zeroed.
  void expect_flat(std::string name, const View& view, Table want, double floor = 1);
  void allow_changes(const View& view);

  void run(const std::vector<Op>& ops, Index times = 1);
  /// For results that are read by hand after run().
  void compare(std::string_view name, double got, double want);

  [[nodiscard]] Index total_slots() const { return executor_.capabilities().total_slots; }
  [[nodiscard]] const Outcome& outcome() const { return outcome_; }

 private:
  struct Block {
    std::shared_ptr<void> device;
    std::vector<std::byte> before;
    View view;
    std::string name = "an input";
    std::optional<Table> want = {};
    double floor = 1;
    bool may_change = false;
    bool zero_padding = false;

    [[nodiscard]] Index offset(Index row, Index col) const;
  };

  Block& make_block(View view, Index misalignment);
  Block& block_of(const View& view);
  void* place_bytes(const void* source, Index bytes);
  std::vector<std::vector<std::byte>> run_afresh(Routine& routine, Index times);
  void judge(const Block& block, std::vector<std::byte> after);

  Executor& executor_;
  bool padded_;
  std::deque<Block> blocks_;
  Outcome outcome_;
};

/// One op, or a few that belong together, described once for every backend, shape and precision.
struct Check {
  std::string name;
  std::function<void(Trial&)> describe;
  bool also_large = false;  ///< Whether to try a size past one wave of GPU blocks, and oneDNN's.
  bool multiplies = false;  ///< Whether precision matters to it apart from the element type.
};

std::vector<Check> layer_checks();
std::vector<Check> step_checks();

}  // namespace lamina::checks
