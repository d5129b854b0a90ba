#include "cuda/columns.cuh"
#include "cuda/dropout.cuh"
#include "cuda/search.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {
namespace {

template <class T>
__device__ T inverse_deviation(const ConvHidden<T>& layer, int64_t channel) {
  return rsqrt(layer.variance[channel] + layer.eps);
}

// The convolution with the batch's mean and deviation taken out, if there is batch norm.
template <int N, class T>
__device__ Pack<T, N> standardized(const ConvHidden<T>& layer, int64_t position, int64_t column) {
  auto values = Pack<T, N>::load(layer.conv + position * layer.width + column);
  if (!layer.scale) return values;
  for (int i = 0; i < N; ++i) {
    values[i] = (values[i] - layer.mean[column + i]) * inverse_deviation(layer, column + i);
  }
  return values;
}

template <class T, int N>
__device__ Pack<T, N> activate(const ConvHidden<T>& layer, int64_t column, Pack<T, N> values) {
  for (int i = 0; i < N; ++i) {
    const T value = values[i] * (layer.scale ? layer.scale[column + i] : 1) + layer.bias[column + i];
    values[i] = value < 0 ? 0 : value;  // in this order, a NaN passes
  }
  return values;
}

template <class T, int N>
struct Moments {
  ConvHidden<T> layer;
  T* mean;
  T* variance;

  __device__ ColumnSums<N> operator()(int64_t position, int64_t column) const {
    const auto values = widen(Pack<T, N>::load(layer.conv + position * layer.width + column));
    return {values, values * values};
  }

  __device__ void finish(int64_t column, double sum, double squares) const {
    const double count = layer.count > 0 ? layer.count : 1;
    const double average = sum / count, spread = squares / count - average * average;
    mean[column] = average;
    variance[column] = spread < 0 ? 0 : spread;
  }
};

// Adding two of these keeps the larger values and, on a tie, the earlier words. A NaN wins.
template <class T, int N>
struct Maxima {
  Pack<T, N> values;
  Pack<int32_t, N> positions;

  __device__ Maxima operator+(Maxima other) const {
    for (int i = 0; i < N; ++i) {
      const bool ties_earlier = values[i] == other.values[i] && positions[i] < other.positions[i];
      if (values[i] > other.values[i] || ties_earlier || values[i] != values[i]) {
        other.values[i] = values[i];
        other.positions[i] = positions[i];
      }
    }
    return other;
  }
};

// One block per sentence: batch norm, bias, ReLU and the maximum, in one read of the convolution.
template <class T, int N>
PYAAN_KERNEL max_over_words(ConvHidden<T> layer, Layout layout, const int64_t* offsets, T* maxima,
                            int32_t* winners) {
  const int64_t sentence = blockIdx.x;
  reduce_rows<N>(
      offsets[sentence], offsets[sentence + 1], layer.width, layout,
      [&](int64_t position, int64_t column) {
        Maxima<T, N> word;
        word.values = activate(layer, column, standardized<N>(layer, position, column));
        for (int i = 0; i < N; ++i) word.positions[i] = static_cast<int32_t>(position);
        return word;
      },
      [&](int64_t column, Maxima<T, N> best) {
        for (int i = 0; i < N; ++i) best.positions[i] = best.values[i] > 0 ? best.positions[i] : -1;
        best.values.store(maxima + sentence * layer.width + column);
        best.positions.store(winners + sentence * layer.width + column);
      });
}

// One group per sampled token.
template <class T, int N>
PYAAN_KERNEL drop_sample(ConvHidden<T> layer, Layout layout, T* dropped) {
  const int64_t index = layout.row();
  if (index >= layer.sampled) return;
  const int64_t position = layer.sample ? layer.sample[index] : index;
  for (int64_t column = layout.lane() * N; column < layer.width; column += layout.lanes * N) {
    const auto hidden = activate(layer, column, standardized<N>(layer, position, column));
    drop(layer.dropout, position, column, hidden).store(dropped + index * layer.width + column);
  }
}

// Writes the gradient before the ReLU and sums it into the bias's and the scale's gradients.
template <class T, int N>
struct BeforeRelu {
  ConvHidden<T> layer;
  HiddenUpstream<T> upstream;
  T* grad_conv;
  T* grad_bias;
  T* grad_scale;

