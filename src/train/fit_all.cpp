#include "train/fit_all.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "train/data_checks.h"
#include "train/residents.h"
#include "train/several_gpus.h"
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

/// Calls `use(index, own)` for each listed candidate, and names the one that an error is about.
template <class Use>
void for_each_candidate(const FitAllCall& call, std::span<const std::size_t> listed, Use use) {
  for (const std::size_t index : listed) {
    try {
      CandidateFit own(call.candidates[index], call.data, call.options, Device::cpu(1));
      use(index, own);
    } catch (const Error& error) {
      fail(error.kind(), "candidate {}: {}", index, error.what());
    }
  }
}

/// `costs` gets each candidate's FLOPs.
Demand check_all(const FitAllCall& call, std::span<const std::size_t> all,
                 std::vector<double>& costs) {
  const auto has_its_own = [](const Candidate& candidate) { return candidate.data.has_value(); };
  require(call.data.rows() > 0 ||
              (!call.candidates.empty() && std::ranges::all_of(call.candidates, has_its_own)),
          "the data has no rows");
  Inspector inspector;
  Demand total;
  for_each_candidate(call, all, [&](std::size_t, CandidateFit& own) {
    const Fit& fit = own.fit();
    const Job& job = own.session().job();
    own.session().check_scaling();
    inspector.check(job, fit.train(), "the data");
    if (fit.validation()) inspector.check(job, *fit.validation(), "the validation data");
    total.flops += costs.emplace_back(fit.demand().flops);
    total.steps = std::max(total.steps, fit.demand().steps);
  });
  return total;
}

void train_listed(FitAllCall& call, std::span<const std::size_t> listed, OpenExecutor opened) {
  std::vector<SoloCandidate> solos;
  std::vector<std::size_t> admitted;
  {
    std::optional<Residents> residents;
    if (opened.executor) residents.emplace(call, *opened.executor);
    for_each_candidate(call, listed, [&](std::size_t index, CandidateFit& own) {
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
  train_side_by_side(call, solos, opened.placement.device, std::ssize(admitted));
}

/// Adds the other GPUs that can be opened and are like the first, so that no model's bits depend on
/// which one it gets.
void open_more_gpus(std::vector<OpenExecutor>& opened, const Device& asked, const Seat& seat,
                    std::size_t models) {
  const Placement first = opened.front().placement;
  if (first.device.kind != Device::Kind::cuda) return;
  const auto open = [&](int gpu) { return open_executor(Device::cuda(gpu), first.precision, {}); };
  std::vector<std::future<OpenExecutor>> others;
  for (const int gpu : gpus_for(asked, seat) | std::views::take(models) | std::views::drop(1))
    others.push_back(std::async(std::launch::async, open, gpu));
  for (std::future<OpenExecutor>& other : others) {
    try {
      OpenExecutor gpu = other.get();
      gpu.placement.reason = first.reason;
      if (gpu.placement.hardware == first.hardware) opened.push_back(std::move(gpu));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): someone else may have filled it.
    }
  }
}

}  // namespace

std::vector<FitResult> fit_all_at(const Seat& seat, std::span<Candidate> candidates,
                                  const DataView& data, const FitAllOptions& options) {
  std::vector<FitResult> results(candidates.size());
  FitAllCall call = {candidates, data, options, results};
  const auto all = std::views::iota(0UZ, candidates.size()) | std::ranges::to<std::vector>();
  std::vector<double> costs;
  Demand demand = check_all(call, all, costs);
  demand.seat = seat;
  std::vector<OpenExecutor> opened;
  opened.push_back(options.device.kind == Device::Kind::reference
                       ? OpenExecutor{nullptr, place_on_reference(options.precision, options.path)}
                       : open_executor(options.device, options.precision, demand));
  open_more_gpus(opened, options.device, seat, all.size());

  const auto train = [&](FitAllCall& own, std::span<const std::size_t> listed, std::size_t device) {
    train_listed(own, listed, std::move(opened[device]));
  };
  if (opened.size() == 1) {
    train(call, all, 0);
  } else {
    train_on_gpus(call, costs, opened.size(), train);
  }
  return results;
}

std::vector<FitResult> fit_all(std::span<Candidate> candidates, const DataView& data,
                               const FitAllOptions& options) {
  return fit_all_at({}, candidates, data, options);
}

}  // namespace lamina
