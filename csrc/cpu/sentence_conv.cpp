#include "cpu/sentence_conv.h"

#include "cpu/columns.h"

namespace pyaan::PYAAN_ISA {
namespace {

// How many tokens ahead a scattered row is requested from memory.
constexpr int64_t kLookAhead = 2;

template <class T, class Cols>
PYAAN_INLINE Vec<T> dropped(Vec<T> values, Cols columns, uint32_t row_key, uint32_t threshold, T scale) {
  const auto channels = (Beside<uint32_t, T>)columns.lanes() + uint32_t(columns.at);
  return select(mix_bits(channels * kDropoutChannelStep + row_key) >= threshold, values * scale, Vec<T>{});
}

PYAAN_INLINE int64_t position(Decoded decoded, int64_t index) {
  return decoded.sample ? decoded.sample[decoded.first + index] : decoded.first + index;
}

template <class T, bool Add>
void drop(const T* from, int64_t width, const Dropout& dropout, int64_t row, T* to) {
  const uint32_t key = dropout.row_key(row), threshold = dropout.threshold;
  const T scale = T(dropout.keep_scale);
  for_columns<T>(width, [=](auto at) PYAAN_LAMBDA {
    const Vec<T> kept = threshold ? dropped<T>(at.load(from), at, key, threshold, scale) : at.load(from);
    Add ? at.add(to, kept) : at.store(to, kept);
  });
}

template <class T>
void add_taps(const Windows& windows, const Taps<T>& taps, int64_t begin, int64_t end, T* conv) {
  const int64_t H = windows.filters, radius = windows.radius;
  const auto row = [&](int64_t t) {
    return taps.data + (taps.word_of ? taps.word_of[t] : t - taps.first) * taps.stride;
  };
  for (int64_t t = begin; t < end; ++t, conv += H) {
    const int64_t* sentence = windows.offsets + windows.sentence_of[t];
    const int64_t first = max(sentence[0], t - radius), last = min(sentence[1] - 1, t + radius);
    const auto tap = [&](int64_t u) { return row(u) + (u - t + radius) * H; };
    if (last - first == 2) {
      const T *a = tap(first), *b = tap(first + 1), *c = tap(last);
      for_columns<T>(H, [=](auto at) PYAAN_LAMBDA { at.store(conv, at.load(a) + at.load(b) + at.load(c)); });
      continue;
    }
    for (int64_t u = first; u <= last; ++u) {
      const T* from = tap(u);
      for_columns<T>(H, [=](auto at) PYAAN_LAMBDA {
        at.store(conv, u == first ? at.load(from) : at.load(conv) + at.load(from));
      });
    }
  }
}

template <class T>
void moments(const T* conv, int64_t count, int64_t filters, T* mean, T* squares) {
  for_columns<T>(filters, [=](auto at) PYAAN_LAMBDA {
    // Measured from the first row, so that a large mean does not swamp the variance.
    const Vec<T> origin = at.load(conv);
    Vec<T> sum{}, sum_of_squares{};
    for (int64_t t = 1; t < count; ++t) {
      const Vec<T> deviation = at.load(conv + t * filters) - origin;
      sum += deviation;
      sum_of_squares += deviation * deviation;
    }
    at.store(mean, origin + sum / T(count));
    at.store(squares, relu(sum_of_squares - sum * sum / T(count)));
  });
}

// The activation is monotonic, rising or falling with the sign of the batch norm's scale. So the winners
// are known before the batch's statistics are, and the convolution need not be read a second time.
template <class T>
void track_peaks(const Windows& windows, const T* conv, int64_t begin, int64_t end, const T* sign, T* peaks,
                 int32_t* winners) {
  const int64_t H = windows.filters;
  for (int64_t first = begin, stop; first < end; first = stop) {
    const int64_t s = windows.sentence_of[first];
    const bool starts = first == windows.offsets[s];
    stop = min(end, windows.offsets[s + 1]);
    for_columns<T>(H, [=](auto at) PYAAN_LAMBDA {
      auto here = splat_beside<T>(int32_t(first));
      auto winner = starts ? here : at.load(winners + s * H);
      Vec<T> peak = starts ? splat(-T(__builtin_inf())) : at.load(peaks + s * H);
      Vec<T> poison{};  // NaN once the sentence has had one, or an infinity
      const Vec<T> direction = at.load(sign);
      for (int64_t t = first; t < stop; ++t, here += 1) {
        const Vec<T> value = at.load(conv + (t - begin) * H) * direction;
        winner = select(value > peak, here, winner);
        peak = max(value, peak);
        poison += value * 0;
      }
      at.store(peaks + s * H, peak + poison);
      at.store(winners + s * H, winner);
    });
  }
}

template <class T, class Cols>
PYAAN_INLINE Vec<T> activate(Vec<T> conv, Activation<T> activation, Cols at) {
  return relu((conv - at.load(activation.mean)) * at.load(activation.factor) + at.load(activation.bias));
}

template <class T>
void activate_peaks(const Windows& windows, const Activation<T>& activation, int64_t begin, int64_t end,
                    const T* sign, T* peaks, int32_t* winners) {
  const int64_t H = windows.filters;
  for (int64_t s = begin; s < end; ++s) {
    const bool empty = windows.offsets[s] == windows.offsets[s + 1];
    for_columns<T>(H, [=](auto at) PYAAN_LAMBDA {
      const auto none = splat_beside<T>(-1);
      const Vec<T> hidden =
          empty ? Vec<T>{} : activate(at.load(peaks + s * H) * at.load(sign), activation, at);
      at.store(peaks + s * H, hidden);
      at.store(winners + s * H, empty ? none : select(hidden <= 0, none, at.load(winners + s * H)));
    });
  }
}

template <class T>
void decoder_input(const T* conv, int64_t filters, const Activation<T>& activation, const Dropout& dropout,
                   Decoded decoded, T* hidden, int64_t stride) {
  const uint32_t threshold = dropout.threshold;
  const T scale = T(dropout.keep_scale);
  for (int64_t i = 0; i < decoded.count; ++i, hidden += stride) {
    if (i + kLookAhead < decoded.count)
      prefetch_row(conv + position(decoded, i + kLookAhead) * filters, filters);
    const int64_t t = position(decoded, i);
    const uint32_t key = dropout.row_key(t);
    for_columns<T>(filters, [=](auto at) PYAAN_LAMBDA {
      const Vec<T> value = activate(at.load(conv + t * filters), activation, at);
      at.store(hidden, dropped<T>(value, at, key, threshold, scale));
    });
  }
}

template <class T>
T squared_error(const T* logits, const T* bias, const T* target, int64_t width, T* slope) {
  Vec<T> sum{};
  for_columns<T>(width, [&](auto at) PYAAN_LAMBDA {
    const Vec<T> decoded = tanh(at.load(logits) + at.load(bias)), error = decoded - at.load(target);
    sum += error * error;
    at.store(slope, 2 * error * (1 - decoded * decoded));
  });
  return sum_lanes(sum);
}

template <class T>
void decoder_gradient(const T* grad_input, const T* hidden, int64_t stride, T scale, const T* conv,
                      const T* mean, int64_t filters, Decoded decoded, T* grad_decoded, T* sums,
                      T* products) {
  for (int64_t i = 0; i < decoded.count; ++i) {
    const T* conv_row = conv + position(decoded, i) * filters;
    for_columns<T>(filters, [=](auto at) PYAAN_LAMBDA {
      // An input is positive exactly where both the ReLU and dropout let it through.
      const Vec<T> grad =
          at.load(hidden + i * stride) > 0 ? at.load(grad_input + i * stride) * scale : Vec<T>{};
      at.store(grad_decoded + i * filters, grad);
      at.add(sums, grad);
      at.add(products, grad * (at.load(conv_row) - at.load(mean)));
    });
  }
}

template <class T>
void peak_gradient(const Windows& windows, const ConvGradient<T>& gradient, const T* mean, int64_t begin,
                   int64_t end, T* sums, T* products) {
  const int64_t H = windows.filters;
  for (int64_t s = begin; s < end; ++s) {
    const int32_t* winners = gradient.winners + s * H;
    const T* grad = gradient.grad_sentences + s * H;
    for_columns<T>(H, [=](auto at) PYAAN_LAMBDA {
      at.add(sums, select(at.load(winners) >= 0, at.load(grad), Vec<T>{}));
    });
    if (!gradient.conv) continue;
    // Scanning the sentence in order is faster than fetching each winner's cache line on its own.
    for (int64_t t = windows.offsets[s]; t < windows.offsets[s + 1]; ++t) {
      const T* conv = gradient.conv + t * H;
      for_columns<T>(H, [=](auto at) PYAAN_LAMBDA {
        at.add(products, select(at.load(winners) == int32_t(t),
                                at.load(grad) * (at.load(conv) - at.load(mean)), Vec<T>{}));
      });
    }
  }
}

// Adds the gradient by the convolution at position t to `to`.
template <class T, bool Normalized, bool IsDecoded>
PYAAN_INLINE void add_conv_gradient(ConvGradient<T> gradient, int64_t H, int64_t s, int32_t t, T* to) {
  const int32_t* winners = gradient.winners + s * H;
  const T* grad_sentence = gradient.grad_sentences + s * H;
  const T* grad_decoded = IsDecoded ? gradient.grad_decoded + gradient.slot_of[t] * H : nullptr;
  const T* conv = Normalized ? gradient.conv + t * H : nullptr;
  for_columns<T>(H, [=](auto at) PYAAN_LAMBDA {
    Vec<T> grad = select(at.load(winners) == t, at.load(grad_sentence), Vec<T>{});
    if constexpr (IsDecoded) grad += at.load(grad_decoded);
    if constexpr (Normalized) {
      grad = at.load(gradient.factor) * grad +
             (at.load(gradient.spread) * at.load(conv) + at.load(gradient.shift));
    }
    at.add(to, grad);
  });
}

template <class T>
PYAAN_INLINE void prefetch_window(const Windows& windows, const ConvGradient<T>& gradient, int64_t u) {
  const int64_t H = windows.filters, s = windows.sentence_of[u];
  prefetch_row(gradient.winners + s * H, H);
  prefetch_row(gradient.grad_sentences + s * H, H);
  if (!gradient.conv) return;
  const int64_t first = max(windows.offsets[s], u - windows.radius);
  prefetch_row(gradient.conv + first * H, (min(windows.offsets[s + 1], u + windows.radius + 1) - first) * H);
}

template <class T>
void tap_gradient(const Windows& windows, const ConvGradient<T>& gradient, const int32_t* positions,
                  int64_t count, int64_t known, T* grad_taps) {
  const int64_t H = windows.filters, radius = windows.radius;
  __builtin_memset(grad_taps, 0, (2 * radius + 1) * H * sizeof(T));
  for (int64_t i = 0; i < count; ++i) {
    if (i + kLookAhead < known) prefetch_window(windows, gradient, positions[i + kLookAhead]);
    const int64_t u = positions[i], s = windows.sentence_of[u];
    const int64_t last = min(windows.offsets[s + 1] - 1, u + radius);
    for (int64_t t = max(windows.offsets[s], u - radius); t <= last; ++t) {
      T* to = grad_taps + (u - t + radius) * H;
      const bool decoded = gradient.grad_decoded && gradient.slot_of[t] >= 0;
      if (gradient.conv && decoded) {
        add_conv_gradient<T, true, true>(gradient, H, s, int32_t(t), to);
      } else if (gradient.conv) {
        add_conv_gradient<T, true, false>(gradient, H, s, int32_t(t), to);
      } else if (decoded) {
        add_conv_gradient<T, false, true>(gradient, H, s, int32_t(t), to);
      } else {
        add_conv_gradient<T, false, false>(gradient, H, s, int32_t(t), to);
      }
    }
  }
}

template <class T>
constexpr ConvKernels<T> kKernels = {drop<T, false>,   drop<T, true>,    add_taps<T>,
                                     moments<T>,       track_peaks<T>,   activate_peaks<T>,
                                     decoder_input<T>, squared_error<T>, decoder_gradient<T>,
                                     peak_gradient<T>, tap_gradient<T>};

}  // namespace

const ByType<ConvKernels> conv_kernels = {kKernels<float>, kKernels<double>};

}  // namespace pyaan::PYAAN_ISA
