#pragma once

// lamina for C99 and later, and for any language that can call C. docs/c.md is the guide.
//
// - A call that can fail returns a status, and lamina_last_error says why. It then sets a handle
//   that it was to give to null. Nothing throws, prints or exits.
// - Whatever comes back through a `type**` goes to `type_free`, in any order. Freeing null is fine.
// - Options may be null. Otherwise set `size` to their sizeof, and leave zero what you do not need.
//   They grow only at the end, so a program goes on working with a later library.
// - Strings are UTF-8. No argument is kept after its call, but for a stream and device memory.

// NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lamina/export.h"

#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
#define LAMINA_ENUM(name) enum name : int32_t
#define LAMINA_CALL [[nodiscard]] LAMINA_API
#else
#define LAMINA_ENUM(name) enum name
#define LAMINA_CALL LAMINA_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Errors and the library

// clang-format off
typedef LAMINA_ENUM(lamina_status) {
  LAMINA_OK = 0,
  LAMINA_ERROR_ARGUMENT = 1,  ///< A null, or shapes, settings or values that make no sense.
  LAMINA_ERROR_FILE = 2,      ///< A file that is missing, damaged or cannot be written.
  LAMINA_ERROR_DEVICE = 3,    ///< A device that is absent, lacks a feature or has failed.
  LAMINA_ERROR_MEMORY = 4,    ///< Host or device memory ran out.
  LAMINA_ERROR_DIVERGED = 5,  ///< The loss blew up, or the weights stopped being finite.
  LAMINA_ERROR_OTHER = 6,     ///< Such as a thread that cannot start, or a callback that threw.
} lamina_status;
// clang-format on

/// Why this thread's latest failed call failed. It is good until the next one does, and never null.
LAMINA_API const char* lamina_last_error(void);

/// The version of the library that is loaded, as "major.minor.patch".
LAMINA_API const char* lamina_version(void);

/// How many GPUs can be used. This starts CUDA where it is installed.
LAMINA_CALL lamina_status lamina_count_gpus(int* count);

// Data

/// Rows of float32 that someone else owns, one sample a row.
typedef struct lamina_matrix {
  const float* data;
  int64_t rows;
  int64_t cols;
  int64_t stride;  ///< Elements from the start of one row to the start of the next. 0: `cols`.
  bool on_device;  ///< Whether `data` is in a GPU's memory.
} lamina_matrix;

/// The same, for lamina to write into.
typedef struct lamina_span {
  float* data;
  int64_t rows;
  int64_t cols;
  int64_t stride;
  bool on_device;
} lamina_span;

/// Samples. All three parts are in the same memory.
typedef struct lamina_data {
  lamina_matrix features;
  /// One column per output or, for cross-entropy, one column of class indices counted from 0.
  lamina_matrix targets;
  lamina_matrix weights;  ///< Optional: one column. A row of weight 2 counts as that row twice.
} lamina_data;

/// Rows in host memory that lamina owns.
typedef struct lamina_array {
  lamina_matrix matrix;
  /// A line for each thing that was filled in or left out, to show to the user. Never null.
  const char* remarks;
} lamina_array;

/// Reads an IDX or NPY file, gzipped or not. Unsigned bytes in IDX are pixels, and divided by 255.
LAMINA_CALL lamina_status lamina_read_features(const char* path, lamina_array** features);
/// The same for labels, targets and row weights, which are never rescaled.
LAMINA_CALL lamina_status lamina_read_targets(const char* path, lamina_array** targets);
LAMINA_API void lamina_array_free(lamina_array* array);

// Models

/// A network and its weights. It always shows the latest weights of a trainer that works on it.
typedef struct lamina_model lamina_model;

typedef struct lamina_model_options {
  size_t size;
  const char* initializer;  ///< "pytorch", "kaiming", "xavier" or "normal:DEVIATION".
  uint64_t seed;
} lamina_model_options;

/// `layers` is a list such as "256,relu,dropout:0.2,10", as the command line takes it.
LAMINA_CALL lamina_status lamina_model_create(int64_t inputs, const char* layers,
                                              const lamina_model_options* options,
                                              lamina_model** model);
/// An independent copy.
LAMINA_CALL lamina_status lamina_model_copy(const lamina_model* model, lamina_model** copy);
LAMINA_CALL lamina_status lamina_model_load(const char* path, lamina_model** model);
LAMINA_API void lamina_model_free(lamina_model* model);

/// Writes a safetensors file, atomically. Weights that are not finite are refused.
LAMINA_CALL lamina_status lamina_model_save(const lamina_model* model, const char* path);
LAMINA_CALL lamina_status lamina_model_export_onnx(const lamina_model* model, const char* path);

