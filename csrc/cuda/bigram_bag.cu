#include "cuda/bigram_bag.h"
#include "cuda/reduce.cuh"
#include "cuda/runs.cuh"
#include "text/hashing.h"

namespace pyaan::cuda {
namespace {

__device__ int64_t bigram_row(const BagFeatures& features, int64_t first, int64_t second) {
  const int32_t* hashes = features.word_hashes;
  const int64_t bucket =
      bigram_bucket(hashes ? hashes[first] : first, hashes ? hashes[second] : second, features.buckets);
  if (!features.bucket_rows) return features.table_rows - features.buckets + bucket;
  const int64_t row = features.bucket_rows[bucket];
  PYAAN_DEVICE_CHECK(row >= -1 && row < features.table_rows, "pyaan: a bucket's row is outside the table");
  return row;
}

template <class T>
__device__ T weight_of(const BigramBag<T>& bag, int64_t row) {
  return bag.weights ? bag.weights[row] : 1;
}

template <class T, int N>
__device__ Pack<T, N> open_gates(const BigramBag<T>& bag, int64_t row, int64_t column) {
  auto gates = Pack<T, N>::load(bag.gates + row * bag.gate_width + column);
  for (int i = 0; i < N; ++i) gates[i] = 1 / (1 + exp(-gates[i]));
  return gates;
}

// Gate `column` multiplies this column of the table, whose rows repeat across the gates.
template <class T>
__device__ uint32_t gated_column(const BigramBag<T>& bag, int64_t column) {
  return static_cast<uint32_t>(column) % static_cast<uint32_t>(bag.width);
}

// The block hashes its text, a thread per token, and returns the factor that normalises the bag.
template <class T>
__device__ T find_rows(const BigramBag<T>& bag, const BagFeatures& features, int64_t* rows) {
  const int64_t begin = features.offsets[blockIdx.x], end = features.offsets[blockIdx.x + 1];
  T mass = 0;
  const auto add_feature = [&](int64_t feature, int64_t row) {
    rows[feature] = row;
    // A bigram without a row still counts in a plain mean, as in fastText.
    const T weight = row < 0 && bag.weights ? 0 : weight_of(bag, row);
    mass += features.normalize == Normalize::kL2 ? weight * weight : weight;
  };
  for (int64_t position = begin + threadIdx.x; position < end; position += kBlockSize) {
    const int64_t word = features.tokens[position];
    if (features.buckets == 0) {
      add_feature(position, word);
    } else {
      add_feature(2 * position, word);
      if (position + 1 < end) {
        add_feature(2 * position + 1, bigram_row(features, word, features.tokens[position + 1]));
      } else {
        rows[2 * position + 1] = -1;
      }
    }
  }
  mass = sum_over_block(mass);  // its barrier also shows `rows` to the whole block
  if (features.normalize == Normalize::kSum) return 1;
  if (mass == 0) return 0;
  return 1 / (features.normalize == Normalize::kL2 ? sqrt(mass) : mass);
}

// One block per text. Its groups take turns over the features, and each load of a table row serves
// both the plain and the gated sum.
template <class T, int N>
PYAAN_KERNEL sum_bag(BigramBag<T> bag, BagFeatures features, Layout layout, T* plain, T* gated, int64_t* rows,
                     T* scales) {
  using Sums = Pair<Pack<T, N>>;
  const int64_t text = blockIdx.x;
  const T scale = find_rows(bag, features, rows);
  if (threadIdx.x == 0) scales[text] = scale;

  const int64_t per_token = features.buckets ? 2 : 1;
  reduce_rows<N>(
      per_token * features.offsets[text], per_token * features.offsets[text + 1],
      bag.gates ? bag.gate_width : bag.width, layout,
      [&](int64_t feature, int64_t column) {
        const int64_t row = rows[feature];
        if (row < 0) return Sums{};
        const T* source = bag.table + row * bag.width + gated_column(bag, column);
        const auto vector = Pack<T, N>::load(source) * weight_of(bag, row);
        return Sums{vector, bag.gates ? vector * open_gates<T, N>(bag, row, column) : Pack<T, N>{}};
      },
      [&](int64_t column, Sums sums) {
        if (column < bag.width) (sums.first * scale).store(plain + text * bag.width + column);
        if (bag.gates) (sums.second * scale).store(gated + text * bag.gate_width + column);
      });
}

template <class T, int N>
struct TableTerm {
  BigramBag<T> bag;
  BagUpstream<T> upstream;

  __device__ Pack<T, N> operator()(int64_t feature, int64_t column) const {
    const int64_t row = upstream.rows[feature], text = upstream.text_of[feature];
    auto grad = Pack<T, N>::load(upstream.grad_plain + text * bag.width + column);
    for (int64_t gate = column; gate < bag.gate_width; gate += bag.width) {
      const auto grad_gated = Pack<T, N>::load(upstream.grad_gated + text * bag.gate_width + gate);
      grad = grad + grad_gated * open_gates<T, N>(bag, row, gate);
    }
    return grad * (weight_of(bag, row) * upstream.scales[text]);
  }
};

template <class T, int N>
struct GateTerm {
  BigramBag<T> bag;
  BagUpstream<T> upstream;

  __device__ Pack<T, N> operator()(int64_t feature, int64_t column) const {
    const int64_t row = upstream.rows[feature], text = upstream.text_of[feature];
    auto slope = open_gates<T, N>(bag, row, column);
    for (int i = 0; i < N; ++i) slope[i] *= 1 - slope[i];
    const auto vector = Pack<T, N>::load(bag.table + row * bag.width + gated_column(bag, column));
    const auto grad = Pack<T, N>::load(upstream.grad_gated + text * bag.gate_width + column);
    return grad * vector * slope * (weight_of(bag, row) * upstream.scales[text]);
  }
};

}  // namespace

template <class T>
void BigramBag<T>::forward(Stream stream, BagFeatures features, T* plain, T* gated, int64_t* rows,
                           T* scales) const {
  with_pack_size<T>(width, {table, gates}, [&](auto pack) {
    constexpr int N = pack.value;
    const Layout layout = Layout::for_packs(std::max(width, gate_width) / N);
    launch("bigram_bag", sum_bag<T, N>, {features.texts, sizeof(Pair<Pack<T, N>>)}, stream, *this, features,
           layout, plain, gated, rows, scales);
  });
}

template <class T>
void BigramBag<T>::table_gradient(Stream stream, BagUpstream<T> upstream, Runs runs, T* sums,
                                  T* carries) const {
  with_pack_size<T>(width, {gates, upstream.grad_plain, upstream.grad_gated}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_runs<N>("bigram_bag_backward", stream, runs, width, TableTerm<T, N>{*this, upstream}, sums, carries);
  });
}

template <class T>
void BigramBag<T>::gate_gradient(Stream stream, BagUpstream<T> upstream, Runs runs, T* sums,
                                 T* carries) const {
  with_pack_size<T>(width, {table, gates, upstream.grad_gated}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_runs<N>("bigram_bag_backward", stream, runs, gate_width, GateTerm<T, N>{*this, upstream}, sums,
                carries);
  });
}

template struct BigramBag<float>;
template struct BigramBag<double>;

}  // namespace pyaan::cuda
