#include "lamina/fit_all.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "train/data_checks.h"
#include "train/residents.h"
#include "train/side_by_side.h"

namespace lamina {
namespace {

/// Reads each data set and list of rows once, however many candidates share it.
class Inspector {
 public:
  void check(const Job& job, const Rows& rows, std::string_view what) {
    const DataView& data = rows.data;
    const DataKey key(data);
    if (suited_.emplace(key, job.loss.index(), job.graph.inputs(), job.graph.outputs()).second)
      check_data(job, data, what);
    require(data.features.memory == Memory::host, "{} must be in host memory", what);
    if (finite_.insert(key).second) check_finite(data, what);
    if (!lists_.emplace(ListKey(rows.chosen.data(), rows.chosen.size()), data.rows()).second)
      return;
    require(rows.count() <= max_rows, "it lists {} rows, and the limit is {}", rows.count(),
            max_rows);
    for (const Index row : rows.chosen) {
      require(row >= 0 && row < data.rows(), "it lists row {}, but {} has rows 0 to {}", row, what,
              data.rows() - 1);
    }
  }

 private:
  std::set<std::tuple<DataKey, std::size_t, Index, Index>> suited_;
  std::set<DataKey> finite_;
  std::set<std::pair<ListKey, Index>> lists_;
};

/// Calls `use(index, own)` for each candidate, and names the one that an error is about.
template <class Use>
void for_each_candidate(const FitAllCall& call, Use use) {
  for (std::size_t index = 0; index < call.candidates.size(); ++index) {
    try {
      CandidateFit own(call.candidates[index], call.data, call.options, Device::cpu(1));
      use(index, own);
    } catch (const Error& error) {
      fail(error.kind(), "candidate {}: {}", index, error.what());
    }
  }
}

Demand check_all(const FitAllCall& call) {
  const auto has_its_own = [](const Candidate& candidate) { return candidate.data.has_value(); };
  require(call.data.rows() > 0 ||
              (!call.candidates.empty() && std::ranges::all_of(call.candidates, has_its_own)),
          "the data has no rows");
  Inspector inspector;
  Demand total;
  for_each_candidate(call, [&](std::size_t, CandidateFit& own) {
    const Fit& fit = own.fit();
    const Job& job = own.session().job();
    own.session().check_scaling();
    inspector.check(job, fit.train(), "the data");
    if (fit.validation()) inspector.check(job, *fit.validation(), "the validation data");
    total.flops += fit.demand().flops;
    total.steps = std::max(total.steps, fit.demand().steps);
  });
  return total;
}

}  // namespace

std::vector<FitResult> fit_all(std::span<Candidate> candidates, const DataView& data,
                               const FitAllOptions& options) {
  FitAllCall call = {candidates, data, options};
  const Demand demand = check_all(call);
  const bool has_kernels = options.device.kind != Device::Kind::reference;
  OpenExecutor opened =
      has_kernels ? open_executor(options.device, options.precision, demand)
                  : OpenExecutor{nullptr, place_on_reference(options.precision, options.path)};

  std::vector<SoloCandidate> solos;
  {
    std::optional<Residents> residents;
    if (has_kernels) residents.emplace(call, *opened.executor);
    std::vector<std::size_t> admitted;
    for_each_candidate(call, [&](std::size_t index, CandidateFit& own) {
      call.results[index].placement = opened.placement;
      if (residents && residents->admits(own)) {
        call.results[index].placement.path = Path::resident;
        admitted.push_back(index);
      } else {
        const Demand need = own.fit().demand();
        solos.push_back({index, need.flops / need.steps});
      }
    });
    if (residents) residents->train(admitted);
  }
  opened.executor.reset();
  train_side_by_side(call, solos, opened.placement.device);
  return std::move(call.results);
}

}  // namespace lamina