/// The widths of the network's two ends. Either pointer may be null.
LAMINA_CALL lamina_status lamina_model_shape(const lamina_model* model, int64_t* inputs,
                                             int64_t* outputs);
/// How a class was spelt in the table that the model learnt from. It lasts as long as the model.
LAMINA_CALL lamina_status lamina_model_class_name(const lamina_model* model, int64_t index,
                                                  const char** name);

/// From now on the model standardises its features, and its targets if `targets_too`, by the means
/// and deviations of these rows in host memory. Callers go on using their own units.
LAMINA_CALL lamina_status lamina_model_standardize(lamina_model* model, const lamina_data* train,
                                                   bool targets_too);

/// One tensor, under its name in a PyTorch nn.Sequential: "0.weight", "1.running_mean".
typedef struct lamina_tensor {
  const char* name;
  int64_t rank;
  const int64_t* shape;
  int64_t count;
  const float* values;  ///< Row-major.
} lamina_tensor;

typedef struct lamina_tensors {
  int64_t count;
  const lamina_tensor* items;
} lamina_tensors;

/// Copies of the parameters and running statistics, in layer order.
LAMINA_CALL lamina_status lamina_model_tensors(const lamina_model* model, lamina_tensors** tensors);
LAMINA_API void lamina_tensors_free(lamina_tensors* tensors);
LAMINA_CALL lamina_status lamina_model_set_tensor(lamina_model* model, const char* name,
                                                  const float* values, int64_t count);
/// Takes every tensor from a safetensors file, such as a saved PyTorch state_dict.
LAMINA_CALL lamina_status lamina_model_load_tensors(lamina_model* model, const char* path);

// Optimizers

// clang-format off
typedef LAMINA_ENUM(lamina_optimizer_kind) {
  LAMINA_SGD = 0,
  LAMINA_ADAM = 1,
  LAMINA_ADAMW = 2,
  LAMINA_RMSPROP = 3,
} lamina_optimizer_kind;
// clang-format on

/// Here zero means zero, so start from one of the four functions below, which give PyTorch's
/// defaults. A setting that the kind does not have must stay zero.
typedef struct lamina_optimizer {
  size_t size;
  lamina_optimizer_kind kind;
  bool nesterov;   ///< SGD.
  bool decoupled;  ///< SGD and RMSprop: the decay shrinks the weights directly, as in AdamW.
  double lr;
  double weight_decay;
  double momentum;  ///< SGD and RMSprop.
  double beta1;     ///< Adam and AdamW.
  double beta2;     ///< Adam and AdamW.
  double alpha;     ///< RMSprop.
  double eps;       ///< All but SGD.
} lamina_optimizer;

static inline lamina_optimizer lamina_sgd(double lr) {
  const lamina_optimizer sgd = {sizeof sgd, LAMINA_SGD, false, false, lr, 0, 0, 0, 0, 0, 0};
  return sgd;
}

static inline lamina_optimizer lamina_adam(double lr) {
  lamina_optimizer adam = lamina_sgd(lr);
  adam.kind = LAMINA_ADAM;
  adam.beta1 = 0.9;
  adam.beta2 = 0.999;
  adam.eps = 1e-8;
  return adam;
}

static inline lamina_optimizer lamina_adamw(double lr) {
  lamina_optimizer adamw = lamina_adam(lr);
  adamw.kind = LAMINA_ADAMW;
  adamw.weight_decay = 1e-2;
  return adamw;
}

static inline lamina_optimizer lamina_rmsprop(double lr) {
  lamina_optimizer rmsprop = lamina_sgd(lr);
  rmsprop.kind = LAMINA_RMSPROP;
  rmsprop.alpha = 0.99;
  rmsprop.eps = 1e-8;
  return rmsprop;
}

// Training

/// A model, a loss and an optimizer on a device. With its model, it is for one thread at a time.
typedef struct lamina_trainer lamina_trainer;

/// How several processes reach each other to train one model. The functions return 0 if they work.
/// With MPI they are MPI_Allreduce in place, and MPI_Allgather.
typedef struct lamina_communicator {
  int32_t rank;
  int32_t ranks;
  /// Replaces each value by its sum over the ranks, with the same bits on all of them.
  int (*sum)(float* values, int64_t count, void* context);
  /// Fills `all` with each rank's `own`, in order.
  int (*gather)(const void* own, int64_t bytes, void* all, void* context);
  void* context;  ///< It must outlive the trainer.
} lamina_communicator;

