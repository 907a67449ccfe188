#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lamina/communicator.h"
#include "lamina/data.h"
#include "lamina/device.h"
#include "lamina/export.h"
#include "lamina/loss.h"
#include "lamina/matrix.h"
#include "lamina/metrics.h"
#include "lamina/model.h"
#include "lamina/optimizer.h"
#include "lamina/schedule.h"

namespace lamina {

struct TrainerOptions {
  Device device = {};
  Precision precision = Precision::fp32;
  Path path = Path::automatic;
  std::uint64_t seed = 0;  ///< Fixes the shuffles and the dropout masks.
  /// Scales the gradients down to this global L2 norm where they exceed it. 0: never.
  double clip_norm = 0;
  /// Positions of layers whose parameters stay as they are, like requires_grad=False in PyTorch.
  std::vector<Index> frozen = {};
  /// Shares each batch among several processes. All of them make the trainer, call `fit`, `step`
  /// and `take_metrics` with the same arguments, and get the same model. Rank 0 writes checkpoints.
  std::shared_ptr<Communicator> communicator = {};
};

/// How far a fit has come. On a GPU, `batch` counts batches queued.
struct Progress {
  Index epoch = 0;  ///< From 1.
  Index epochs = 0;
  Index batch = 0;
  Index batches = 0;
  std::span<const Epoch> finished = {};  ///< The epochs before this one. Good during the call.
};

/// A file with all that a fit needs to carry on: bit for bit, on the same device, path and
/// threads. It is replaced atomically.
struct Checkpoints {
  std::filesystem::path path;
  /// Carry on from the file, if there is one. The network, data and settings must be those that
  /// wrote it, but for the number of epochs and of patience. Without this, a file that is there
  /// already is refused.
  bool resume = false;
  /// It is written after the first epoch and the last, and between them once this long has passed.
  /// If writing is slow it waits longer, to spend at most a twentieth of the time on that. 0: after
  /// every epoch.
  double seconds = 1;
};

struct FitOptions {
  static constexpr Index all_rows = 0;

  Index epochs = 1;
  /// The last batch of an epoch is short. With BatchNorm, a lone last row joins the batch before.
  Index batch_size = 256;
  bool shuffle = true;
  /// Scored after every epoch.
  std::optional<DataView> validation = {};
  /// Early stopping: end after this many epochs without a lower validation loss. However the fit
  /// ends, the model gets the weights of its best epoch. 0: off.
  Index patience = 0;
  Schedule schedule = {};
  /// The rate climbs linearly over this many steps before the schedule takes over.
  Index warmup_steps = 0;
  /// Called as each epoch starts and now and then within it. It must not use the trainer. The
  /// resident path makes these calls afterwards, for a tenth of a second's epochs at a time.
  std::function<void(const Progress&)> on_progress = {};
  /// Called after each epoch. It may evaluate, and read, change or save the model, so the device
  /// waits for it.
  std::function<void(const Epoch&)> on_epoch = {};
  std::optional<Checkpoints> checkpoints = {};
  /// Asked often, and must not use the trainer. Once it says yes, the fit ends as it would have
  /// after that epoch. An epoch that takes over a second more is cut short, unless a checkpoint
  /// awaits its end. It is then left out of the history, though without patience its steps stay in
  /// the model.
  std::function<bool()> should_stop = {};
};

/// Trains one model. Optimizer state and the step count carry over from call to call. A trainer and
/// its model are for one thread at a time.
///
/// On a GPU, a call whose views and spans are all in device memory only queues work on the stream,
/// unless it returns a result or must first be planned for that many rows.
class LAMINA_API Trainer {
 public:
  Trainer(Model& model, Loss loss, Optimizer optimizer, TrainerOptions options = {});
  /// For a loss of your own: it trains by `forward`, `backward` and `update`, and refuses targets.
  Trainer(Model& model, Optimizer optimizer, TrainerOptions options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Throws if the data does not suit the model and the loss, or holds a value that is not finite.
  /// `fit` and `evaluate` find the same faults; this finds them in a test set before a long fit.
  void check(const DataView& data, std::string_view what = "the data") const;

  /// If the run diverges or fails, this throws, the model keeps the weights that it had before the
  /// call, and the optimizer starts afresh.
  History fit(const DataView& train, const FitOptions& options = {});

  /// One update from one batch. On a GPU it returns once the work is queued.
  void step(const DataView& batch);
  void step(MatrixView features, MatrixView targets) { step({features, targets}); }

  /// The outputs that the next step would see: with its dropout masks and with batch statistics.
  /// As in PyTorch, running statistics move. What `backward` needs is kept, in place of what an
  /// earlier call kept.
  void forward(MatrixView features, MatrixSpan outputs);
  Matrix forward(MatrixView features);

  /// Takes the gradient of your loss with respect to the last `forward`'s outputs, and adds the
  /// parameters' gradients to those that await `update`. It also writes the gradient with respect
  /// to the features, if given a place. The model must not have changed since that `forward`.
  void backward(MatrixView output_gradient, MatrixSpan input_gradient = {});

  /// `forward` and `backward` for `share` times the batch's mean loss, as `step` defines it. To
  /// take one step on a batch in parts, give each part its share of the rows, or of their weight.
  void accumulate(const DataView& batch, double share, MatrixSpan input_gradient = {});

  /// One update from the sum of the gradients that await it, which it clips and uses up.
  void update();
  /// Drops those gradients instead. `step` and `fit` are refused while there are any.
  void discard_gradients();

  /// Waits for the batches that `step` and `accumulate` have taken since the last call, and returns
  /// their mean metrics. Throws if they diverged.
  Metrics take_metrics();

  /// For each trained tensor, the gradient that awaits `update`, or else the last step's. It is
  /// from before clipping and weight decay.
  std::vector<Tensor> gradients();

  /// The outputs of the latest weights, with dropout off and with running statistics.
  void predict(MatrixView features, MatrixSpan outputs);

  /// Model::tensor and Model::set_tensor, for memory that may be on the trainer's device. A linear
  /// layer's weight has a row for each output, and any other tensor is one row.
  void read_tensor(std::string_view name, MatrixSpan values);
  void write_tensor(std::string_view name, MatrixView values);

  /// Scores the model with dropout off and with running statistics.
  Metrics evaluate(const DataView& data);

  /// Sets the rate of later steps, and the rate from which a later fit's schedule starts.
  void set_learning_rate(double rate);

  /// Where the work runs, with the path of the latest fit or step. Empty until the first work
  /// arrives, whose size guides Device::automatic.
  [[nodiscard]] std::optional<Placement> placement() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lamina
