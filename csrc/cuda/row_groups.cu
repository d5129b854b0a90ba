// A radix sort of only the bits that a row can have. A batch is small, so the launches and their latency
// matter more than bandwidth: each block takes one share of the uses, and scans the blocks' counts for
// itself.
#include "cuda/reduce.cuh"
#include "cuda/row_groups.h"

namespace pyaan::cuda {
namespace {

constexpr int kDigitBits = 8, kDigits = 1 << kDigitBits;
constexpr int kPerThread = 4, kTile = kPerThread * kBlockSize, kMostShares = 256;
static_assert(kDigits == kBlockSize, "each thread keeps one digit's count");

struct Shares {
  const RowUse* uses;
  int64_t count, size;

  __device__ int64_t begin() const { return blockIdx.x * size; }
  __device__ int64_t end() const { return lesser(begin() + size, count); }
};

__device__ int digit_of(RowUse use, int shift) { return (use.row >> shift) % kDigits; }

PYAAN_KERNEL count_digits(Shares in, int shift, int* counts) {
  int* own = reinterpret_cast<int*>(shared_bytes);
  own[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll kPerThread
  for (int64_t at = in.begin() + threadIdx.x; at < in.end(); at += kBlockSize) {
    atomicAdd(&own[digit_of(in.uses[at], shift)], 1);
  }
  __syncthreads();
  counts[thread_index()] = own[threadIdx.x];
}

// Each warp ranks a stretch of a tile among its own uses, and the warps' counts then say where each starts.
PYAAN_KERNEL scatter_by_digit(Shares in, int shift, const int* counts, RowUse* out) {
  const auto [all, earlier] = sum_terms<16>(0, gridDim.x, 1, [&](int64_t share) {
    const int count = counts[share * kDigits + threadIdx.x];
    return Pair<int>{count, share < blockIdx.x ? count : 0};
  });
  int next = sum_before(all) + earlier;  // where this thread's digit goes

  int* by_warp = reinterpret_cast<int*>(shared_bytes);  // [kWarps, kDigits]
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  int* own = by_warp + warp * kDigits;
  for (int64_t tile = in.begin(); tile < in.end(); tile += kTile) {
    const int64_t first = tile + warp * kPerThread * kWarpSize + lane;
    RowUse uses[kPerThread];
    int ranks[kPerThread];
    for (int i = 0; i < kPerThread; ++i) uses[i] = in.uses[lesser(first + i * kWarpSize, in.count - 1)];
    for (int digit = lane; digit < kDigits; digit += kWarpSize) own[digit] = 0;
    for (int i = 0; i < kPerThread; ++i) {
      // Lanes past the end rank after all the others, so they disturb none.
      const int digit = digit_of(uses[i], shift);
      const unsigned peers = __match_any_sync(0xffffffff, digit);
      __syncwarp();
      ranks[i] = own[digit] + __popc(peers & ((1u << lane) - 1));
      __syncwarp();
      if (peers >> lane == 1) own[digit] = ranks[i] + 1;
    }
    __syncthreads();
    for (int other = 0; other < kWarps; ++other) {
      const int count = by_warp[other * kDigits + threadIdx.x];
      by_warp[other * kDigits + threadIdx.x] = next;
      next += count;
    }
    __syncthreads();
    for (int i = 0; i < kPerThread; ++i) {
      if (first + i * kWarpSize < in.count) out[own[digit_of(uses[i], shift)] + ranks[i]] = uses[i];
    }
    __syncwarp();
  }
}

// The end of the uses counts as one more with the row `limit`, whose start ends the last group.
__device__ int64_t row_at(const Shares& sorted, int64_t limit, int64_t at) {
  return at < 0 ? -1 : at < sorted.count ? sorted.uses[at].row : limit;
}

__device__ int starts_group(const Shares& sorted, int64_t limit, int64_t at) {
  return row_at(sorted, limit, at) != row_at(sorted, limit, at - 1);
}

PYAAN_KERNEL count_groups(Shares sorted, int64_t limit, int* counts) {
  const int own = sum_terms(sorted.begin() + threadIdx.x, sorted.begin() + sorted.size, kBlockSize,
                            [&](int64_t at) { return starts_group(sorted, limit, at); });
  const int total = sum_over_block(own);
  if (threadIdx.x == 0) counts[blockIdx.x] = total;
}

PYAAN_KERNEL list_groups(Shares sorted, int64_t limit, const int* counts, int32_t* starts, int32_t* groups) {
  static_assert(kMostShares <= kBlockSize);
  int before_tile = sum_over_block(threadIdx.x < blockIdx.x ? counts[threadIdx.x] : 0);
  for (int64_t tile = sorted.begin(); tile < sorted.begin() + sorted.size; tile += kTile) {
    const int64_t first = tile + threadIdx.x * kPerThread;
    int starting[kPerThread], own = 0;
    for (int i = 0; i < kPerThread; ++i) own += starting[i] = starts_group(sorted, limit, first + i);
    int group = before_tile + sum_before(own);
    for (int i = 0; i < kPerThread; ++i) {
      if (!starting[i]) continue;
      if (row_at(sorted, limit, first + i) == limit) *groups = group;
      starts[group++] = static_cast<int32_t>(first + i);
    }
    before_tile += sum_over_block(own);
  }
}

}  // namespace

GroupedRows::GroupedRows(const Stream& stream, Scratch<RowUse> unsorted, int64_t count, int64_t limit)
    : uses(std::move(unsorted)), starts(stream.scratch<int32_t>(std::min(count, limit) + 2)) {
  const int64_t size = kTile * ceil_div(count + 1, kTile * kMostShares), shares = ceil_div(count + 1, size);
  const Scratch<int> counts = stream.scratch<int>(shares * kDigits);
  Scratch<RowUse> spare = stream.scratch<RowUse>(count);
  const Grid grid{shares, kWarps * kDigits * sizeof(int)};
  for (int shift = 0; limit >> shift; shift += kDigitBits) {
    const Shares in{uses.get(), count, size};
    launch("group_rows", count_digits, grid, stream, in, shift, counts.get());
    launch("group_rows", scatter_by_digit, grid, stream, in, shift, counts.get(), spare.get());
    uses.swap(spare);
  }
  const Shares sorted{uses.get(), count, size};
  launch("group_rows", count_groups, grid, stream, sorted, limit, counts.get());
  launch("group_rows", list_groups, grid, stream, sorted, limit, counts.get(), starts.get() + 1,
         starts.get());
  groups = {uses.get(), starts.get() + 1, starts.get(), count, limit};
}

}  // namespace pyaan::cuda
