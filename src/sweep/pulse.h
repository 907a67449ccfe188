#pragma once

#include "base/stopwatch.h"
#include "ranks/ranks.h"

namespace lamina {

/// Lets ranks that train models of their own hear that one of them has stopped. They meet only now
/// and then, since each meeting waits for the last to look up from its work.
class Pulse {
 public:
  explicit Pulse(const Ranks& ranks) : ranks_(ranks) {}

  /// Whether this rank or any other has asked to stop.
  bool should_stop(bool asks) {
    constexpr double seconds_between_meetings = 2;
    if (!is_stopped_ && (asks || since_meeting_.seconds() > seconds_between_meetings))
      meet({true, asks});
    return is_stopped_;
  }

  /// Returns once every rank has called it.
  void finish(bool has_failed) {
    while (meet({false, has_failed})) {
    }
  }

 private:
  struct Beat {
    bool is_working;
    bool stops;
  };

  /// Returns whether any rank is still at work.
  bool meet(Beat own) {
    const Beat all = ranks_.together(
        [&] { return own; },
        [](Beat a, Beat b) { return Beat{a.is_working || b.is_working, a.stops || b.stops}; });
    is_stopped_ = is_stopped_ || all.stops;
    since_meeting_ = {};
    return all.is_working;
  }

  const Ranks& ranks_;
  Stopwatch since_meeting_;
  bool is_stopped_ = false;
};

}  // namespace lamina
