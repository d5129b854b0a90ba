#include "cpu/relevance_pool.h"

#include "cpu/columns.h"

namespace pyaan::PYAAN_ISA {
namespace {

// Sentences summed in registers at a time: enough to hide the loads of the sums, few enough to stream.
constexpr int64_t kRun = 16;

template <class T>
T inverse_mass(const RatedSentences<T>& document) {
  double mass = document.eps;
  for (int64_t s = 0; s < document.count; ++s) mass += document.relevance[s];
  return mass == 0 ? 0 : T(1 / mass);
}

template <class T>
void forward(const RatedSentences<T>& document, T* pooled) {
  const T *sentences = document.sentences, *relevance = document.relevance;
  const T inverse = inverse_mass(document);
  const int64_t width = document.width;
  for (int64_t h = 0; h < width; ++h) pooled[h] = 0;
  for (int64_t first = 0; first < document.count; first += kRun) {
    const int64_t stop = min(document.count, first + kRun);
    for_columns<T>(width, [=](auto at) PYAAN_LAMBDA {
      Vec<T> sum{};
      for (int64_t s = first; s < stop; ++s) sum += relevance[s] * at.load(sentences + s * width);
      at.add(pooled, sum * inverse);
    });
  }
}

template <class T>
void backward(const RatedSentences<T>& document, const T* pooled, const T* grad_pooled, T* grad_sentences,
              T* grad_relevance) {
  const T inverse = inverse_mass(document);
  const int64_t width = document.width;
  for (int64_t s = 0; s < document.count; ++s) {
    const T* sentence = document.sentences + s * width;
    const T share = document.relevance[s] * inverse;
    Vec<T> dot{};
    for_columns<T>(width, [=, &dot](auto at) PYAAN_LAMBDA {
      const Vec<T> grad = at.load(grad_pooled);
      dot += grad * (at.load(sentence) - at.load(pooled));
      at.store(grad_sentences + s * width, grad * share);
    });
    grad_relevance[s] = sum_lanes(dot) * inverse;
  }
}

}  // namespace

const ByType<PoolKernels> pool_kernels = {{forward<float>, backward<float>},
                                          {forward<double>, backward<double>}};

}  // namespace pyaan::PYAAN_ISA