typedef struct lamina_trainer_options {
  size_t size;
  const char* device;     ///< "auto", "cpu", "cuda", "cuda:N" or "reference".
  void* stream;           ///< A cudaStream_t to queue on, for a device that is named "cuda".
  int64_t threads;        ///< The most CPU threads to use. 0: all that this process may use.
  const char* precision;  ///< "fp32", "tf32", "bf16" or "fp16".
  const char* path;       ///< "auto", "layered", "fused" or "resident".
  uint64_t seed;          ///< Fixes the shuffles and the dropout masks.
  double clip_norm;       ///< Scales the gradients down to this global L2 norm. 0: never.
  const int64_t* frozen;  ///< Positions of layers whose parameters stay as they are.
  int64_t frozen_count;
  /// One for each output: of each class for "cross_entropy", and of the positives for "bce".
  const float* class_weights;
  int64_t class_weight_count;
  float label_smoothing;                    ///< For "cross_entropy".
  float huber_delta;                        ///< For "huber". 0: 1.
  const lamina_communicator* communicator;  ///< Null: this process trains alone.
} lamina_trainer_options;

/// `loss` is "mse", "l1", "huber", "bce" or "cross_entropy". The last two take logits. Or it is
/// "own", for a trainer that only follows the gradients that you give to lamina_trainer_backward.
LAMINA_CALL lamina_status lamina_trainer_create(lamina_model* model, const char* loss,
                                                const lamina_optimizer* optimizer,
                                                const lamina_trainer_options* options,
                                                lamina_trainer** trainer);
LAMINA_API void lamina_trainer_free(lamina_trainer* trainer);

/// Means over rows, in the targets' own units. What does not apply is NaN.
typedef struct lamina_metrics {
  double loss;
  double accuracy;  ///< For "cross_entropy" and "bce".
  double mse;       ///< For the other losses.
  double r2;
} lamina_metrics;

typedef struct lamina_epoch {
  int64_t number;        ///< From 1.
  lamina_metrics train;  ///< Of the batches as they were trained on, so with dropout.
  lamina_metrics validation;
  double rate;  ///< The learning rate of its last step.
  double seconds;
} lamina_epoch;

typedef struct lamina_history {
  int64_t count;
  const lamina_epoch* epochs;
  int64_t steps;
  double seconds;
  int64_t kept_epoch;      ///< The number of the epoch whose weights the model holds.
  int64_t resumed_epochs;  ///< How many came from a checkpoint.
  bool stopped;            ///< Whether `should_stop` ended it.
} lamina_history;

/// A `batch_size` that takes the whole data set in each step.
#define LAMINA_ALL_ROWS INT64_MAX

typedef struct lamina_fit_options {
  size_t size;
  int64_t epochs;                 ///< 0: one.
  int64_t batch_size;             ///< 0: 256.
  const lamina_data* validation;  ///< Scored after every epoch.
  /// Early stopping: end after this many epochs without a lower validation loss, and keep the best
  /// epoch's weights. 0: off.
  int64_t patience;
  bool keep_order;  ///< Do not shuffle the rows.
  bool resume;      ///< Carry on from `checkpoint`, if that file is there.
  /// "constant", "step:EPOCHS:FACTOR", "cosine:FLOOR" or "plateau:PATIENCE:FACTOR:THRESHOLD".
  const char* schedule;
  int64_t warmup_steps;    ///< The rate climbs linearly over this many steps first.
  const char* checkpoint;  ///< A file to write, about once a second, with all that a fit needs.
  /// Called after each epoch. It may evaluate, and read, change or save the model.
  void (*on_epoch)(const lamina_epoch* epoch, void* context);
  /// Asked often, and must not use the trainer. Once it says yes, the fit ends with LAMINA_OK.
  bool (*should_stop)(void* context);
  void* context;  ///< For both callbacks. They run on the caller's thread, and must return.
} lamina_fit_options;

/// `history` may be null. If the fit fails, the model keeps the weights that it had before.
LAMINA_CALL lamina_status lamina_trainer_fit(lamina_trainer* trainer, const lamina_data* train,
                                             const lamina_fit_options* options,
                                             lamina_history** history);
LAMINA_API void lamina_history_free(lamina_history* history);

/// One update from one batch. On a GPU it returns once the work is queued.
LAMINA_CALL lamina_status lamina_trainer_step(lamina_trainer* trainer, const lamina_data* batch);
/// Waits for the steps taken since the last call, and gives their mean metrics or their divergence.
LAMINA_CALL lamina_status lamina_trainer_take_metrics(lamina_trainer* trainer,
                                                      lamina_metrics* metrics);
