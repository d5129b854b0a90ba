// Checks and bookkeeping on ids and offsets. A failed check stops the stream with a device-side
// assertion, so no kernel queued after it indexes with bad values.
#pragma once

#include <cstdint>

#include "cuda/stream.h"

namespace pyaan::cuda {

// offsets [segments + 1] must rise from 0 to `items`.
void check_offsets(Stream stream, const int64_t* offsets, int64_t segments, int64_t items);

// Each id must be in [lowest, limit).
void check_ids(Stream stream, const int64_t* ids, int64_t count, int64_t lowest, int64_t limit);

// Ids cut into segments.
struct Ragged {
  const int64_t *ids, *offsets;
  int64_t items, segments;
  int64_t lowest, limit;            // each id must be in [lowest, limit)
  const int64_t* sample = nullptr;  // positions among the ids, which must rise strictly
  int64_t sampled = 0;
};

// Checks all of it in one launch and, unless `segment_of` is null, writes the segment that holds each item.
void check_ragged(Stream stream, Ragged ragged, int64_t* segment_of);

// starts[i] is 1 where sorted_rows[i] is not negative and differs from the one before, else 0.
void mark_run_starts(Stream stream, const int64_t* sorted_rows, int64_t count, int64_t* starts);

// Turns the running sum of those marks into each entry's place among the distinct rows, or -1, in
// place, and lists the distinct rows.
void number_runs(Stream stream, const int64_t* sorted_rows, int64_t count, int64_t* places,
                 int64_t* distinct_rows);

// Fills the rest of the `size` distinct rows with the list so far, over and over.
void repeat_rows(Stream stream, const int64_t* places, int64_t count, int64_t* distinct_rows, int64_t size);

// Entries (tokens or features) grouped by the row of the gradient that they add to.
struct Runs {
  // Each group of threads sums this many entries, however long the runs are.
  static constexpr int64_t kStretch = 16;

  int64_t count;
  const int64_t* entries;       // [count], by destination and then in their original order
  const int64_t* destinations;  // [count], ascending; -1 skips an entry

  int64_t stretches() const { return (count + kStretch - 1) / kStretch; }
};

// Where a gradient is summed: `sums` has a row per destination, and `carries` is scratch with one per
// stretch.
template <class T>
struct RunSums {
  Runs runs;
  T *sums, *carries;
};

}  // namespace pyaan::cuda
