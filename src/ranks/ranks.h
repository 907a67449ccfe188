#pragma once

#include <array>
#include <concepts>
#include <cstring>
#include <exception>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lamina/communicator.h"
#include "lamina/error.h"

namespace lamina {

/// What must be the same in two runs, or on two ranks: text, by the name that a refusal gives it.
using Settings = std::map<std::string, std::string>;

/// The processes that share a job, or else this one alone. All must make the same calls.
///
/// A rank that threw by itself would leave the others waiting. So whatever can fail is done in
/// `together`, and whatever decides the next call is merged there.
class Ranks {
 public:
  using Where = std::source_location;

  Ranks() = default;
  explicit Ranks(std::shared_ptr<Communicator> communicator)
      : communicator_(std::move(communicator)),
        gpus_exchange_(communicator_ ? std::make_shared<bool>() : nullptr) {}

  explicit operator bool() const { return communicator_ != nullptr; }
  [[nodiscard]] int own() const { return communicator_ ? communicator_->rank() : 0; }
  [[nodiscard]] int count() const { return communicator_ ? communicator_->size() : 1; }
  [[nodiscard]] bool leads() const { return own() == 0; }
  [[nodiscard]] Communicator& communicator() const { return *communicator_; }

  /// While GPUs exchange data, the others may be waiting on theirs for one that has failed, and
  /// would never hear of it. So a device's failure is then thrown at once, for the caller to end
  /// the job. It holds for all copies of this.
  void note_exchanging_gpus(bool are_exchanging) const {
    if (communicator_) *gpus_exchange_ = are_exchanging;
  }

  /// Runs `work` on every rank. If it throws on any, this throws on all. Otherwise it gives all of
  /// them the results, merged in the order of the ranks.
  template <class Work, class Result = std::invoke_result_t<Work>,
            std::invocable<Result, Result> Merge>
  [[nodiscard]] Result together(Work work, Merge merge, Where where = Where::current()) const {
    static_assert(std::is_trivially_copyable_v<Result> && sizeof(Result) <= sizeof(Word::result));
    if (!communicator_) return work();
    Word own;
    std::exception_ptr failure;
    try {
      const Result result = work();
      std::memcpy(own.result.data(), &result, sizeof result);
    } catch (...) {
      failure = std::current_exception();
    }
    Result merged{};
    bool is_first = true;
    for (const Word& word : confer(own, failure, where)) {
      Result result{};
      std::memcpy(static_cast<void*>(&result), word.result.data(), sizeof result);
      merged = std::exchange(is_first, false) ? result : merge(merged, result);
    }
    return merged;
  }

  template <class Work>
  void together(Work work, Where where = Where::current()) const {
    static_cast<void>(any([&] { return work(), false; }, where));
  }

  /// Whether `work` says yes on any rank.
  template <class Work>
  [[nodiscard]] bool any(Work work, Where where = Where::current()) const {
    return together(work, [](bool a, bool b) { return a || b; }, where);
  }

  /// Throws on all ranks, naming each setting that differs, unless all have the same.
  void agree(const Settings& settings, Where where = Where::current()) const;

  // These check nothing, so they must come after one of the above.

  template <class Value>
  [[nodiscard]] std::vector<Value> gather(const Value& own) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::vector<Value> all(count());
    communicator_->gather(std::as_bytes(std::span(&own, 1)),
                          std::as_writable_bytes(std::span(all)));
    return all;
  }

  [[nodiscard]] std::vector<std::string> gather_text(std::string own) const;

 private:
  /// What one rank tells the others. It has one size, so that ranks that are at different points
  /// can find that out.
  struct Word {
    std::size_t occasion = 0;
    bool has_failed = false;
    ErrorKind kind = {};
    std::array<std::byte, 112> result = {};
  };

  [[nodiscard]] std::vector<Word> confer(Word own, const std::exception_ptr& failure,
                                         Where where) const;

  std::shared_ptr<Communicator> communicator_;
  std::shared_ptr<bool> gpus_exchange_;
};

}  // namespace lamina
