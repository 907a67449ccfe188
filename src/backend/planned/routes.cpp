#include "backend/planned/routes.h"

#include "base/fail.h"
#include "plan/chain_planner.h"

namespace lamina {
namespace {

constexpr std::string_view not_fused = "not fused: ";

std::string obstacle_anywhere(Path path, const Job& job, bool training) {
  if (path == Path::resident && job.precision != Precision::fp32) return "it needs fp32";
  return chain_obstacle(job.graph, training);
}

void require_clear(Path path, const std::string& obstacle) {
  require(obstacle.empty(), "the {} path cannot take this model: {}", name(path), obstacle);
}

}  // namespace

void check_path(const Job& job) {
  const bool trains = job.optimizer.has_value();
  if (job.path == Path::fused || (job.path == Path::resident && trains))
    require_clear(job.path, obstacle_anywhere(job.path, job, trains));
}

Choice choose(Path path, const Job& job, bool training, Fitness::Gain enough,
              const std::function<Fitness()>& assess) {
  // The resident path is only for fits, so it leaves the choice for single batches open.
  if (job.path != Path::automatic && job.path < path) return {};
  Fitness fitness = {obstacle_anywhere(path, job, training)};
  if (fitness.obstacle.empty()) fitness = assess();
  if (job.path == path) {
    require_clear(path, fitness.obstacle);
    return {true};
  }
  if (!fitness.obstacle.empty()) return {false, fitness.obstacle};
  return fitness.gain >= enough ? Choice{true} : Choice{false, "it would be slower"};
}

Route route_of(const Choice& fused) {
  if (fused.taken) return {Path::fused};
  return {Path::layered, fused.obstacle.empty() ? "" : std::string(not_fused) + fused.obstacle};
}

Route passing_over(const Choice& resident, Route route) {
  if (resident.obstacle.empty()) return route;
  if (route.reason == std::string(not_fused) + resident.obstacle) {
    route.reason = "not fused or resident: " + resident.obstacle;
  } else {
    route.reason +=
        (route.reason.empty() ? "not resident: " : "; not resident: ") + resident.obstacle;
  }
  return route;
}

}  // namespace lamina
