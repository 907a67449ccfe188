#pragma once

// The operations that a step is planned into. Each is a contract, which the CPU and CUDA backends
// both meet and src/verify holds them to. Pointers are into the memory of the device that runs it.
//
// A `const float*` or `float*` vector has one value per column unless it says otherwise. It is
// aligned to, and owns its memory up to a multiple of, `vector_padding` floats. Null means absent.

#include <variant>

#include "base/arithmetic.h"
#include "base/interface.h"
#include "formulas/clock.h"
#include "formulas/rules.h"
#include "lamina/device.h"
#include "lamina/layers.h"
#include "plan/chain.h"

namespace lamina {

inline constexpr Index vector_padding = 16;

enum class Element { f32, bf16, f16 };

LAMINA_ANYWHERE constexpr Index size_of(Element element) { return element == Element::f32 ? 4 : 2; }

/// A row-major matrix, of any shape and alignment. Within one op, all activations and their
/// gradients have the same element type.
struct View {
  void* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = cols;
  /// How many elements each row owns. Those past `cols` are padding, which lets a kernel end a row
  /// with a whole vector: it may hold anything, and may be overwritten.
  Index reach = cols;
  Element element = Element::f32;

  LAMINA_ANYWHERE explicit operator bool() const { return data != nullptr; }
  [[nodiscard]] Index bytes() const { return rows * cols * size_of(element); }
};

/// Copies the cursor's batch, scaled, and leaves the cursor where it is.
struct Gather {
  const Cursor* cursor = nullptr;
  View features;
  Affine feature_scaling = {};
  View targets = {};  ///< Always f32.
  Affine target_scaling = {};
  float* weights = nullptr;  ///< One per row.
};

/// c = a b, where either may be stored transposed. Sums are in float32. Padding in c is left as it
/// is or zeroed.
struct Gemm {
  View a;
  bool transpose_a = false;
  View b;
  bool transpose_b = false;
  View c;
  Precision precision = Precision::fp32;
  /// Nothing touches the operands or the result before the next Exchange, InspectGradients or
  /// Update, so it may run beside the ops in between.
  bool in_background = false;

  [[nodiscard]] Index depth() const { return transpose_a ? a.rows : a.cols; }
};

/// y = dropout(activation(x + bias)) + skip. y may be x or skip.
struct Pointwise {
  View x;
  View y;
  const float* bias = nullptr;
  Activation activation = {};
  DropoutRule dropout = {};
  View skip = {};
  /// The bias in x's element type. With it, a backend may leave the op to the product before it.
  const void* rounded_bias = nullptr;
};

/// dx = dropout(dy) * activation'(x + bias), and bias_gradient is the sum of dx's rows. The mask is
/// recomputed, never stored. dx may be dy or absent, and x is absent for the identity.
struct PointwiseGradient {
  View dy;
  View dx = {};
  View x = {};
  const float* bias = nullptr;
  Activation activation = {};
  DropoutRule dropout = {};
  float* bias_gradient = nullptr;
};

/// What a norm standardises together.
enum class Axis { row, column };

/// The mean and 1 / deviation of each row or each column.
struct Standardization {
  float* mean = nullptr;
  float* inverse = nullptr;
};

/// y = weight * standard(x) + bias, row by row. Fills in `found`.
struct NormalizeRows {
  View x;
  View y;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float eps = 0;
  Standardization found = {};
};

/// The Moments of each column, as three vectors, for each of some ranks.
struct ColumnMoments {
  float* data = nullptr;
  Index stride = 0;
  int ranks = 1;

  [[nodiscard]] LAMINA_ANYWHERE float* part(int rank, int which) const {
    return data + (3 * rank + which) * stride;
  }
};

/// Finds the moments of one rank's rows, each of which counts `weight` times.
struct MeasureColumns {
  View x;
  ColumnMoments moments;
  float weight = 1;
};

/// NormalizeRows, but column by column. In training it takes the batch's statistics, puts them in
/// `found` and moves the running ones. Otherwise it takes the running ones, and may overwrite
/// `found`.
struct NormalizeColumns {
  View x;
  View y;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float eps = 0;
  Standardization found = {};
  bool training = false;
  float momentum = 0;
  float* running_mean = nullptr;
  float* running_var = nullptr;
  float* batch_count = nullptr;  ///< One value.
  ColumnMoments measured = {};   ///< If given, the batch's statistics are those of all these.
};

/// The backward pass of either norm. dx may be dy or absent.
struct NormGradient {
  Axis axis = Axis::row;
  View dy;
  View dx;
  View x;
  const float* weight = nullptr;
  Standardization found = {};
  float* weight_gradient = nullptr;
  float* bias_gradient = nullptr;
  /// For columns. If not 0, it reads the two gradients, as sums over this many rows, and finds dx.
  Index summed_rows = 0;

  [[nodiscard]] LAMINA_ANYWHERE float row_share() const {
    return 1 / static_cast<float>(summed_rows > 0 ? summed_rows : x.rows);
  }
};

/// *inverse = 1 / Σ row weight * class weight of the row's label, or 0 where that sum is 0.
struct SumWeights {
  View targets;
  const float* row_weights = nullptr;
  const float* class_weights = nullptr;
  Index classes = 0;
  float* inverse = nullptr;
  bool inverts = true;  ///< If not, it writes the sum itself.

