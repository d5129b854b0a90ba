#include "cuda/dropout.cuh"
#include "cuda/token_passes.cuh"

namespace pyaan::cuda {
namespace {

// The hidden layer on one pack of columns. Without batch norm it takes out a mean of 0 and a deviation of 1.
template <class T, int N>
struct Channels {
  const T* conv;
  int64_t width;
  Pack<T, N> mean, inverse_deviation, scale, bias;

  __device__ Channels(const ConvHidden<T>& layer, int64_t column)
      : conv(layer.conv + column), width(layer.width) {
    for (int i = 0; i < N; ++i) {
      mean[i] = layer.scale ? layer.mean[column + i] : 0;
      inverse_deviation[i] = layer.scale ? rsqrt(layer.variance[column + i] + layer.eps) : 1;
      scale[i] = layer.scale ? layer.scale[column + i] : 1;
      bias[i] = layer.bias[column + i];
    }
  }

  __device__ Pack<T, N> standardized(int64_t position) const {
    auto values = Pack<T, N>::load(conv + position * width);
    for (int i = 0; i < N; ++i) values[i] = (values[i] - mean[i]) * inverse_deviation[i];
    return values;
  }

  __device__ Pack<T, N> activate(Pack<T, N> values) const {
    for (int i = 0; i < N; ++i) {
      const T value = values[i] * scale[i] + bias[i];
      values[i] = value < 0 ? 0 : value;  // in this order, a NaN passes
    }
    return values;
  }
};

template <class T, int N>
struct Moments {
  ConvHidden<T> layer;
  T* mean;
  T* variance;

  __device__ auto for_column(int64_t column) const {
    return [this, column](int64_t position) {
      const auto values = Pack<T, N>::load(layer.conv + position * layer.width + column);
      return Summed<T, N>{{}, values, values};
    };
  }

  __device__ void finish(int64_t column, ColumnSums sums) const {
    const double count = layer.tokens.all > 0 ? layer.tokens.all : 1;
    const double average = sums.terms / count, spread = sums.products / count - average * average;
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
PYAAN_KERNEL max_over_words(ConvHidden<T> layer, Layout layout, T* maxima, int32_t* winners) {
  const int64_t sentence = blockIdx.x, *bounds = layer.tokens.sentences.offsets + sentence;
  reduce_columns<N>(
      layer.width, layout,
      [&](int64_t column) {
        const Channels<T, N> channels(layer, column);
        return sum_terms<8 / N>(bounds[0] + layout.group(), bounds[1], layout.groups, [&](int64_t position) {
          Maxima<T, N> word{channels.activate(channels.standardized(position)), {}};
          for (int i = 0; i < N; ++i) word.positions[i] = static_cast<int32_t>(position);
          return word;
        });
      },
      [&](int64_t column, Maxima<T, N> best) {
        for (int i = 0; i < N; ++i) best.positions[i] = best.values[i] > 0 ? best.positions[i] : -1;
        best.values.store(maxima + sentence * layer.width + column);
        best.positions.store(winners + sentence * layer.width + column);
      });
}

template <class T, int N>
struct DroppedSample {
  ConvHidden<T> layer;

  __device__ auto for_column(int64_t column) const {
    const Channels<T, N> channels(layer, column);
    return [=, sample = layer.tokens.sample, dropout = seeded(layer.dropout)](int64_t index) {
      const int64_t position = sample ? sample[index] : index;
      return drop(dropout, position, column, channels.activate(channels.standardized(position)));
    };
  }
};

// Stores the gradient before the ReLU, and sums it into the bias's and the scale's gradients.
template <class T, int N>
struct BeforeRelu {
  ConvHidden<T> layer;
  HiddenUpstream<T> upstream;
  T* grad_bias;
  T* grad_scale;

  __device__ auto for_column(int64_t column) const {
    const Channels<T, N> channels(layer, column);
    return [this, channels, column, dropout = seeded(layer.dropout)](int64_t position) {
      const TokenPlace place = layer.tokens.places[position];
      const int64_t at = place.sentence * layer.width + column;
      const auto winners = Pack<int32_t, N>::load(upstream.winners + at);
      const auto of_maxima = Pack<T, N>::load(upstream.grad_sentences + at);
      Pack<T, N> standard = {}, grad = {};
      if (layer.scale || place.in_sample >= 0) standard = channels.standardized(position);
      if (place.in_sample >= 0) {
        grad = Pack<T, N>::load(upstream.grad_sampled + place.in_sample * layer.width + column);
      }
      grad = drop(dropout, position, column, grad);
      const auto hidden = channels.activate(standard);
      for (int i = 0; i < N; ++i) {
        grad[i] = (hidden[i] > 0 ? grad[i] : 0) + (winners[i] == position ? of_maxima[i] : 0);
      }
      return Summed<T, N>{grad, grad, standard};
    };
  }

  __device__ void finish(int64_t column, ColumnSums sums) const {
    grad_bias[column] = sums.terms;
    if (layer.scale) grad_scale[column] = sums.products;
  }
};

// Every token moved the mean and the variance, so each takes back a share of the bias's and the scale's
// gradients.
template <class T, int N>
struct BeforeBatchNorm {
  ConvHidden<T> layer;
  Matrix<T> after;
  const T* grad_bias;
  const T* grad_scale;

  __device__ auto for_column(int64_t column) const {
    const Channels<T, N> channels(layer, column);
    const T share = T{-1} / after.rows;
    const auto shift = Pack<T, N>::load(grad_bias + column) * share;
    const auto spread = Pack<T, N>::load(grad_scale + column) * share;
    return [=, from = after.data + column, width = after.width](int64_t position) {
      const auto grad = Pack<T, N>::load(from + position * width);
      return (grad + shift + spread * channels.standardized(position)) *
             (channels.scale * channels.inverse_deviation);
    };
  }
};

}  // namespace

template <class T>
void ConvHidden<T>::measure(const Stream& stream, T* batch_mean, T* batch_variance) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_columns<N>("sentence_conv", stream, Matrix<T>{nullptr, tokens.all, width},
                   Moments<T, N>{*this, batch_mean, batch_variance});
  });
}

template <class T>
void ConvHidden<T>::take_maxima(const Stream& stream, T* maxima, int32_t* winners) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    launch("sentence_conv", max_over_words<T, N>, {tokens.sentences.count, kBlockSize * sizeof(Maxima<T, N>)},
           stream, *this, Layout::for_packs(width / N), maxima, winners);
  });
}

template <class T>
void ConvHidden<T>::take_sample(const Stream& stream, T* dropped) const {
  with_pack_size<T>(width, {conv}, [&](auto pack) {
    constexpr int N = pack.value;
    fill_rows<N>("sentence_conv", stream, Matrix<T>{dropped, tokens.sampled, width},
                 DroppedSample<T, N>{*this});
  });
}

template <class T>
void ConvHidden<T>::backward(const Stream& stream, HiddenUpstream<T> upstream, T* grad_conv, T* grad_bias,
                             T* grad_scale) const {
  const Matrix<T> grad{grad_conv, tokens.all, width};
  with_pack_size<T>(width, {conv, upstream.grad_sentences, upstream.winners}, [&](auto pack) {
    constexpr int N = pack.value;
    const char* name = "sentence_conv_backward";
    sum_columns<N>(name, stream, grad, BeforeRelu<T, N>{*this, upstream, grad_bias, grad_scale});
    if (scale) fill_rows<N>(name, stream, grad, BeforeBatchNorm<T, N>{*this, grad, grad_bias, grad_scale});
  });
}

template struct ConvHidden<float>;
template struct ConvHidden<double>;

}  // namespace pyaan::cuda
