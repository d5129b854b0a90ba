// A further term of SCBow's loss, which trains alongside the labels in the trainer's three phases.
#pragma once

#include <cstdint>

#include "scbow/epoch.h"

namespace pyaan {

// Read, decide and update are called for each batch and shard. All shards have read before any decides, and
// have decided before any updates.
class Penalty {
 public:
  virtual ~Penalty() = default;

  // Before an epoch, on one thread. `output` is the trainer's working copy, or null; it stands still only
  // here and during `decide`.
  virtual void prepare(int64_t largest_batch, const float* output, int64_t output_stride) = 0;
  // May read the shard's own rows of the table.
  virtual void read(const Batch& batch, int shard) = 0;
  virtual void decide(const Batch& batch, int shard) = 0;
  // May write the shard's own rows.
  virtual void update(const Batch& batch, int shard) = 0;
};

}  // namespace pyaan