  [[nodiscard]] LAMINA_ANYWHERE float weight_of(Index row) const {
    const float weight = row_weights ? row_weights[row] : 1;
    if (class_weights == nullptr) return weight;
    const float label = static_cast<const float*>(targets.data)[row * targets.stride];
    return is_label(label, classes) ? weight * class_weights[static_cast<Index>(label)] : 0;
  }
  LAMINA_ANYWHERE void finish(double sum) const {
    *inverse = static_cast<float>(inverts && sum != 0 ? 1 / sum : sum);
  }
};

/// Adds the loss and score of outputs + bias to the totals and, where `gradient` is given, writes
/// the mean loss's gradient there and the sum of its rows to bias_gradient. gradient may be
/// outputs. A row whose label names no class is only counted, and has no gradient.
struct ComputeLoss {
  LossRule rule;
  View outputs;
  View targets;
  /// The executor's `total_slots` of them, for threads to add to without meeting.
  Totals* totals = nullptr;
  const float* bias = nullptr;
  const float* row_weights = nullptr;
  /// Class weights, positive weights or the targets' deviations, by the kind of loss.
  const float* columns = nullptr;
  View gradient = {};
  float* bias_gradient = nullptr;
  const float* inverse_weight = nullptr;  ///< From SumWeights. Absent: 1 / rows.
  const float* loss_scale = nullptr;      ///< If given, the gradient is times this and terms().
  Index other_rows = 0;  ///< Of the same batch, on other ranks. The mean is over those too.

  [[nodiscard]] LAMINA_ANYWHERE Index batch_rows() const { return outputs.rows + other_rows; }

  /// How many terms the loss is the mean of.
  [[nodiscard]] LAMINA_ANYWHERE Index terms() const {
    return batch_rows() * (rule.kind == LossKind::cross_entropy ? 1 : outputs.cols);
  }

  /// What each element's slope is multiplied by, apart from its row's weight.
  [[nodiscard]] LAMINA_ANYWHERE float gradient_factor() const {
    const float per_weight =
        inverse_weight ? *inverse_weight * static_cast<float>(batch_rows()) : 1;
    return per_weight * (loss_scale ? *loss_scale : 1 / static_cast<float>(terms()));
  }
};

/// y = x + bias in the targets' units, or the sigmoid of that. y is f32.
struct Emit {
  View x;
  View y;
  const float* bias = nullptr;
  Affine scaling = {};
  bool sigmoid = false;
};

/// y = the softmax of each row of x + bias. y is f32.
struct Softmax {
  View x;
  View y;
  const float* bias = nullptr;
};

/// Hands the sum of the squared gradients to Clock::inspect.
struct InspectGradients {
  const float* gradients = nullptr;
  Index size = 0;  ///< A multiple of vector_padding.
  float clip_norm = 0;
  Clock* clock = nullptr;
  Index loss_terms = 1;

  LAMINA_ANYWHERE void finish(double squares) const {
    clock->inspect(squares, clip_norm, loss_terms);
  }
};

/// Applies the rule to every parameter, and to the moments that it keeps, unless the clock skips
/// this step, then advances the clock and moves the cursor on by `rows`.
struct Update {
  UpdateRule rule;
  Index size = 0;  ///< A multiple of vector_padding.
  float* parameters = nullptr;
  const float* gradients = nullptr;
  float* first = nullptr;
  float* second = nullptr;
  View rounded = {};  ///< One row that gets a 16-bit copy of the new parameters.
  Clock* clock = nullptr;
  Cursor* cursor = nullptr;
  Index rows = 0;

  /// For one thread to call, once no other will read the clock.
  LAMINA_ANYWHERE void advance() const {
    clock->advance(rule);
    cursor->position += rows;
  }
};

class Interconnect;

/// Gives every rank the sum of all their `count` floats, or all of them one after another. For a
/// sum, `to` may be `from`.
struct Exchange {
  enum class Kind { sum, gather };

  Interconnect* link = nullptr;
  Kind kind = Kind::sum;
  const float* from = nullptr;
  float* to = nullptr;
  Index count = 0;
};

/// What joins the devices of several ranks.
class Interconnect : public Interface {
 public:
  /// Between GPUs, it queues the work on `stream`.
  virtual void carry(const Exchange& op, void* stream) = 0;
  /// Throws if an exchange has failed.
  virtual void check() const = 0;
};

/// The cursor's batch on its way through all the links of a chain, which no activation leaves.
/// Products take their operands in `precision`, and all else is float32.
struct FusedBatch {
  Chain chain;
  const Cursor* cursor = nullptr;
  Index rows = 0;
  bool weighted = false;  ///< Whether to read the cursor's row weights.
  Precision precision = Precision::fp32;
  Totals* totals = nullptr;   ///< As for ComputeLoss. Absent where only outputs are wanted.
  void* workspace = nullptr;  ///< As many bytes as the executor's Fitness asks, holding anything.
};

/// A whole training step: what Gather, the layers, SumWeights, ComputeLoss, InspectGradients and
/// Update would do. In fp16 the gradients bear the clock's loss scale, as ComputeLoss's do.
struct FusedStep {
  FusedBatch batch;
  /// Where it writes the gradients that the two ops below read. Their gaps are left 0.
  float* gradients = nullptr;
  InspectGradients inspect = {};  ///< With no clock where the step needs none of it.
  Update update = {};
  /// On several ranks, it ends with its part of the gradients, and its rows have no weights.
  bool updates = true;
  Index other_rows = 0;  ///< As for ComputeLoss.
};

/// Adds to the totals, or writes what Emit or Softmax would. It leaves the cursor where it is.
struct FusedInference {
  FusedBatch batch;
  View result = {};  ///< Dense f32.
  Affine unscaling = {};
  bool probabilities = false;  ///< By softmax or by sigmoid, as the loss says.
};

using Op = std::variant<Gather, Gemm, Pointwise, PointwiseGradient, NormalizeRows, MeasureColumns,
                        NormalizeColumns, NormGradient, SumWeights, ComputeLoss, Emit, Softmax,
                        Exchange, InspectGradients, Update, FusedStep, FusedInference>;

}  // namespace lamina
