#pragma once

// Choosing among models by cross-validation:
//
//   const Labelled table = {read_table("iris.csv"), {"species"}};
//   const Grid grid = {{"layers", "{8|32},{relu|tanh},out"}, {"lr", "{0.03|0.003}"}};
//   const SweepResult result = sweep(table, grid, [](const FitContext& fit) {
//     return Candidate{fit.model(fit.variant["layers"]), CrossEntropy{},
//                      Adam{fit.variant.number("lr")}, {.epochs = 100}};
//   });
//   result.winner->model.save("iris.safetensors");

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "lamina/export.h"
#include "lamina/fit_all.h"
#include "lamina/grid.h"
#include "lamina/samples.h"

namespace lamina {

/// What a design is told of the fit that it is to make.
struct LAMINA_API FitContext {
  const Variant& variant;
  Index inputs = 0;   ///< It can differ by fold, where a fold lacks a category.
  Index outputs = 0;  ///< The number of classes, or of target columns.
  bool has_classes = false;
  Index rows = 0;        ///< That this fit trains on.
  Index final_rows = 0;  ///< That the winner will train on: the same in every fold.
  /// It differs by fold and by repeat, and is the same for every variant.
  std::uint64_t seed = 0;

  /// A model for these inputs and this seed, from text that parse_layers reads. With no text, the
  /// default recipe's.
  [[nodiscard]] Model model(std::string_view layers = {}, Initializer initializer = {}) const;
};

/// Makes a fit's candidate, and may be called any number of times, on the caller's thread. The
/// sweep fills in the candidate's seed, rows and validation data, and its model's schema or
/// scaling.
using Design = std::function<Candidate(const FitContext&)>;

/// The default recipe, for a design to return or to change.
LAMINA_API Candidate default_candidate(const FitContext& fit, std::string_view layers = {});

/// What variants are compared by. The first is the loss if they all have the same one, and
/// otherwise `mse` or `log_loss`.
enum class Criterion { automatic, loss, mse, log_loss, accuracy };

LAMINA_API Criterion parse_criterion(std::string_view text);
LAMINA_API std::string_view name(Criterion criterion);

/// How a variant is trained, beyond what its candidates say.
struct Conditions {
  Device device = {};
  Precision precision = Precision::fp32;
  Path path = Path::automatic;
  std::uint64_t seed = 0;
  /// A candidate with patience sets aside this share of its training rows to stop by. It never
  /// sees the rows that it is scored on.
  double stopping_share = 0.1;
};

struct SweepProgress {
  Index done = 0;  ///< Models. The winner's final fit comes after the last.
  Index models = 0;
  const Placement& placement;  ///< Its path is not known yet.
};

struct SweepOptions {
  static constexpr Index most_models = 1'000'000;

  /// Each row is scored in one fold, and each fold has its share of every class.
  Index folds = 5;
  /// Fits of each fold, with different seeds.
  Index repeats = 1;
  /// In the place of folds: score one random share of the rows, or else other rows.
  std::optional<double> held_out = {};
  std::optional<Samples> validation = {};
  /// Checked before any training, and scored once, by the winner.
  std::optional<Samples> test = {};

  Criterion criterion = Criterion::automatic;
  /// Whether the winner is trained again on all the samples.
  bool refit = true;

  /// Its seed also draws the folds.
  Conditions conditions = {};
  /// For a grid that varies the conditions, or the preprocessing: it may change either for a
  /// variant. Other samples must have the same rows and targets.
  std::function<void(const Variant&, Conditions&, Samples&)> adjust = {};

  /// About the most bytes of models and encoded folds to hold at once. A larger sweep runs in
  /// waves, with the same results.
  Index memory = Index{512} << 20;
  /// Both are called on the caller's thread: before training, and about ten times a second in it.
  std::function<void(const SweepProgress&)> on_progress = {};
  std::function<bool()> should_stop = {};

  /// Deals the models out among several processes. All of them make the same call and get the whole
  /// ranking, and rank 0 alone gets the winner.
  std::shared_ptr<Communicator> communicator = {};
};

/// One trained model's scores, with dropout off.
struct FoldScores {
  Index fold = 0;
  Index repeat = 0;
  Metrics train = {};
  Metrics validation = {};
  /// By the criterion.
  double train_score = 0;
  double validation_score = 0;
  Index kept_epoch = 0;
  Index epochs = 0;  ///< That it ran.
};

/// Over folds and repeats. The deviation is a sample's, and 0 for a single fit.
struct Spread {
  double mean = 0;
  double deviation = 0;
};

struct ScoreSummary {
  Spread score = {};  ///< By the criterion.
  Metrics mean = {};
  Metrics deviation = {};
};

/// How one variant did.
struct Evaluation {
  Variant variant = {};
  Index position = 0;  ///< In the grid.
  Index parameters = 0;
  Index rows = 0;  ///< That a fold offers for training and for stopping, on average.
  /// Both are NaN where it failed.
  ScoreSummary train = {};
  ScoreSummary validation = {};
  std::vector<FoldScores> fits = {};  ///< Those that did not fail.
  /// The first error among its fits, such as a divergence. One is enough to fail it.
  std::optional<Error> failure = {};
};

/// What sweeps and curves all report.
struct Study {
  Criterion criterion = Criterion::loss;  ///< Never automatic.
  Index folds = 0;
  Index repeats = 0;
  Index models = 0;  ///< That were trained, failed ones too, before the winner's final fit.
  Index waves = 0;
  double seconds = 0;
  Placement placement = {};  ///< Of the first model.
  /// Whether should_stop ended it. Only the variants that had finished all their fits are listed.
  bool stopped = false;
};

/// The first of the ranking, trained again on all the samples.
struct Winner {
  Model model;  ///< With its schema or scaling, ready to save.
  History history = {};
  Placement placement = {};
  /// The rows that it learnt from, and those that it stopped by, if any, as the model takes them.
  Dataset train = {};
  std::optional<Dataset> stopping = {};
  std::optional<Metrics> test = {};
};

struct SweepResult : Study {
  /// Best first, by the mean validation score; ties go to the lower loss, and then to the grid's
  /// order. Those that failed come last.
  std::vector<Evaluation> ranking = {};
  /// Absent without `refit`, if every variant failed, or if the sweep stopped before the final fit.
  /// If a variant fails there, the next takes its place.
  std::optional<Winner> winner = {};
};

/// Refuses a sweep of over SweepOptions::most_models, and gives its size. `sweep` does this first.
LAMINA_API void check_sweep_size(const Grid& grid, const SweepOptions& options);

/// Trains every variant on every fold through fit_all, and ranks them. A variant that no device
/// could train is refused, by name, before any model trains.
LAMINA_API SweepResult sweep(const Samples& samples, const Grid& grid, const Design& design,
                             const SweepOptions& options = {});

/// Trains one design on all the samples, just as a sweep trains its winner: it sets aside the rows
/// to stop by, and learns the schema or the scaling from the others.
///
///   const Winner trained = fit_samples(table, [](auto& fit) { return default_candidate(fit); });
LAMINA_API Winner fit_samples(const Samples& samples, const Design& design,
                              const Conditions& conditions = {},
                              std::function<bool()> should_stop = {});

}  // namespace lamina
