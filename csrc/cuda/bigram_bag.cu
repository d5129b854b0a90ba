#include "cuda/bigram_bag.h"
#include "cuda/checks.cuh"
#include "cuda/row_sums.cuh"
#include "text/hashing.h"

namespace pyaan::cuda {
namespace {

// A few long texts would leave most of the device idle, so their columns are shared among about this many
// blocks.
constexpr int64_t kBusyBlocks = 1024, kNarrowestSlice = 2;  // packs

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
__device__ Pack<T, N> sigmoid(Pack<T, N> logits) {
  for (int i = 0; i < N; ++i) logits[i] = 1 / (1 + exp(-logits[i]));
  return logits;
}

// Gate `column` multiplies this column of the table, whose rows repeat across the gates.
template <class T>
__device__ uint32_t gated_column(const BagTable<T>& bag, int64_t column) {
  return static_cast<uint32_t>(column) % static_cast<uint32_t>(bag.width);
}

// One block per text checks and hashes it, a thread per token, and finds the factor that normalises the bag.
template <class T>
PYAAN_KERNEL find_rows(BagTable<T> bag, BagTexts texts, Segments tokens, int64_t words, BagResult<T> out) {
  const auto [begin, end] = checked_segment(tokens, blockIdx.x);
  if (tokens.count == 0) return;
  T mass = 0;
  const auto add_feature = [&](int64_t feature, int64_t row) {
    out.rows[feature] = row;
    // A bigram without a row still counts in a plain mean, as in fastText.
    const T weight = row < 0 && bag.weights ? 0 : weight_of(bag, row);
    mass += texts.normalize == Normalize::kL2 ? weight * weight : weight;
  };
  for (int64_t position = begin + threadIdx.x; position < end; position += kBlockSize) {
    const int64_t word = checked_id(texts.tokens[position], 0, words);
    if (texts.buckets == 0) {
      add_feature(position, word);
    } else {
      add_feature(2 * position, word);
      if (position + 1 < end) {
        add_feature(2 * position + 1,
                    bigram_row(texts, word, checked_id(texts.tokens[position + 1], 0, words)));
      } else {
        out.rows[2 * position + 1] = -1;
      }
    }
  }
  mass = texts.normalize == Normalize::kSum ? 1 : sum_over_block(mass);
  if (threadIdx.x > 0) return;
  out.scales[blockIdx.x] = mass == 0 ? 0 : 1 / (texts.normalize == Normalize::kL2 ? sqrt(mass) : mass);
}

// One block per text and slice of the columns. Its groups take turns over the features, and each load of a
// table row serves both the plain and the gated sum.
template <class T, int N, bool kGated>
PYAAN_KERNEL sum_bag(BagTable<T> bag, BagTexts texts, unsigned slices, Layout layout, BagResult<T> out) {
  using Sums = Pair<Pack<T, N>>;
  const int64_t text = blockIdx.x / slices, first_column = blockIdx.x % slices * layout.lanes * N;
  const int64_t per_token = texts.buckets ? 2 : 1, *bounds = texts.offsets + text;
  reduce_columns<N>(
      lesser<int64_t>(layout.lanes * N, (kGated ? bag.gate_width : bag.width) - first_column), layout,
      [&](int64_t own) {
        const int64_t column = first_column + own;
        const T* vectors = bag.vectors + gated_column(bag, column);
        const auto term = [&](int64_t feature) {
          // A missing row reads the first one, since a branch would keep the loads from overlapping.
          const int64_t found = out.rows[feature], row = found < 0 ? 0 : found;
          Sums sums{Pack<T, N>::load(vectors + row * bag.width) * weight_of(bag, row), {}};
          if (kGated)
            sums.second = sums.first * sigmoid(Pack<T, N>::load(bag.gates + row * bag.gate_width + column));
          return found < 0 ? Sums{} : sums;
        };
        return sum_terms(per_token * bounds[0] + layout.group(), per_token * bounds[1], layout.groups, term);
      },
      [&](int64_t own, Sums sums) {
        const int64_t column = first_column + own;
        const T scale = out.scales[text];
        if (column < bag.width) (sums.first * scale).store(out.plain + text * bag.width + column);
        if (kGated) (sums.second * scale).store(out.gated + text * bag.gate_width + column);
      });
}

PYAAN_KERNEL list_uses(const int64_t* rows, Segments tokens, int64_t per_token, int64_t table_rows,
                       RowUse* uses) {
  const int64_t feature = thread_index(), position = feature >> (per_token - 1);
  if (feature < checks_of(tokens)) checked_segment(tokens, feature);
  if (position >= tokens.items) return;
  const int64_t text = last_at_most(tokens.offsets, tokens.count + 1, position);
  const int64_t row = text < tokens.count ? checked_id(rows[feature], -1, table_rows) : -1;
  uses[feature] = row < 0 ? RowUse{int32_t(table_rows), 0} : RowUse{int32_t(row), int32_t(text)};
}

// A row's vector and gates are the same in all its uses, so they come in once, after the texts' gradients are
// summed.
template <class T, int N>
struct BagGradients {
  BagTable<T> bag;
  BagGradient<T> gradient;
  T *grad_table, *grad_gates;

