#include "c_api/training_options.h"

#include <ranges>
#include <utility>

#include "base/names.h"
#include "c_api/boundary.h"
#include "c_api/communicator.h"
#include "c_api/results.h"

namespace lamina::c_api {
namespace {

/// Reads a setting and leaves it zero, so that those which nothing has read stand out.
template <class T>
T take(T& setting) {
  return std::exchange(setting, T());
}

void require_taken(bool left, std::string_view setting, std::string_view owner) {
  require(!left, "{} has no {}; leave that zero", owner, setting);
}

template <class Rule>
Rule adam_of(lamina_optimizer& o) {
  return {o.lr, take(o.beta1), take(o.beta2), take(o.eps), o.weight_decay};
}

Optimizer take_optimizer(lamina_optimizer& o) {
  switch (member(o.kind, LAMINA_RMSPROP, "lamina_optimizer_kind")) {
    case LAMINA_SGD:
      return SGD{o.lr, take(o.momentum), take(o.nesterov), o.weight_decay, take(o.decoupled)};
    case LAMINA_ADAM: return adam_of<Adam>(o);
    case LAMINA_ADAMW: return adam_of<AdamW>(o);
    case LAMINA_RMSPROP:
      return RMSprop{o.lr,           take(o.alpha),    take(o.eps), take(o.momentum),
                     o.weight_decay, take(o.decoupled)};
  }
  std::unreachable();
}

lamina_trainer_options current_trainer_options(const lamina_trainer_options* pointer) {
  return current(pointer, 112, "lamina_trainer_options");
}

}  // namespace

Optimizer optimizer_of(const lamina_optimizer* pointer) {
  auto options = current(&given(pointer, "the optimizer"), 72, "lamina_optimizer");
  const Optimizer optimizer = take_optimizer(options);
  const std::string_view owner = "this kind of optimizer";
  require_taken(options.nesterov, "nesterov", owner);
  require_taken(options.decoupled, "decoupled", owner);
  require_taken(options.momentum != 0, "momentum", owner);
  require_taken(options.beta1 != 0 || options.beta2 != 0, "beta1 or beta2", owner);
  require_taken(options.alpha != 0, "alpha", owner);
  require_taken(options.eps != 0, "eps", owner);
  return optimizer;
}

std::optional<Loss> loss_of(const char* name, const lamina_trainer_options* pointer) {
  auto options = current_trainer_options(pointer);
  const auto take_weights = [&] {
    return list(take(options.class_weights), take(options.class_weight_count), "class weights") |
           std::ranges::to<std::vector>();
  };
  const bool own = normalized(text(name, "the loss")) == "own";
  Loss loss = own ? MSE{} : parse_loss(name);
  if (std::holds_alternative<CrossEntropy>(loss)) {
    loss = CrossEntropy{take_weights(), take(options.label_smoothing)};
  } else if (std::holds_alternative<BCEWithLogits>(loss)) {
    loss = BCEWithLogits{take_weights()};
  } else if (std::holds_alternative<Huber>(loss) && options.huber_delta != 0) {
    loss = Huber{take(options.huber_delta)};
  }
  require_taken(options.class_weights != nullptr || options.class_weight_count != 0,
                "class_weights", name);
  require_taken(options.label_smoothing != 0, "label_smoothing", name);
  require_taken(options.huber_delta != 0, "huber_delta", name);
  return own ? std::nullopt : std::optional(std::move(loss));
}

TrainerOptions trainer_options_of(const lamina_trainer_options* pointer) {
  const auto options = current_trainer_options(pointer);
  auto result = placed<TrainerOptions>(options);
  result.seed = options.seed;
  result.clip_norm = options.clip_norm;
  result.frozen.assign_range(list(options.frozen, options.frozen_count, "frozen layers"));
  if (options.communicator)
    result.communicator = std::make_shared<CallersCommunicator>(*options.communicator);
  return result;
}

FitOptions fit_options_of(const lamina_fit_options* pointer) {
  const auto options = current(pointer, 96, "lamina_fit_options");
  FitOptions fit = {.shuffle = !options.keep_order,
                    .patience = options.patience,
                    .schedule = options.schedule ? parse_schedule(options.schedule) : Schedule(),
                    .warmup_steps = options.warmup_steps};
  require(options.checkpoint != nullptr || !options.resume,
          "a fit needs a checkpoint to resume from");

  if (options.epochs != 0) fit.epochs = options.epochs;
  if (options.batch_size != 0) fit.batch_size = options.batch_size;
  if (options.batch_size == LAMINA_ALL_ROWS) fit.batch_size = FitOptions::all_rows;
  if (options.validation) fit.validation = view_of(options.validation, "the validation data");
  if (options.checkpoint) fit.checkpoints = {options.checkpoint, options.resume};
  if (options.on_epoch) {
    fit.on_epoch = [call = options.on_epoch, context = options.context](const Epoch& epoch) {
      const lamina_epoch plain = to_c(epoch);
      call(&plain, context);
    };
  }
  if (options.should_stop) fit.should_stop = std::bind_front(options.should_stop, options.context);
  return fit;
}

}  // namespace lamina::c_api
