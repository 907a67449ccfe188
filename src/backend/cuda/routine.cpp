#include "backend/cuda/routine.h"

#include <utility>
#include <variant>
#include <vector>

#include "backend/cuda/steps.h"
#include "base/overloaded.h"
#include "fused/fused.h"

namespace lamina::cuda {
namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphInstance = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

// The gap between two graphs is longer than that between two kernels of one graph, so a routine
// that will repeat often also gets a graph of several runs.
constexpr Index runs_in_long_graph = 8;

class GraphRoutine final : public Routine {
 public:
  GraphRoutine(const Context& context, std::span<const Op> ops, Index repeats)
      : context_(context), steps_(steps_for(ops, context)) {
    once_ = try_to_record(1);
    if (!once_) {
      warm_up_products();
      once_ = try_to_record(1);
    }
    if (once_ && repeats >= 8 * runs_in_long_graph) several_ = try_to_record(runs_in_long_graph);
  }

  void run(Index times) override {
    const OnDevice on(context_.device);
    for (; several_ && times >= runs_in_long_graph; times -= runs_in_long_graph) replay(several_);
    for (; times > 0; --times) {
      if (once_) {
        replay(once_);
      } else {
        queue_all(context_.stream);
      }
    }
  }

  [[nodiscard]] std::string handicap() const override {
    return once_ ? "" : "plain launches, with no graph: " + failure_;
  }

 private:
  // cuBLAS may prepare a new shape in ways that a capture forbids. A product writes only what a run
  // would write again before reading it.
  void warm_up_products() const {
    for (const auto& step : steps_) {
      const auto* gemm = std::get_if<Gemm>(std::get_if<Op>(&step));
      if (gemm != nullptr) context_.blas().multiply(*gemm, context_.stream);
    }
  }

  void queue_all(cudaStream_t stream) const {
    bool side_is_busy = false;
    const auto join = [&] {
      if (!std::exchange(side_is_busy, false)) return;
      record(context_.joined, context_.side.get());
      wait_for(context_.joined, stream);
    };
    const auto multiply = [&](const Gemm& gemm) {
      if (gemm.in_background) {
        record(context_.forked, stream);
        wait_for(context_.forked, context_.side.get());
        side_is_busy = true;
      }
      context_.blas().multiply(gemm, gemm.in_background ? context_.side.get() : stream);
    };
    const auto queue_kernel = [&](const auto& kernel) { enqueue(kernel, context_.queue(stream)); };
    const auto queue_op = [&](const Op& op) {
      if (ends_background(op)) join();
      match(op, multiply, queue_kernel);
    };
    for (const Step& step : steps_) {
      match(step, queue_op, queue_kernel,
            [&](const FusedProduct& product) { context_.blas().multiply(product, stream); });
    }
    join();
  }

  // Another thread can spoil a capture. Any real fault shows again in the plain launches.
  [[nodiscard]] GraphInstance try_to_record(Index runs) {
    try {
      const Graph graph = capture(runs);
      return make<GraphInstance>([&](cudaGraphExec_t* instance) {
        check(cudaGraphInstantiateWithFlags(instance, graph.get(), 0), "build a graph");
      });
    } catch (const Error& error) {
      failure_ = error.what();
      return nullptr;
    }
  }

  [[nodiscard]] Graph capture(Index runs) const {
    cudaStream_t stream = context_.recorder.get();
    const auto end = [&] {
      return make<Graph>([&](cudaGraph_t* graph) {
        check(cudaStreamEndCapture(stream, graph), "record a graph");
      });
    };
    // Relaxed, so that no call of the caller's other threads, or of cuBLAS's, is forbidden.
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "record a graph");
    try {
      for (Index run = 0; run < runs; ++run) queue_all(stream);
    } catch (...) {
      end();
      throw;
    }
    return end();
  }

  void replay(const GraphInstance& graph) const {
    check(cudaGraphLaunch(graph.get(), context_.stream), "run a step");
  }

  const Context& context_;
  std::vector<Step> steps_;
  GraphInstance once_;
  GraphInstance several_;
  std::string failure_;
};

}  // namespace

std::unique_ptr<Routine> make_routine(const Context& context, std::span<const Op> ops,
                                      Index repeats) {
  return std::make_unique<GraphRoutine>(context, ops, repeats);
}

}  // namespace lamina::cuda
