#include "shared_model.h"

#include <stdexcept>

namespace lamina::python {

SharedModel::Turn::Turn(SharedModel& shared, Interpreter& interpreter, bool changes)
    : shared_(shared), lock_(shared.turns_, std::try_to_lock) {
  while (!lock_.owns_lock() && !lock_.try_lock_for(std::chrono::milliseconds(50))) {
    if (interpreter.has_raised()) interpreter.pass_on();
  }
  if (std::exchange(shared_.is_busy_, true))
    throw std::runtime_error("a signal handler cannot use a model that is training; use on_epoch");
  if (changes) ++shared_.revision_;
}

SharedModel::Turn::~Turn() {
  shared_.end_retired();
  shared_.is_busy_ = false;
}

void SharedModel::lend(Interpreter& interpreter, const std::function<void()>& work) {
  is_busy_ = false;
  interpreter.visit(work);
  ++revision_;  // The work that has the turn goes on.
  is_busy_ = true;
}

void SharedModel::retire(std::unique_ptr<Trainer> trainer) {
  const std::unique_lock lock(turns_, std::try_to_lock);
  if (lock.owns_lock() && !is_busy_) {
    trainer.reset();
    return;
  }
  const std::scoped_lock guard(retiring_);
  retired_.push_back(std::move(trainer));
}

void SharedModel::end_retired() {
  const std::scoped_lock guard(retiring_);
  retired_.clear();
}

}  // namespace lamina::python
