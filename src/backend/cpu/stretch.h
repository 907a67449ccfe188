#pragma once

#include <optional>

#include "backend/cpu/tiles/network.h"
#include "base/stopwatch.h"
#include "plan/ops.h"

namespace lamina::cpu {

/// A resident model on one thread, for one stretch. It works on packed copies of the parameters and
/// moments, in memory of that thread's own.
class Stretch {
 public:
  /// What follows from a model's shapes.
  struct Needs {
    explicit Needs(const Resident& model);

    /// Rows that come in the same order each time are loaded once, if there are not too many.
    struct Reading {
      Reading(const Chain& chain, const Pass& batches, bool training);

      Pass pass;
      tiles::Blueprint blueprint;
      Index tiles_per_batch;
      Index slots = 1;
      bool keeps_tiles = false;

      [[nodiscard]] Index floats() const {
        return blueprint.working_size + slots * blueprint.slot_size;
      }
    };

    Reading train;
    Reading validation;
    Index floats;
  };

  Stretch(const Resident& model, const Needs& needs, float* memory);

  /// Takes at least one step, and leaves all that it has changed where the model says.
  void run(const Stopwatch& since_stretch_began);

 private:
  /// A selection's rows on their way through a network.
  struct Reader {
    Reader(const Resident& model, const Selection& rows, const Needs::Reading& needs,
           const tiles::Blueprint& packing, const float* parameters, float* memory);

    /// Calls `use(slot, first_row)` for each tile of a batch.
    template <class Use>
    void for_tiles(Index batch, Use use);

    const Needs::Reading& reading;
    tiles::Network network;
    tiles::Feed feed;
  };

  void step();
  void end_epoch();
  void pack(const float* flat, float* packed, bool frozen_too) const;
  void unpack(const float* packed, float* flat) const;

  const Resident& model_;
  const tiles::Blueprint& packing_;
  Standing standing_;
  Clock clock_;
  Cursor unused_cursor_;
  Update update_;
  Reader train_;
  std::optional<Reader> validation_;
};

}  // namespace lamina::cpu
