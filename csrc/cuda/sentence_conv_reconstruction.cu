#include "cuda/columns.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {
namespace {

// Bias, tanh, the error and its derivative, in one pass over the decoder's product.
template <class T, int N>
struct SquaredError {
  Reconstruction<T> shape;
  const T* target;
  const int64_t* tokens;
  const int64_t* sample;
  const T* bias;
  T* product;
  T* column_losses;

  __device__ ColumnSums<N> operator()(int64_t index, int64_t column) const {
    const int64_t word = tokens[sample ? sample[index] : index];
    const auto wanted = Pack<T, N>::load(target + word * shape.width + column);
    T* address = product + index * shape.width + column;
    auto values = Pack<T, N>::load(address);
    Pack<T, N> error;
    for (int i = 0; i < N; ++i) {
      const T decoded = tanh(values[i] + bias[column + i]);
      error[i] = decoded - wanted[i];
      values[i] = 2 * error[i] * (1 - decoded * decoded);
    }
    values.store(address);
    return {widen(error * error), {}};
  }

  __device__ void finish(int64_t column, double sum, double) const {
    column_losses[column] = shape.sampled > 0 ? sum / shape.sampled : 0;
  }
};

template <class T, int N>
struct ScaledSlope {
  Reconstruction<T> shape;
  const T* slope;
  const T* grad_loss;
  T* grad_product;
  T* grad_bias;

  __device__ ColumnSums<N> operator()(int64_t index, int64_t column) const {
    const auto grad = Pack<T, N>::load(slope + index * shape.width + column) * (*grad_loss / shape.sampled);
    grad.store(grad_product + index * shape.width + column);
    return {widen(grad), {}};
  }

  __device__ void finish(int64_t column, double sum, double) const { grad_bias[column] = sum; }
};

}  // namespace

template <class T>
void Reconstruction<T>::compare(Stream stream, const T* target, const int64_t* tokens, const int64_t* sample,
                                const T* bias, double* partials, T* product, T* column_losses) const {
  with_pack_size<T>(width, {target}, [&](auto pack) {
    constexpr int N = pack.value;
    const SquaredError<T, N> pass{*this, target, tokens, sample, bias, product, column_losses};
    sum_columns<N>("sentence_conv", stream, sampled, width, pass, partials);
  });
}

template <class T>
void Reconstruction<T>::backward(Stream stream, const T* slope, const T* grad_loss, double* partials,
                                 T* grad_product, T* grad_bias) const {
  with_pack_size<T>(width, {slope}, [&](auto pack) {
    constexpr int N = pack.value;
    const ScaledSlope<T, N> pass{*this, slope, grad_loss, grad_product, grad_bias};
    sum_columns<N>("sentence_conv_backward", stream, sampled, width, pass, partials);
  });
}

template struct Reconstruction<float>;
template struct Reconstruction<double>;

}  // namespace pyaan::cuda
