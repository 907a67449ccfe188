#include "plan/planner.h"

#include <utility>

#include "plan/layered/backward_pass.h"

namespace lamina {
namespace {

class Planner : layered::BackwardPass {
 public:
  using BackwardPass::BackwardPass;

  Program run() {
    switch (request_.task) {
      case Task::train:
        through_loss();
        update();
        break;
      case Task::score: loss(forward()); break;
      case Task::outputs:
      case Task::probabilities:
      case Task::forward: result(*forward()); break;
      case Task::backward:
        take_up_forward();
        backward(output_gradient());
        break;
      case Task::accumulate: through_loss(); break;
      case Task::update: update(); break;
    }
    program_.arena_bytes = arena_.peak_bytes();
    return std::move(program_);
  }

 private:
  void update() { end_step(program_, job_, target_, layout_, at_, request_); }
};

}  // namespace

Share share_of(const Request& request, const Addresses& addresses) {
  return (request.task == Task::train ? addresses.fellows : Fellows{}).share_of(request.rows);
}

Program plan(const Job& job, const Target& target, const Layout& layout, const Addresses& addresses,
             const Request& request, void* arena) {
  return Planner(job, target, layout, addresses, request, arena).run();
}

}  // namespace lamina
