#include "train/agreement.h"

#include <fmt/format.h>

#include "train/settings.h"

namespace lamina {
namespace {

Settings model_settings(Session& session) {
  Settings settings = settings_of(session.job(), session.model());
  settings["weights"] = checksum_of(session.model().weights());
  settings["device"] = to_string(Device{session.placement()->device.kind});
  return settings;
}

}  // namespace

void agree_on_model(Session& session) {
  const Ranks& ranks = session.ranks();
  if (!ranks.any([&] { return session.is_out_of_step(); })) return;
  ranks.agree(model_settings(session));
  session.join();
}

void agree_on_fit(const Fit& fit, Settings settings, const Course& course) {
  Session& session = fit.session();
  settings.merge(model_settings(session));
  settings["epochs"] = fmt::to_string(course.epochs);
  settings["patience"] = fmt::to_string(course.patience);
  settings["use of checkpoints"] = fit.options().checkpoints ? "yes" : "no";
  settings["epochs so far"] = fmt::to_string(fit.odometer().epochs);
  session.ranks().agree(settings);
  session.join();
}

// A checksum of every batch would cost each rank more than its share of the step. Two rows are
// enough to catch the likely mistake, which is to pass only the rank's own rows.
void agree_on_step(Session& session, const DataView& batch, double rate) {
  session.settle_device();
  agree_on_model(session);
  session.ranks().agree({{"rows in the batch", fmt::to_string(batch.rows())},
                         {"first row", checksum_of(batch.slice(0, 1))},
                         {"last row", checksum_of(batch.slice(batch.rows() - 1, 1))},
                         {"use of row weights", batch.weights.empty() ? "no" : "yes"},
                         {"learning rate", fmt::to_string(rate)}});
}

}  // namespace lamina
