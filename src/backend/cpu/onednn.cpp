#include "backend/cpu/onednn.h"

#include <oneapi/dnnl/dnnl_debug.h>

#include <algorithm>
#include <atomic>
#include <oneapi/dnnl/dnnl.hpp>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "backend/cpu/kernels.h"
#include "base/fail.h"

namespace lamina::cpu {
namespace {

using dnnl::memory;

[[noreturn]] void fail_with(dnnl_status_t status) {
  fail(status == dnnl_out_of_memory ? ErrorKind::out_of_memory : ErrorKind::device,
       "oneDNN could not multiply matrices: {}", dnnl_status2str(status));
}

/// The address of an element of a matrix as the product sees it.
void* element_at(const View& view, bool transposed, Index row, Index col) {
  const Index offset = transposed ? col * view.stride + row : row * view.stride + col;
  return static_cast<std::byte*>(view.data) + offset * size_of(view.element);
}

class CheckedProduct : public OneDnnProduct {
 public:
  void multiply(std::size_t block) noexcept final {
    if (const dnnl_status_t status = try_to_multiply(block); status != dnnl_success)
      failure_ = status;
  }

  void report() final {
    if (failure_ != dnnl_success) fail_with(failure_.exchange(dnnl_success));
  }

 private:
  virtual dnnl_status_t try_to_multiply(std::size_t block) = 0;

  std::atomic<dnnl_status_t> failure_ = dnnl_success;
};

class FloatProduct final : public CheckedProduct {
 public:
  FloatProduct(const Gemm& op, std::vector<Block> blocks) : op_(op), blocks_(std::move(blocks)) {}

  void prepare(const Worker& /*worker*/) override {}

 private:
  dnnl_status_t try_to_multiply(std::size_t block) override {
    const Range rows = blocks_[block].rows;
    const Range cols = blocks_[block].cols;
    const auto at = [](const View& view, bool transposed, Index row, Index col) {
      return static_cast<float*>(element_at(view, transposed, row, col));
    };
    return dnnl_sgemm(op_.transpose_a ? 'T' : 'N', op_.transpose_b ? 'T' : 'N', rows.size(),
                      cols.size(), op_.depth(), 1, at(op_.a, op_.transpose_a, rows.begin, 0),
                      op_.a.stride, at(op_.b, op_.transpose_b, 0, cols.begin), op_.b.stride, 0,
                      at(op_.c, false, rows.begin, cols.begin), op_.c.stride);
  }

  Gemm op_;
  std::vector<Block> blocks_;
};

/// Rounds both operands into copies, then runs a matmul primitive that sums in float32.
class RoundedProduct final : public CheckedProduct {
 public:
  RoundedProduct(const Gemm& op, const std::vector<Block>& blocks, SharedScratch& scratch)
      : op_(op), a_(rounded(op.a)), b_(rounded(op.b)) {
    const Index a_bytes = a_.rows * a_.stride * size_of(Element::bf16);
    copies_ = scratch.at_least(a_bytes + b_.rows * b_.stride * size_of(Element::bf16));
    a_.data = copies_.get();
    b_.data = static_cast<std::byte*>(a_.data) + a_bytes;
    // A primitive settles its number of threads when it is made, and a team of one has one.
    Team().run(1, {}, [&](const Worker&) {
      for (const Block& block : blocks) calls_.push_back(call_for(block));
    });
  }

  void prepare(const Worker& worker) override {
    round_to_bf16(op_.a, a_, worker);
    round_to_bf16(op_.b, b_, worker);
    worker.meet();
  }

 private:
  struct Call {
    dnnl::matmul primitive;
    dnnl::stream stream;
    std::unordered_map<int, memory> operands;
    std::vector<dnnl_exec_arg_t> arguments = {};
  };

  static View rounded(const View& view) {
    const Index stride = round_up(view.cols, 2 * vector_padding);
    return {nullptr, view.rows, view.cols, stride, stride, Element::bf16};
  }

  [[nodiscard]] memory part_of(const View& view, bool transposed, Range rows, Range cols) const {
    const auto type =
        view.element == Element::bf16 ? memory::data_type::bf16 : memory::data_type::f32;
    const memory::dims strides = {transposed ? 1 : view.stride, transposed ? view.stride : 1};
    return {{{rows.size(), cols.size()}, type, strides},
            engine_,
            element_at(view, transposed, rows.begin, cols.begin)};
  }

  [[nodiscard]] Call call_for(const Block& block) const {
    const Range depth = {0, op_.depth()};
    const memory a = part_of(a_, op_.transpose_a, block.rows, depth);
    const memory b = part_of(b_, op_.transpose_b, depth, block.cols);
    const memory c = part_of(op_.c, false, block.rows, block.cols);
    // The library's own scratchpad would tie the primitive to the thread that made it.
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    dnnl::matmul::primitive_desc plan(engine_, a.get_desc(), b.get_desc(), c.get_desc(),
                                      attributes);
#else
    dnnl::matmul::primitive_desc plan({a.get_desc(), b.get_desc(), c.get_desc()}, attributes,
                                      engine_);
#endif
    // oneDNN 3.7's brgemm kernels get a strided matrix of one row or column wrong.
    if (std::min({block.rows.size(), block.cols.size(), op_.depth()}) == 1) {
      while (std::string_view(plan.impl_info_str()).starts_with("brg") && plan.next_impl()) {
      }
    }
    Call call = {dnnl::matmul(plan),
                 dnnl::stream(engine_),
                 {{DNNL_ARG_SRC, a},
                  {DNNL_ARG_WEIGHTS, b},
                  {DNNL_ARG_DST, c},
                  {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), engine_)}}};
    for (const auto& [role, operand] : call.operands)
      call.arguments.push_back({role, operand.get()});
    return call;
  }

  dnnl_status_t try_to_multiply(std::size_t block) override {
    const Call& call = calls_[block];
    const dnnl_status_t status =
        dnnl_primitive_execute(call.primitive.get(), call.stream.get(),
                               static_cast<int>(call.arguments.size()), call.arguments.data());
    return status == dnnl_success ? dnnl_stream_wait(call.stream.get()) : status;
  }

  Gemm op_;
  std::shared_ptr<void> copies_;
  View a_;
  View b_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::vector<Call> calls_;
};

}  // namespace

bool has_bf16() {
  // Each instruction set's code has the bits of those that it includes.
  constexpr auto needed = static_cast<unsigned>(dnnl_cpu_isa_avx512_core_bf16);
  return (static_cast<unsigned>(dnnl_get_effective_cpu_isa()) & needed) == needed;
}

std::unique_ptr<OneDnnProduct> make_onednn_product(const Gemm& op, const std::vector<Block>& blocks,
                                                   SharedScratch& scratch) {
  if (op.precision != Precision::bf16) return std::make_unique<FloatProduct>(op, blocks);
  try {
    return std::make_unique<RoundedProduct>(op, blocks, scratch);
  } catch (const dnnl::error& error) {
    fail_with(error.status);
  }
}

}  // namespace lamina::cpu
