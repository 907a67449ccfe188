#pragma once

#include <memory>
#include <vector>

#include "backend/engine.h"
#include "backend/executor.h"

namespace lamina {

/// A view that the device can read, as resident kernels take it. `rows` may be null.
Selection selection_of(const DataView& data, const std::uint32_t* rows, Index count);

/// Models on the resident path: it runs their stretches, and brings back what they report.
class Lodging {
 public:
  /// Gives each model a standing and room for records.
  Lodging(Executor& executor, std::vector<Resident> models);

  /// With `to_epoch_end`, no model goes further than that.
  void run_stretch(bool to_epoch_end = false);
  /// Of the last stretch.
  [[nodiscard]] Report report(std::size_t model) const;

  /// For a model whose scaling has moved.
  void replace_chain(std::size_t model, const Chain& chain);

 private:
  Executor& executor_;
  std::vector<Resident> models_;
  std::vector<Standing> standings_;
  std::vector<EpochRecord> records_;
  std::shared_ptr<void> standings_there_;
  std::shared_ptr<void> records_there_;
  std::unique_ptr<Routine> routine_;
  bool to_epoch_end_ = false;  // As the routine has it.
};

}  // namespace lamina