  __device__ int64_t index_in_sample(int64_t position) const {
    if (!upstream.grad_sampled) return -1;
    if (!layer.sample) return position;
    const int64_t index = last_at_most(layer.sample, layer.sampled, position);
    return index >= 0 && layer.sample[index] == position ? index : -1;
  }

  __device__ ColumnSums<N> operator()(int64_t position, int64_t column) const {
    const int64_t index = index_in_sample(position);
    Pack<T, N> standard = {}, grad = {};
    if (layer.scale || index >= 0) standard = standardized<N>(layer, position, column);
    if (index >= 0) {
      const auto hidden = activate(layer, column, standard);
      grad = Pack<T, N>::load(upstream.grad_sampled + index * layer.width + column);
      grad = drop(layer.dropout, position, column, grad);
      for (int i = 0; i < N; ++i) grad[i] = hidden[i] > 0 ? grad[i] : 0;
    }
    const int64_t at = upstream.sentence_of[position] * layer.width + column;
    for (int i = 0; i < N; ++i) {
      if (upstream.winners[at + i] == position) grad[i] += upstream.grad_sentences[at + i];
    }
    grad.store(grad_conv + position * layer.width + column);
    return {widen(grad), widen(grad * standard)};
  }

  __device__ void finish(int64_t column, double bias_sum, double scale_sum) const {
    grad_bias[column] = bias_sum;
    if (layer.scale) grad_scale[column] = scale_sum;
  }
};

// One group per token, in place. Every token moved the mean and the variance, so each takes back a
// share of the bias's and the scale's gradients.
template <class T, int N>
PYAAN_KERNEL batch_norm_backward(ConvHidden<T> layer, Layout layout, const T* grad_bias, const T* grad_scale,
                                 T* grad_conv) {
  const int64_t position = layout.row();
  if (position >= layer.count) return;
  const T share = T{1} / layer.count;
  for (int64_t column = layout.lane() * N; column < layer.width; column += layout.lanes * N) {
    T* address = grad_conv + position * layer.width + column;
    const auto standard = standardized<N>(layer, position, column);
    auto grad = Pack<T, N>::load(address);
    for (int i = 0; i < N; ++i) {
      const int64_t channel = column + i;
      grad[i] -= share * (grad_bias[channel] + standard[i] * grad_scale[channel]);
      grad[i] *= layer.scale[channel] * inverse_deviation(layer, channel);
    }
    grad.store(address);
  }
}

}  // namespace

template <class T>
void ConvHidden<T>::measure(Stream stream, double* partials, T* batch_mean, T* batch_variance) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_columns<N>("sentence_conv", stream, count, width, Moments<T, N>{*this, batch_mean, batch_variance},
                   partials);
  });
}

template <class T>
void ConvHidden<T>::take_maxima(Stream stream, const int64_t* offsets, int64_t sentences, T* maxima,
                                int32_t* winners) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    launch("sentence_conv", max_over_words<T, N>, {sentences, sizeof(Maxima<T, N>)}, stream, *this,
           Layout::for_packs(width / N), offsets, maxima, winners);
  });
}

template <class T>
void ConvHidden<T>::take_sample(Stream stream, T* dropped) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    const Layout layout = Layout::for_packs(width / N);
    launch("sentence_conv", drop_sample<T, N>, layout.groups_for(sampled), stream, *this, layout, dropped);
  });
}

template <class T>
void ConvHidden<T>::backward(Stream stream, HiddenUpstream<T> upstream, double* partials, T* grad_conv,
                             T* grad_bias, T* grad_scale) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_columns<N>("sentence_conv_backward", stream, count, width,
                   BeforeRelu<T, N>{*this, upstream, grad_conv, grad_bias, grad_scale}, partials);
    if (!scale) return;
    const Layout layout = Layout::for_packs(width / N);
    launch("sentence_conv_backward", batch_norm_backward<T, N>, layout.groups_for(count), stream, *this,
           layout, grad_bias, grad_scale, grad_conv);
  });
}

template struct ConvHidden<float>;
template struct ConvHidden<double>;

}  // namespace pyaan::cuda
