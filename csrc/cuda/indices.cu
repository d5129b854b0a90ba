#include "cuda/indices.h"
#include "cuda/search.cuh"

namespace pyaan::cuda {
namespace {

PYAAN_KERNEL check_ids_kernel(const int64_t* ids, int64_t count, int64_t lowest, int64_t limit) {
  const int64_t index = thread_index();
  if (index >= count) return;
  PYAAN_DEVICE_CHECK(ids[index] >= lowest && ids[index] < limit, "pyaan: an id is outside its table");
}

PYAAN_KERNEL check_sample_kernel(const int64_t* positions, int64_t count, int64_t limit) {
  const int64_t index = thread_index();
  if (index >= count) return;
  const int64_t previous = index == 0 ? -1 : positions[index - 1];
  PYAAN_DEVICE_CHECK(positions[index] > previous && positions[index] < limit,
                     "pyaan: the sample must be increasing positions of tokens");
}

// A search stays within the offsets whatever they hold, so it can share a launch with their check.
PYAAN_KERNEL find_segments_kernel(const int64_t* offsets, int64_t segments, int64_t items,
                                  int64_t* segment_of) {
  const int64_t index = thread_index();
  if (index <= segments) {
    const bool follows = index == 0 ? offsets[0] == 0 : offsets[index] >= offsets[index - 1];
    PYAAN_DEVICE_CHECK(follows && (index < segments || offsets[index] == items),
                       "pyaan: offsets must rise from 0 to the number of items");
  }
  if (segment_of && index < items) segment_of[index] = last_at_most(offsets, segments, index);
}

__device__ bool starts_run(const int64_t* sorted_rows, int64_t index) {
  return sorted_rows[index] >= 0 && (index == 0 || sorted_rows[index] != sorted_rows[index - 1]);
}

PYAAN_KERNEL mark_run_starts_kernel(const int64_t* sorted_rows, int64_t count, int64_t* starts) {
  const int64_t index = thread_index();
  if (index < count) starts[index] = starts_run(sorted_rows, index);
}

PYAAN_KERNEL number_runs_kernel(const int64_t* sorted_rows, int64_t count, int64_t* places,
                                int64_t* distinct_rows) {
  const int64_t index = thread_index();
  if (index >= count) return;
  const int64_t place = --places[index];
  if (starts_run(sorted_rows, index)) distinct_rows[place] = sorted_rows[index];
}

}  // namespace

void check_offsets(Stream stream, const int64_t* offsets, int64_t segments, int64_t items) {
  launch("check_offsets", find_segments_kernel, threads_for(segments + 1), stream, offsets, segments, items,
         nullptr);
}

void check_ids(Stream stream, const int64_t* ids, int64_t count, int64_t lowest, int64_t limit) {
  launch("check_ids", check_ids_kernel, threads_for(count), stream, ids, count, lowest, limit);
}

void check_sample(Stream stream, const int64_t* positions, int64_t count, int64_t limit) {
  launch("check_sample", check_sample_kernel, threads_for(count), stream, positions, count, limit);
}

void find_segments(Stream stream, const int64_t* offsets, int64_t segments, int64_t items,
                   int64_t* segment_of) {
  launch("find_segments", find_segments_kernel, threads_for(std::max(segments + 1, items)), stream, offsets,
         segments, items, segment_of);
}

void mark_run_starts(Stream stream, const int64_t* sorted_rows, int64_t count, int64_t* starts) {
  launch("mark_run_starts", mark_run_starts_kernel, threads_for(count), stream, sorted_rows, count, starts);
}

void number_runs(Stream stream, const int64_t* sorted_rows, int64_t count, int64_t* places,
                 int64_t* distinct_rows) {
  launch("number_runs", number_runs_kernel, threads_for(count), stream, sorted_rows, count, places,
         distinct_rows);
}

}  // namespace pyaan::cuda
