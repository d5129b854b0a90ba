#include "cuda/dropout.cuh"
#include "cuda/runs.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {
namespace {

template <class T>
__device__ bool share_sentence(const ConvWords<T>& words, int64_t position, int64_t other) {
  return other >= 0 && other < words.count && words.sentence_of[other] == words.sentence_of[position];
}

template <class T, int N>
__device__ Pack<T, N> drop_word(const ConvWords<T>& words, int64_t position, int64_t column,
                                Pack<T, N> values) {
  return drop(words.dropout, words.per_word ? words.tokens[position] : position, column, values);
}

// One group per token, which writes its whole window. The look-up, the dropout and the sentence's
// ends are all dealt with here, so the convolution itself is one matrix product.
template <class T, int N>
PYAAN_KERNEL gather(ConvWords<T> words, Layout layout, T* windows) {
  const int64_t position = layout.row();
  if (position >= words.count) return;
  for (int64_t tap = 0; tap < words.window; ++tap) {
    const int64_t neighbour = position + tap - words.window / 2;
    const bool inside = share_sentence(words, position, neighbour);
    for (int64_t column = layout.lane() * N; column < words.width; column += layout.lanes * N) {
      Pack<T, N> vector = {};
      if (inside) {
        vector = Pack<T, N>::load(words.table + words.tokens[neighbour] * words.width + column);
        vector = drop_word(words, neighbour, column, vector);
      }
      vector.store(windows + (position * words.window + tap) * words.width + column);
    }
  }
}

// A token's gradient, from each window that it was copied into.
template <class T, int N>
struct TokenTerm {
  ConvWords<T> words;
  const T* grad_windows;

  __device__ Pack<T, N> operator()(int64_t position, int64_t column) const {
    Pack<T, N> grad = {};
    for (int64_t tap = 0; tap < words.window; ++tap) {
      const int64_t centre = position - tap + words.window / 2;
      if (!share_sentence(words, position, centre)) continue;
      grad = grad + Pack<T, N>::load(grad_windows + (centre * words.window + tap) * words.width + column);
    }
    return drop_word(words, position, column, grad);
  }
};

}  // namespace

template <class T>
void ConvWords<T>::gather_windows(Stream stream, T* windows) const {
  with_pack_size<T>(width, {table}, [&](auto pack) {
    constexpr int N = pack.value;
    const Layout layout = Layout::for_packs(width / N);
    launch("sentence_conv", gather<T, N>, layout.groups_for(count), stream, *this, layout, windows);
  });
}

template <class T>
void ConvWords<T>::table_gradient(Stream stream, const T* grad_windows, RunSums<T> sums) const {
  with_pack_size<T>(width, {}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_runs<N>("sentence_conv_backward", stream, width, TokenTerm<T, N>{*this, grad_windows}, sums);
  });
}

template struct ConvWords<float>;
template struct ConvWords<double>;

}  // namespace pyaan::cuda