/// Each trained tensor's gradient that awaits an update, or else the last step's, before clipping
/// and weight decay.
LAMINA_CALL lamina_status lamina_trainer_gradients(lamina_trainer* trainer,
                                                   lamina_tensors** gradients);
LAMINA_CALL lamina_status lamina_trainer_set_learning_rate(lamina_trainer* trainer, double rate);
/// Scores the model with dropout off and with running statistics.
LAMINA_CALL lamina_status lamina_trainer_evaluate(lamina_trainer* trainer, const lamina_data* data,
                                                  lamina_metrics* metrics);
/// Where the work runs, such as "cpu" or "cuda:1"; "auto" until the first work has settled that.
/// The text lasts until this is next asked of the trainer, or the trainer is freed.
LAMINA_CALL lamina_status lamina_trainer_device(lamina_trainer* trainer, const char** device);

// A step in parts. With everything in device memory, these only queue work on the trainer's stream,
// but for the first call with that many rows. An `input_gradient` may be null.

/// The outputs that a step would see, with dropout and batch statistics.
LAMINA_CALL lamina_status lamina_trainer_forward(lamina_trainer* trainer,
                                                 const lamina_matrix* features,
                                                 const lamina_span* outputs);
/// Takes the gradient of your loss with respect to the last forward's outputs, and adds the
/// parameters' gradients to those that await an update.
LAMINA_CALL lamina_status lamina_trainer_backward(lamina_trainer* trainer,
                                                  const lamina_matrix* output_gradient,
                                                  const lamina_span* input_gradient);
/// Both passes, for `share` times the batch's mean of the trainer's loss.
LAMINA_CALL lamina_status lamina_trainer_accumulate(lamina_trainer* trainer,
                                                    const lamina_data* batch, double share,
                                                    const lamina_span* input_gradient);
/// One update from the sum of the gradients that await it.
LAMINA_CALL lamina_status lamina_trainer_update(lamina_trainer* trainer);
LAMINA_CALL lamina_status lamina_trainer_discard_gradients(lamina_trainer* trainer);
/// The outputs of the latest weights, with dropout off and with running statistics.
LAMINA_CALL lamina_status lamina_trainer_predict(lamina_trainer* trainer,
                                                 const lamina_matrix* features,
                                                 const lamina_span* outputs);
/// A linear layer's weight has a row for each output, and any other tensor is one row.
LAMINA_CALL lamina_status lamina_trainer_read_tensor(lamina_trainer* trainer, const char* name,
                                                     const lamina_span* values);
LAMINA_CALL lamina_status lamina_trainer_write_tensor(lamina_trainer* trainer, const char* name,
                                                      const lamina_matrix* values);

// Prediction

/// A copy of a model on a device, with dropout off. Any number of threads may share it.
typedef struct lamina_predictor lamina_predictor;

typedef struct lamina_predictor_options {
  size_t size;
  // As in lamina_trainer_options.
  const char* device;
  void* stream;
  int64_t threads;
  const char* precision;
  const char* path;
  const char* loss;  ///< What the outputs mean. Null: the loss that the model was trained with.
} lamina_predictor_options;

LAMINA_CALL lamina_status lamina_predictor_create(const lamina_model* model,
                                                  const lamina_predictor_options* options,
                                                  lamina_predictor** predictor);
LAMINA_API void lamina_predictor_free(lamina_predictor* predictor);

// clang-format off
typedef LAMINA_ENUM(lamina_answer) {
  LAMINA_OUTPUTS = 0,        ///< Logits, or estimates in the targets' own units.
  LAMINA_PROBABILITIES = 1,  ///< Their softmax or, for "bce", the sigmoid of each.
  LAMINA_CLASSES = 2,        ///< One index a row or, for "bce", a 0 or 1 for each output.
} lamina_answer;
// clang-format on

/// Writes a row of answers for each row of features. A model that learnt from a table takes that
/// table's columns, unscaled and in their order, with NaN for a gap. Classes, and all that such a
/// model reads and writes, must be in host memory.
LAMINA_CALL lamina_status lamina_predict(const lamina_predictor* predictor, lamina_answer answer,
                                         const lamina_matrix* features, const lamina_span* result);
/// The same for the rows of a CSV or TSV file, if the model learnt from a table. Columns are
/// matched by name, and may hold text. The result's remarks count gaps and unseen categories.
LAMINA_CALL lamina_status lamina_predict_table(const lamina_predictor* predictor,
                                               lamina_answer answer, const char* path,
                                               lamina_array** result);

#ifdef __cplusplus
}
#endif

#undef LAMINA_CALL
#undef LAMINA_ENUM

// NOLINTEND(modernize-*,readability-identifier-naming)
