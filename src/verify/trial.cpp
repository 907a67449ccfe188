#include "verify/trial.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/half_precision.h"

namespace lamina::checks {
namespace {

constexpr std::byte poison{0xFF};  // NaN in every element type.
constexpr Index guard_bytes = 256;

/// Sums of a few hundred float32 terms stay well within this.
constexpr double float_limit = 1e-5;

/// A 16-bit result may also be off by its rounding.
double limit_for(Element element) {
  if (element == Element::f32) return float_limit;
  return float_limit + (element == Element::bf16 ? 0x1p-8 : 0x1p-11);
}

void put(std::byte* to, Element element, float value) {
  const std::uint16_t half = element == Element::bf16 ? to_bf16(value) : to_f16(value);
  std::memcpy(to, element == Element::f32 ? static_cast<const void*>(&value) : &half,
              size_of(element));
}

float get(const std::byte* from, Element element) {
  float value = 0;
  std::uint16_t half = 0;
  std::memcpy(element == Element::f32 ? static_cast<void*>(&value) : &half, from, size_of(element));
  if (element == Element::f32) return value;
  return element == Element::bf16 ? from_bf16(half) : from_f16(half);
}

}  // namespace

Index Trial::Block::offset(Index row, Index col) const {
  return static_cast<std::byte*>(view.data) - static_cast<std::byte*>(device.get()) +
         (row * view.stride + col) * size_of(view.element);
}

Trial::Trial(Executor& executor, Precision of, Shape shape, std::uint64_t seed)
    : rows(shape.rows),
      cols(shape.cols),
      precision(of),
      element(executor.target(of).element),
      dice(seed),
      executor_(executor),
      padded_(shape.padded) {}

Table Trial::random(Index table_rows, Index table_cols, float low, float high) {
  return reference::tabulate(table_rows, table_cols,
                             [&](Index, Index) { return dice.between(low, high); });
}

Trial::Block& Trial::make_block(View view, Index misalignment) {
  const Index size = size_of(view.element);
  const Index bytes = 2 * guard_bytes + (misalignment + view.rows * view.stride) * size;
  std::shared_ptr<void> device = executor_.allocate(bytes);
  view.data = static_cast<std::byte*>(device.get()) + guard_bytes + misalignment * size;
  return blocks_.emplace_back(Block{std::move(device), std::vector(bytes, poison), view});
}

Trial::Block& Trial::block_of(const View& view) {
  return *std::ranges::find(blocks_, view.data, [](const Block& block) { return block.view.data; });
}

View Trial::blank(Index view_rows, Index view_cols, Element of) {
  const Index stride =
      padded_ ? executor_.target(precision).stride(view_cols, of) : (view_cols + 1) | 1;
  return make_block({nullptr, view_rows, view_cols, stride, padded_ ? stride : view_cols, of},
                    padded_ ? 0 : 1)
      .view;
}

View Trial::result_for(const Operand& operand) {
  return dice.flip() ? operand.view
                     : blank(operand.view.rows, operand.view.cols, operand.view.element);
}

Operand Trial::matrix(const Table& values, Element of) {
  const View view = blank(values.rows, values.cols, of);
  Block& block = blocks_.back();
  return {view, reference::tabulate(values, [&](Index row, Index col) {
            std::byte* at = &block.before[block.offset(row, col)];
            put(at, of, static_cast<float>(values(row, col)));
            return get(at, of);
          })};
}

Operand Trial::blank_vector(Index size, Element of) {
  const Index reach = round_up(size, vector_padding);
  return {make_block({nullptr, 1, size, reach, reach, of}, 0).view};
}

Operand Trial::vector(const Table& values) {
  if (values.empty()) return {};
  const View view = blank_vector(std::ssize(values.values)).view;
  Block& block = blocks_.back();
  for (Index i = 0; i < view.reach; ++i) {
    put(&block.before[block.offset(0, i)], Element::f32,
        i < view.cols ? static_cast<float>(values.values[i]) : 0);
  }
  return {view, values};
}

void* Trial::place_bytes(const void* source, Index bytes) {
  Block& block = make_block({nullptr, 1, bytes / size_of(Element::f32)}, 0);
  std::memcpy(&block.before[block.offset(0, 0)], source, bytes);
  block.may_change = true;
  return block.view.data;
}

void Trial::expect(std::string name, const View& view, Table want, double floor) {
  if (!view) return;
  Block& block = block_of(view);
  block.name = std::move(name);
  block.want = std::move(want);
  block.floor = floor;
  block.may_change = true;
}

void Trial::expect_flat(std::string name, const View& view, Table want, double floor) {
  expect(std::move(name), view, std::move(want), floor);
  if (view) block_of(view).zero_padding = true;
}

void Trial::allow_changes(const View& view) { block_of(view).may_change = true; }

std::vector<std::vector<std::byte>> Trial::run_afresh(Routine& routine, Index times) {
  for (const Block& block : blocks_) {
    executor_.write(block.device.get(), block.before.data(), std::ssize(block.before));
  }
  routine.run(times);
  std::vector<std::vector<std::byte>> images;
  for (const Block& block : blocks_) {
    executor_.read(images.emplace_back(block.before.size()).data(), block.device.get(),
                   std::ssize(block.before));
  }
  return images;
}

void Trial::run(const std::vector<Op>& ops, Index times) {
  const std::unique_ptr<Routine> routine = executor_.compile(ops, 1);
  std::vector<std::vector<std::byte>> images = run_afresh(*routine, times);
  if (images != run_afresh(*routine, times)) outcome_.fail("two runs gave different bits");
  for (std::size_t i = 0; i < blocks_.size(); ++i) judge(blocks_[i], std::move(images[i]));
}

void Trial::judge(const Block& block, std::vector<std::byte> after) {
  const View& view = block.view;
  const auto value = [&](Index row, Index col) {
    return get(&after[block.offset(row, col)], view.element);
  };
  if (block.want) {
    const Table got = reference::tabulate(view.rows, view.cols, value);
    outcome_.add(block.name, relative_error(got.values, block.want->values, block.floor),
                 limit_for(view.element));
  }

  // Put back what was allowed to change. Anything that then differs was written by mistake.
  const auto forgive = [&](Index row, Index col, Index count) {
    const Index at = block.offset(row, col);
    std::copy_n(&block.before[at], count * size_of(view.element), &after[at]);
  };
  for (Index row = 0; block.may_change && row < view.rows; ++row) {
    forgive(row, 0, view.cols);
    for (Index col = view.cols; col < view.reach; ++col) {
      if (!block.zero_padding || value(row, col) == 0) forgive(row, col, 1);
    }
  }
  if (after != block.before)
    outcome_.fail(fmt::format("a stray write changed memory in or around {}", block.name));
}

void Trial::compare(std::string_view name, double got, double want) {
  outcome_.add(name, relative_error({&got, 1}, {&want, 1}, 1), float_limit);
}

}  // namespace lamina::checks
