#include "cuda/bigram_bag.h"
#include "cuda/reduce.cuh"
#include "cuda/runs.cuh"
#include "text/hashing.h"

namespace pyaan::cuda {
namespace {

__device__ int64_t bigram_row(const BagTexts& texts, int64_t first, int64_t second) {
  const int32_t* hashes = texts.word_hashes;
  const int64_t bucket =
      bigram_bucket(hashes ? hashes[first] : first, hashes ? hashes[second] : second, texts.buckets);
  if (!texts.bucket_rows) return texts.table_rows - texts.buckets + bucket;
  const int64_t row = texts.bucket_rows[bucket];
  PYAAN_DEVICE_CHECK(row >= -1 && row < texts.table_rows, "pyaan: a bucket's row is outside the table");
  return row;
}

template <class T>
__device__ T weight_of(const BagTable<T>& bag, int64_t row) {
  return bag.weights ? bag.weights[row] : 1;
}

template <class T, int N>
__device__ Pack<T, N> open_gates(const BagTable<T>& bag, int64_t row, int64_t column) {
  auto gates = Pack<T, N>::load(bag.gates + row * bag.gate_width + column);
  for (int i = 0; i < N; ++i) gates[i] = 1 / (1 + exp(-gates[i]));
  return gates;
}

// Gate `column` multiplies this column of the table, whose rows repeat across the gates.
template <class T>
__device__ uint32_t gated_column(const BagTable<T>& bag, int64_t column) {
  return static_cast<uint32_t>(column) % static_cast<uint32_t>(bag.width);
}

// The block hashes its text, a thread per token, and returns the factor that normalises the bag.
template <class T>
__device__ T find_rows(const BagTable<T>& bag, const BagTexts& texts, int64_t* rows) {
  const int64_t begin = texts.offsets[blockIdx.x], end = texts.offsets[blockIdx.x + 1];
  T mass = 0;
  const auto add_feature = [&](int64_t feature, int64_t row) {
    rows[feature] = row;
    // A bigram without a row still counts in a plain mean, as in fastText.
    const T weight = row < 0 && bag.weights ? 0 : weight_of(bag, row);
    mass += texts.normalize == Normalize::kL2 ? weight * weight : weight;
  };
  for (int64_t position = begin + threadIdx.x; position < end; position += kBlockSize) {
    const int64_t word = texts.tokens[position];
    if (texts.buckets == 0) {
      add_feature(position, word);
    } else {
      add_feature(2 * position, word);
      if (position + 1 < end) {
        add_feature(2 * position + 1, bigram_row(texts, word, texts.tokens[position + 1]));
      } else {
        rows[2 * position + 1] = -1;
      }
    }
  }
  mass = sum_over_block(mass);  // its barrier also shows `rows` to the whole block
  if (texts.normalize == Normalize::kSum) return 1;
  if (mass == 0) return 0;
  return 1 / (texts.normalize == Normalize::kL2 ? sqrt(mass) : mass);
}

// One block per text. Its groups take turns over the features, and each load of a table row serves
// both the plain and the gated sum.
template <class T, int N>
PYAAN_KERNEL sum_bag(BagTable<T> bag, BagTexts texts, Layout layout, BagResult<T> out) {
  using Sums = Pair<Pack<T, N>>;
  const int64_t text = blockIdx.x;
  const T scale = find_rows(bag, texts, out.rows);
  if (threadIdx.x == 0) out.scales[text] = scale;

  const int64_t per_token = texts.buckets ? 2 : 1;
  reduce_rows<N>(
      per_token * texts.offsets[text], per_token * texts.offsets[text + 1],
      bag.gates ? bag.gate_width : bag.width, layout,
      [&](int64_t feature, int64_t column) {
        const int64_t row = out.rows[feature];
        if (row < 0) return Sums{};
        const T* source = bag.vectors + row * bag.width + gated_column(bag, column);
        const auto vector = Pack<T, N>::load(source) * weight_of(bag, row);
        return Sums{vector, bag.gates ? vector * open_gates<T, N>(bag, row, column) : Pack<T, N>{}};
      },
      [&](int64_t column, Sums sums) {
        if (column < bag.width) (sums.first * scale).store(out.plain + text * bag.width + column);
        if (bag.gates) (sums.second * scale).store(out.gated + text * bag.gate_width + column);
      });
}

template <class T, int N>
struct TableTerm {
  BagBackward<T> pass;

  __device__ Pack<T, N> operator()(int64_t feature, int64_t column) const {
    const BagTable<T>& bag = pass.bag;
    const int64_t row = pass.rows[feature], text = pass.text_of[feature];
    auto grad = Pack<T, N>::load(pass.gradient.plain + text * bag.width + column);
    for (int64_t gate = column; gate < bag.gate_width; gate += bag.width) {
      const auto grad_gated = Pack<T, N>::load(pass.gradient.gated + text * bag.gate_width + gate);
      grad = grad + grad_gated * open_gates<T, N>(bag, row, gate);
    }
    return grad * (weight_of(bag, row) * pass.gradient.scales[text]);
  }
};

template <class T, int N>
struct GateTerm {
  BagBackward<T> pass;

  __device__ Pack<T, N> operator()(int64_t feature, int64_t column) const {
    const BagTable<T>& bag = pass.bag;
    const int64_t row = pass.rows[feature], text = pass.text_of[feature];
    auto slope = open_gates<T, N>(bag, row, column);
    for (int i = 0; i < N; ++i) slope[i] *= 1 - slope[i];
    const auto vector = Pack<T, N>::load(bag.vectors + row * bag.width + gated_column(bag, column));
    const auto grad = Pack<T, N>::load(pass.gradient.gated + text * bag.gate_width + column);
    return grad * vector * slope * (weight_of(bag, row) * pass.gradient.scales[text]);
  }
};

}  // namespace

template <class T>
void bag_forward(Stream stream, BagTable<T> bag, BagTexts texts, BagResult<T> out) {
  with_pack_size<T>(bag.width, {bag.vectors, bag.gates}, [&](auto pack) {
    constexpr int N = pack.value;
    const Layout layout = Layout::for_packs(std::max(bag.width, bag.gate_width) / N);
    launch("bigram_bag", sum_bag<T, N>, {texts.count, sizeof(Pair<Pack<T, N>>)}, stream, bag, texts, layout,
           out);
  });
}

template <class T>
void BagBackward<T>::table_gradient(Stream stream, RunSums<T> sums) const {
  with_pack_size<T>(bag.width, {bag.gates, gradient.plain, gradient.gated}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_runs<N>("bigram_bag_backward", stream, bag.width, TableTerm<T, N>{*this}, sums);
  });
}

template <class T>
void BagBackward<T>::gate_gradient(Stream stream, RunSums<T> sums) const {
  with_pack_size<T>(bag.width, {bag.vectors, bag.gates, gradient.gated}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_runs<N>("bigram_bag_backward", stream, bag.gate_width, GateTerm<T, N>{*this}, sums);
  });
}

template void bag_forward(Stream, BagTable<float>, BagTexts, BagResult<float>);
template void bag_forward(Stream, BagTable<double>, BagTexts, BagResult<double>);
template struct BagBackward<float>;
template struct BagBackward<double>;

}  // namespace pyaan::cuda
