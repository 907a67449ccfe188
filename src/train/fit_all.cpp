#include "train/fit_all.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "backend/cuda_loader.h"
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

/// Only those like the first, so that no model's bits depend on which one it gets.
std::vector<int> gpus_to_use(const Device& asked, const Seat& seat, const Placement& first,
                             std::size_t models) {
  if (first.device.kind != Device::Kind::cuda) return {};
  std::vector<int> gpus = gpus_for(asked, seat);
  if (gpus.size() == 1) return gpus;
  const std::vector<DeviceInfo> all = cuda_backend().devices();
  std::erase_if(gpus, [&](int gpu) { return all[gpu].hardware != first.hardware; });
  gpus.resize(std::min(gpus.size(), models));
  return gpus;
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
  OpenExecutor opened =
      options.device.kind == Device::Kind::reference
          ? OpenExecutor{nullptr, place_on_reference(options.precision, options.path)}
          : open_executor(options.device, options.precision, demand);

  const std::vector<int> gpus = gpus_to_use(options.device, seat, opened.placement, all.size());
  if (gpus.size() <= 1) {
    train_listed(call, all, std::move(opened));
    return results;
  }
  opened.executor.reset();
  train_on_gpus(call, costs, gpus,
                [&](FitAllCall& own, std::span<const std::size_t> listed, int gpu) {
                  OpenExecutor there = open_executor(Device::cuda(gpu), options.precision, demand);
                  there.placement.reason = opened.placement.reason;
                  train_listed(own, listed, std::move(there));
                });
  return results;
}

std::vector<FitResult> fit_all(std::span<Candidate> candidates, const DataView& data,
                               const FitAllOptions& options) {
  return fit_all_at({}, candidates, data, options);
}

}  // namespace lamina
