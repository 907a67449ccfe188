#pragma once

#include <memory>
#include <vector>

#include "backend/seat.h"
#include "sweep/entrant.h"

namespace lamina {

/// The fits that are in memory together, and that one call of fit_all trains.
class SweepWave {
 public:
  struct Member {
    Entrant* entrant;
    std::shared_ptr<const FoldData> data;
    Index fold;
    Index repeat;
  };

  void add(Member member, Candidate candidate);
  [[nodiscard]] Index bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return members_.empty(); }

  /// Trains and scores them all, tells their entrants and `study`, and is then empty.
  void run(const FitAllOptions& options, const Seat& seat, Study& study);

 private:
  std::vector<Member> members_;
  std::vector<Candidate> candidates_;
  Index bytes_ = 0;
};

}  // namespace lamina
