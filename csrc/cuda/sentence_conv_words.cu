#include "cuda/checks.cuh"
#include "cuda/dropout.cuh"
#include "cuda/row_sums.cuh"
#include "cuda/token_passes.cuh"

namespace pyaan::cuda {
namespace {

PYAAN_KERNEL locate(Tokens in, RowUse* uses) {
  const int64_t index = thread_index(), *offsets = in.sentences.offsets;
  if (index < checks_of(in.sentences)) checked_segment(in.sentences, index);
  if (in.sample && index < in.sampled) {
    PYAAN_DEVICE_CHECK(in.sample[index] > (index ? in.sample[index - 1] : -1) && in.sample[index] < in.all,
                       "pyaan: the sample must be increasing positions of tokens");
  }
  if (index >= in.all) return;
  const int64_t sentence = last_at_most(offsets, in.sentences.count, index);
  if (sentence < 0) return;  // Another thread's check fails.
  uses[index] = {int32_t(checked_id(in.ids[index], 0, in.words)), int32_t(index)};
  in.neighbours[index] = {int32_t(index - offsets[sentence]), int32_t(offsets[sentence + 1] - 1 - index)};
  const int64_t slot = in.sample ? last_at_most(in.sample, in.sampled, index) : index;
  const bool sampled = in.sample ? slot >= 0 && in.sample[slot] == index : index < in.sampled;
  in.places[index] = {int32_t(sentence), sampled ? int32_t(slot) : -1};
}

// Whether a token's sentence goes on so far.
__device__ bool reaches(const Tokens& tokens, int64_t position, int64_t shift) {
  const Neighbours neighbours = tokens.neighbours[position];
  return -neighbours.before <= shift && shift <= neighbours.after;
}

template <class T, int N>
struct DroppedWords {
  ConvWords<T> words;

  __device__ auto for_column(int64_t column) const {
    return [this, column, dropout = seeded(words.dropout)](int64_t position) {
      const int64_t word = words.tokens.ids[position];
      const auto vector = Pack<T, N>::load(words.table + word * words.width + column);
      return drop(dropout, words.per_word ? word : position, column, vector);
    };
  }
};

template <class T>
struct Unfolded {
  ConvWords<T> words;
  const T* dropped;

  __device__ auto for_column(int64_t column) const {
    const int64_t shift = column % words.window - words.window / 2;
    return [this, shift, from = dropped + column / words.window](int64_t position) {
      return Pack<T, 1>{reaches(words.tokens, position, shift) ? from[(position + shift) * words.width] : 0};
    };
  }
};

// Each word's gradient is the sum of its places in its neighbours' windows.
template <class T>
struct Folded {
  ConvWords<T> words;
  const T* grad_windows;

  __device__ auto for_column(int64_t column) const {
    return [this, column](int64_t position) {
      T sum = 0;
      for (int64_t tap = 0; tap < words.window; ++tap) {
        const int64_t shift = words.window / 2 - tap;
        if (!reaches(words.tokens, position, shift)) continue;
        sum += grad_windows[((position + shift) * words.width + column) * words.window + tap];
      }
      return Pack<T, 1>{sum};
    };
  }
};

// A mask by position goes with each term, and one by word with their sum.
template <class T, int N>
struct WordGradient {
  ConvWords<T> words;
  const T* grad_words;
  T* grad_table;

  __device__ Pack<T, N> term(int64_t position, int64_t column) const {
    const auto grad = Pack<T, N>::load(grad_words + position * words.width + column);
    const auto dropped = drop(seeded(words.dropout), position, column, grad);
    return words.per_word ? grad : dropped;
  }

  template <class Sum>
  __device__ void finish(int64_t place, int64_t word, int64_t column, Sum sum) const {
    const Pack<T, N> total = sum(column);
    (words.per_word ? drop(seeded(words.dropout), word, column, total) : total)
        .store(grad_table + place * words.width + column);
  }
};

}  // namespace

LocatedTokens::LocatedTokens(const Stream& stream, const int64_t* ids, Segments sentences, int64_t words,
                             const int64_t* sample, int64_t sampled)
    : memory(stream.allocate(sentences.items * (sizeof(TokenPlace) + sizeof(Neighbours)))),
      uses(stream.scratch<RowUse>(sentences.items)) {
  const int64_t count = sentences.items;
  auto* places = static_cast<TokenPlace*>(memory.get());
  auto* neighbours = reinterpret_cast<Neighbours*>(places + count);
  tokens = {ids, sentences, words, sample, count, sampled, places, neighbours};
  launch("sentence_conv", locate, threads_for(std::max({checks_of(sentences), count, sampled})), stream,
         tokens, uses.get());
}

template <class T>
void ConvWords<T>::unfold(const Stream& stream, T* windows) const {
  const Scratch<T> dropped = stream.scratch<T>(tokens.all * width);
  with_pack_size<T>(width, {table}, [&](auto pack) {
    constexpr int N = pack.value;
    fill_rows<N>("sentence_conv", stream, Matrix<T>{dropped.get(), tokens.all, width},
                 DroppedWords<T, N>{*this});
  });
  fill_rows<1>("sentence_conv", stream, Matrix<T>{windows, tokens.all, width * window},
               Unfolded<T>{*this, dropped.get()});
}

template <class T>
void ConvWords<T>::table_gradient(const Stream& stream, const T* grad_windows, RowGroups groups,
                                  GradientRows rows, T* grad_table) const {
  const Scratch<T> grad_words = stream.scratch<T>(tokens.all * width);
  fill_rows<1>("sentence_conv_backward", stream, Matrix<T>{grad_words.get(), tokens.all, width},
               Folded<T>{*this, grad_windows});
  with_pack_size<T>(width, {}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_rows<N>("sentence_conv_backward", stream, groups, rows, width, width,
                WordGradient<T, N>{*this, grad_words.get(), grad_table});
  });
}

template struct ConvWords<float>;
template struct ConvWords<double>;

}  // namespace pyaan::cuda
