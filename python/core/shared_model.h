#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "interpreter.h"
#include "lamina/trainer.h"

namespace lamina::python {

/// A model that Python's threads may share. They take turns with it, and with its trainers.
class SharedModel {
 public:
  explicit SharedModel(Model model) : model_(std::move(model)) {}

  /// Waits for a turn, and runs `work(model, interpreter)`, all without the GIL.
  template <class Work>
  auto use(Work work) {
    return without_gil([&](Interpreter& interpreter) {
      const Turn turn(*this, interpreter, true);
      return work(model_, interpreter);
    });
  }

  /// The same for `work(model)`, which changes nothing.
  template <class Work>
  auto read(Work work) {
    return without_gil([&](Interpreter& interpreter) {
      const Turn turn(*this, interpreter, false);
      return work(std::as_const(model_));
    });
  }

  /// Grows before the model changes.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

  /// Within a turn: lets the Python code in `work` use the model too.
  void lend(Interpreter& interpreter, const std::function<void()>& work);

  /// A trainer hands its weights to the model as it ends, which takes a turn. The garbage collector
  /// must not wait for one, so if the model is in use, the trainer ends with that use.
  void retire(std::unique_ptr<Trainer> trainer);

  /// For what never changes: the layers and their sizes.
  [[nodiscard]] const Model& network() const { return model_; }

 private:
  class Turn {
   public:
    Turn(SharedModel& shared, Interpreter& interpreter, bool changes);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    SharedModel& shared_;
    std::unique_lock<std::recursive_timed_mutex> lock_;
  };

  void end_retired();

  Model model_;
  std::atomic<std::uint64_t> revision_ = 0;
  std::recursive_timed_mutex turns_;
  // Guarded by turns_. Only a signal handler or a finalizer can find it set.
  bool is_busy_ = false;
  std::mutex retiring_;
  std::vector<std::unique_ptr<Trainer>> retired_;
};

}  // namespace lamina::python