  __device__ Pair<Pack<T, N>> term(int64_t text, int64_t column) const {
    const T scale = gradient.scales[text];
    Pair<Pack<T, N>> own = {};
    if (column < bag.width) own.first = Pack<T, N>::load(gradient.plain + text * bag.width + column);
    if (bag.gates) own.second = Pack<T, N>::load(gradient.gated + text * bag.gate_width + column);
    return {own.first * scale, own.second * scale};
  }

  template <class Sum>
  __device__ void finish(int64_t place, int64_t row, int64_t column, Sum sum) const {
    const T weight = weight_of(bag, row);
    Pack<T, N> total = {};
    for (int64_t gate = column; gate == column || gate < bag.gate_width; gate += bag.width) {
      const auto [plain, gated] = sum(gate);
      total = total + plain;
      if (!bag.gates) break;
      const auto vector = Pack<T, N>::load(bag.vectors + row * bag.width + column);
      auto open = sigmoid(Pack<T, N>::load(bag.gates + row * bag.gate_width + gate));
      total = total + gated * open;
      for (int i = 0; i < N; ++i) open[i] *= 1 - open[i];
      if (grad_gates) (gated * vector * open * weight).store(grad_gates + place * bag.gate_width + gate);
    }
    if (grad_table) (total * weight).store(grad_table + place * bag.width + column);
  }
};

}  // namespace

template <class T>
void bag_forward(const Stream& stream, BagTable<T> bag, BagTexts texts, Segments tokens, int64_t words,
                 BagResult<T> out) {
  launch("bigram_bag", find_rows<T>, {checks_of(tokens), kWarps * sizeof(T)}, stream, bag, texts, tokens,
         words, out);
  with_pack_size<T>(bag.width, {bag.vectors, bag.gates}, [&](auto pack) {
    constexpr int N = pack.value;
    const int64_t packs = std::max(bag.width, bag.gate_width) / N;
    const int64_t share = ceil_div(packs, ceil_div(kBusyBlocks, checks_of(tokens)));
    const Layout layout = Layout::for_packs(std::min(packs, std::max(share, kNarrowestSlice)));
    const int64_t slices = ceil_div(packs, layout.lanes);
    launch("bigram_bag", bag.gates ? sum_bag<T, N, true> : sum_bag<T, N, false>,
           {texts.count * slices, kBlockSize * sizeof(Pair<Pack<T, N>>)}, stream, bag, texts,
           unsigned(slices), layout, out);
  });
}

GroupedRows group_features(const Stream& stream, const int64_t* rows, Segments tokens, int64_t per_token,
                           int64_t table_rows) {
  const int64_t features = per_token * tokens.items;
  const Scratch<RowUse> uses = stream.scratch<RowUse>(features);
  launch("bigram_bag_backward", list_uses, threads_for(std::max(features, checks_of(tokens))), stream, rows,
         tokens, per_token, table_rows, uses.get());
  return GroupedRows(stream, uses, features, table_rows);
}

template <class T>
void bag_backward(const Stream& stream, BagTable<T> bag, BagGradient<T> gradient, RowGroups groups,
                  GradientRows rows, T* grad_table, T* grad_gates) {
  with_pack_size<T>(bag.width, {bag.vectors, bag.gates, gradient.plain, gradient.gated}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_rows<N>("bigram_bag_backward", stream, groups, rows, bag.width, std::max(bag.width, bag.gate_width),
                BagGradients<T, N>{bag, gradient, grad_table, grad_gates});
  });
}

template void bag_forward(const Stream&, BagTable<float>, BagTexts, Segments, int64_t, BagResult<float>);
template void bag_forward(const Stream&, BagTable<double>, BagTexts, Segments, int64_t, BagResult<double>);
template void bag_backward(const Stream&, BagTable<float>, BagGradient<float>, RowGroups, GradientRows,
                           float*, float*);
template void bag_backward(const Stream&, BagTable<double>, BagGradient<double>, RowGroups, GradientRows,
                           double*, double*);

}  // namespace pyaan::cuda
