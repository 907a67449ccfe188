#include "commands.h"
#include "experiment.h"
#include "review.h"
#include "standings.h"

namespace lamina::cli {
namespace {

struct CurveSettings : ExperimentSettings {
  std::string sizes;
  Review review;
};

void declare_curve(CLI::App& app, CurveSettings& s) {
  s.declare(app);
  for (const char* const name : {"--test-labels", "--test"})
    app.remove_option(app.get_option(name));
  app.add_option("--sizes", s.sizes,
                 "A learning curve's training rows: counts, or shares up to 1 [six, evenly spread]")
      ->type_name("N,...");
  s.review.declare_report(app);
  app.footer(
      "With {a|b|c} in one option, the curve is against that option. With none, it is a\n"
      "learning curve, against the number of training rows.");
}

Curve trace(const Experiment& of, std::span<const double> sizes) {
  if (of.grid().size() > 1)
    return validation_curve(of.samples(), of.grid(), of.design(), of.options());
  return learning_curve(of.samples(), of.grid()[0], of.design(), of.options(), sizes);
}

void run_curve(const CurveSettings& s) {
  const std::vector<double> sizes = numbers<double>(s.sizes, "--sizes");
  if (!sizes.empty() && s.patterns.grid().size() > 1)
    refuse("--sizes is for a learning curve, where no option has alternatives");
  s.review.check(s.fit);
  const Experiment experiment(s);
  const Curve curve = trace(experiment, sizes);
  if (!leads()) return;

  if (s.json) {
    Json json = to_json(static_cast<const Study&>(curve));
    json["setting"] = curve.setting;
    json["points"] = Json::array();
    for (const Evaluation& point : curve.points)
      json["points"].push_back(to_json(point, curve.criterion));
    print(json);
  } else {
    fmt::print("{}\n{}\n", table_of(curve.points, curve.criterion, false), describe(curve));
  }
  s.review.report(s.fit, curve);
  conclude(curve, curve.points);
}

}  // namespace

void add_curve(CLI::App& app) {
  add_command(app, "curve", "Score against the training rows, or against one option", declare_curve,
              run_curve);
}

}  // namespace lamina::cli
