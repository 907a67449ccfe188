#include "plan/chain_planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "plan/arena.h"
#include "plan/stages.h"
#include "plan/step_end.h"

namespace lamina {
namespace {

constexpr Index most_chain_parameters = Index{1} << 24;  // A link's offsets are ints.

Link link_for(const Job& job, const Layout& layout, const Stage& stage) {
  const Graph& graph = job.graph;
  const std::size_t weight = *graph.find(stage.input, Role::weight);
  Link link = {.inputs = static_cast<int>(graph.width(stage.input)),
               .outputs = static_cast<int>(graph.width(stage.output)),
               .weight = static_cast<int>(layout.offset(weight)),
               .stride = static_cast<int>(layout.stride(weight)),
               .trains = layout.is_trained(weight),
               .drops = stage.dropout.has_value(),
               .activation = stage.activation};
  if (const auto bias = graph.find(stage.input, Role::bias))
    link.bias = static_cast<int>(layout.offset(*bias));
  if (link.drops) {
    const float rate = std::get<Dropout>(graph.layer(*stage.dropout)).rate;
    link.dropout = dropout_rule(rate, *stage.dropout, job.seed, nullptr);
  }
  return link;
}

Chain chain_for(const Job& job, const Layout& layout, const Addresses& at, bool training) {
  Chain chain = {.loss = loss_rule(job.loss, job.graph.outputs()),
                 .parameters = at.parameters,
                 .loss_columns = at.loss_columns,
                 .feature_scaling = at.feature_scaling,
                 .target_scaling = at.target_scaling};
  for (const Stage& stage : fuse(job.graph, training)) {
    if (stage.has_core) chain.links[chain.depth++] = link_for(job, layout, stage);
  }
  while (chain.first_trained < chain.depth && !chain.links[chain.first_trained].trains)
    ++chain.first_trained;
  return chain;
}

}  // namespace

std::string chain_obstacle(const Graph& graph, bool training) {
  for (Index position = 0; position < graph.size(); ++position) {
    const Layer& layer = graph.layer(position);
    if (std::holds_alternative<LayerNorm>(layer) || std::holds_alternative<BatchNorm>(layer))
      return fmt::format("layer {} is a norm", position);
    if (std::holds_alternative<Residual>(layer))
      return fmt::format("layer {} is a residual", position);
  }
  int links = 0;
  for (const Stage& stage : fuse(graph, training)) {
    if (!stage.has_core && stage.has_tail()) {
      return fmt::format("layer {} breaks the order of linear, activation, dropout", stage.input);
    }
    links += stage.has_core ? 1 : 0;
  }
  if (links < 1 || links > most_links)
    return fmt::format("it has {} linear layers, and needs 1 to {}", links, most_links);
  if (graph.parameter_count() > most_chain_parameters) return "it has too many parameters";
  return {};
}

Program plan_fused(const Job& job, const Target& target, const Layout& layout,
                   const Addresses& addresses, const Request& request, Index workspace_bytes,
                   void* arena) {
  const bool trains = request.task == Task::train;
  Arena memory(arena);
  const auto floats = [&](Index rows, Index cols) {
    return memory.allocate(rows, cols, cols, Element::f32);
  };
  const Buffer workspace = floats(1, ceil_div(workspace_bytes, size_of(Element::f32)) + 1);
  const Share share = share_of(request, addresses);
  FusedBatch batch = {.chain = chain_for(job, layout, addresses, trains),
                      .cursor = addresses.cursor,
                      .rows = share.rows,
                      .weighted = request.weighted,
                      .precision = job.precision,
                      .workspace = workspace->data};
  Program program;
  if (trains) {
    batch.totals = training_totals_for(addresses, share);
    for (Link& link : batch.chain.links)
      link.dropout.first_row = static_cast<std::uint32_t>(share.first_row);
    const bool is_alone = addresses.fellows.link == nullptr;
    program.add("fused step", FusedStep{batch, addresses.gradients,
                                        inspection_for(job, layout, addresses, request.rows),
                                        update_for(job, target, layout, addresses, request.rows),
                                        is_alone, share.other_rows});
    if (!is_alone) end_step(program, job, target, layout, addresses, request);
  } else if (request.task == Task::score) {
    batch.totals = addresses.scoring_totals;
    program.add("fused inference", FusedInference{batch});
  } else {
    program.result = *floats(request.rows, job.graph.outputs());
    program.add("fused inference", FusedInference{batch, program.result, addresses.target_unscaling,
                                                  request.task == Task::probabilities});
  }
  program.arena_bytes = memory.peak_bytes();
  return program;
}

Resident plan_resident(const Job& job, const Layout& layout, const Addresses& addresses,
                       const ResidentFit& work) {
  return {.chain = chain_for(job, layout, addresses, true),
          .rule = update_rule(*job.optimizer),
          .clip_norm = static_cast<float>(job.clip_norm),
          .first = addresses.first,
          .second = addresses.second,
          .gradients = addresses.gradients,
          .clock = addresses.clock,
          .train = work.train,
          .validation = work.validation,
          .course = work.course};
}

}  // namespace lamina
