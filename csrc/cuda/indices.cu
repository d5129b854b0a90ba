#include "cuda/indices.h"
#include "cuda/search.cuh"

namespace pyaan::cuda {
namespace {

__device__ void check_id(int64_t id, int64_t lowest, int64_t limit) {
  PYAAN_DEVICE_CHECK(id >= lowest && id < limit, "pyaan: an id is outside its table");
}

__device__ void check_offset(const int64_t* offsets, int64_t index, int64_t segments, int64_t items) {
  const bool follows = index == 0 ? offsets[0] == 0 : offsets[index] >= offsets[index - 1];
  PYAAN_DEVICE_CHECK(follows && (index < segments || offsets[index] == items),
                     "pyaan: offsets must rise from 0 to the number of items");
}

PYAAN_KERNEL check_ids_kernel(const int64_t* ids, int64_t count, int64_t lowest, int64_t limit) {
  if (thread_index() < count) check_id(ids[thread_index()], lowest, limit);
}

PYAAN_KERNEL check_offsets_kernel(const int64_t* offsets, int64_t segments, int64_t items) {
  if (thread_index() <= segments) check_offset(offsets, thread_index(), segments, items);
}

// A search stays within the offsets whatever they hold, so it can share a launch with their check.
PYAAN_KERNEL check_ragged_kernel(Ragged in, int64_t* segment_of) {
  const int64_t index = thread_index();
  if (index <= in.segments) check_offset(in.offsets, index, in.segments, in.items);
  if (in.sample && index < in.sampled) {
    const int64_t previous = index == 0 ? -1 : in.sample[index - 1];
    PYAAN_DEVICE_CHECK(in.sample[index] > previous && in.sample[index] < in.items,
                       "pyaan: the sample must be increasing positions of tokens");
  }
  if (index >= in.items) return;
  check_id(in.ids[index], in.lowest, in.limit);
  if (segment_of) segment_of[index] = last_at_most(in.offsets, in.segments, index);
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

PYAAN_KERNEL repeat_rows_kernel(const int64_t* places, int64_t count, int64_t* distinct_rows, int64_t size) {
  const int64_t index = thread_index(), used = places[count - 1] + 1;
  if (index >= used && index < size) distinct_rows[index] = used ? distinct_rows[index % used] : 0;
}

}  // namespace

void check_offsets(Stream stream, const int64_t* offsets, int64_t segments, int64_t items) {
  launch("check_offsets", check_offsets_kernel, threads_for(segments + 1), stream, offsets, segments, items);
}

void check_ids(Stream stream, const int64_t* ids, int64_t count, int64_t lowest, int64_t limit) {
  launch("check_ids", check_ids_kernel, threads_for(count), stream, ids, count, lowest, limit);
}

void check_ragged(Stream stream, Ragged ragged, int64_t* segment_of) {
  const Grid grid = threads_for(std::max({ragged.segments + 1, ragged.items, ragged.sampled}));
  launch("check_ragged", check_ragged_kernel, grid, stream, ragged, segment_of);
}

void mark_run_starts(Stream stream, const int64_t* sorted_rows, int64_t count, int64_t* starts) {
  launch("mark_run_starts", mark_run_starts_kernel, threads_for(count), stream, sorted_rows, count, starts);
}

void number_runs(Stream stream, const int64_t* sorted_rows, int64_t count, int64_t* places,
                 int64_t* distinct_rows) {
  launch("number_runs", number_runs_kernel, threads_for(count), stream, sorted_rows, count, places,
         distinct_rows);
}

void repeat_rows(Stream stream, const int64_t* places, int64_t count, int64_t* distinct_rows, int64_t size) {
  launch("repeat_rows", repeat_rows_kernel, threads_for(size), stream, places, count, distinct_rows, size);
}

}  // namespace pyaan::cuda
