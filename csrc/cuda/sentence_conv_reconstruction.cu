#include "cuda/sentence_conv.h"
#include "cuda/token_passes.cuh"

namespace pyaan::cuda {
namespace {

// Bias, tanh, the error and its derivative, in one pass over the decoder's product.
template <class T, int N>
struct SquaredError {
  Reconstruction<T> shape;
  const T* target;
  const T* bias;
  const T* product;
  double* by_column;

  __device__ auto for_column(int64_t column) const {
    return [this, column, own_bias = Pack<T, N>::load(bias + column)](int64_t index) {
      const int64_t word = shape.tokens.ids[shape.tokens.sample ? shape.tokens.sample[index] : index];
      const auto wanted = Pack<T, N>::load(target + word * shape.width + column);
      const auto logits = Pack<T, N>::load(product + index * shape.width + column) + own_bias;
      Pack<T, N> error, slope;
      for (int i = 0; i < N; ++i) {
        const T decoded = tanh(logits[i]);
        error[i] = decoded - wanted[i];
        slope[i] = 2 * error[i] * (1 - decoded * decoded);
      }
      return Summed<T, N>{slope, error, error};
    };
  }

  __device__ void finish(int64_t column, ColumnSums sums) const { by_column[column] = sums.products; }
};

template <class T>
PYAAN_KERNEL mean_loss(Reconstruction<T> shape, const double* by_column, T* loss) {
  const double total = sum_over_block(
      sum_terms(threadIdx.x, shape.width, kBlockSize, [&](int64_t column) { return by_column[column]; }));
  const int64_t sampled = shape.tokens.sampled;
  if (threadIdx.x == 0) *loss = sampled > 0 ? total / sampled : 0;
}

template <class T, int N>
struct ScaledSlope {
  Reconstruction<T> shape;
  const T* slope;
  const T* grad_loss;
  T* grad_bias;

  __device__ auto for_column(int64_t column) const {
    return [this, column, factor = *grad_loss / shape.tokens.sampled](int64_t index) {
      const auto grad = Pack<T, N>::load(slope + index * shape.width + column) * factor;
      return Summed<T, N>{grad, grad, {}};
    };
  }

  __device__ void finish(int64_t column, ColumnSums sums) const { grad_bias[column] = sums.terms; }
};

}  // namespace

template <class T>
void Reconstruction<T>::compare(const Stream& stream, const T* target, const T* bias, T* product,
                                T* loss) const {
  const Scratch<double> by_column = stream.scratch<double>(width);
  with_pack_size<T>(width, {target, bias}, [&](auto pack) {
    constexpr int N = pack.value;
    if (width == 0) return;
    sum_columns<N>("sentence_conv", stream, Matrix<T>{product, tokens.sampled, width},
                   SquaredError<T, N>{*this, target, bias, product, by_column.get()});
  });
  launch("sentence_conv", mean_loss<T>, {1, kWarps * sizeof(double)}, stream, *this, by_column.get(), loss);
}

template <class T>
void Reconstruction<T>::backward(const Stream& stream, const T* slope, const T* grad_loss, T* grad_product,
                                 T* grad_bias) const {
  with_pack_size<T>(width, {slope}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_columns<N>("sentence_conv_backward", stream, Matrix<T>{grad_product, tokens.sampled, width},
                   ScaledSlope<T, N>{*this, slope, grad_loss, grad_bias});
  });
}

template struct Reconstruction<float>;
template struct Reconstruction<double>;

}  // namespace pyaan::cuda
