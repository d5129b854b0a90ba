#include "cpu/bigram_bag.h"

#include "cpu/columns.h"

namespace pyaan::PYAAN_ISA {
namespace {

// Features summed in registers at a time, while the next run's rows are on their way from memory.
constexpr int kRun = 8;

template <class T>
struct Run {
  int64_t rows[kRun];
  T weights[kRun];
  int count = 0;
};

// Takes the next present rows from [rows, end), and requests their memory.
template <class T>
PYAAN_INLINE Run<T> next_run(const BagTable<T>& table, const int32_t*& rows, const int32_t* end) {
  Run<T> run;
  for (; rows < end && run.count < kRun; ++rows) {
    const int64_t row = *rows;
    if (row < 0) continue;
    prefetch_row(table.vectors + row * table.width, table.width);
    if (table.gates) prefetch_row(table.gates + row * table.gate_width, table.gate_width);
    run.rows[run.count] = row;
    run.weights[run.count++] = table.weights ? table.weights[row] : 1;
  }
  return run;
}

template <class T>
PYAAN_INLINE void add_run(const BagTable<T> table, const Run<T>& run, T* plain, T* gated) {
  const int64_t D = table.width, G = table.gate_width;
  const bool together = table.gates && G == D;
  for_columns<T>(D, [&](auto at) PYAAN_LAMBDA {
    Vec<T> sum{}, gated_sum{};
    for (int i = 0; i < run.count; ++i) {
      const Vec<T> vector = run.weights[i] * at.load(table.vectors + run.rows[i] * D);
      sum += vector;
      if (together) gated_sum += vector * sigmoid(at.load(table.gates + run.rows[i] * D));
    }
    at.add(plain, sum);
    if (together) at.add(gated, gated_sum);
  });
  if (!table.gates || together) return;

  // Several gates per column are for tables a few columns wide, so the gates fill the vectors.
  for_columns<T>(G, [&](auto at) PYAAN_LAMBDA {
    int32_t source[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) source[lane] = int32_t((at.at + lane) % D);
    Vec<T> sum{};
    for (int i = 0; i < run.count; ++i) {
      Vec<T> repeated{};
      for (int lane = 0; lane < kLanes<T>; ++lane)
        repeated[lane] = table.vectors[run.rows[i] * D + source[lane]];
      sum += run.weights[i] * repeated * sigmoid(at.load(table.gates + run.rows[i] * G));
    }
    at.add(gated, sum);
  });
}

template <class T>
T forward(const BagTable<T>& table, const int32_t* rows, int64_t count, Normalize normalize, T* plain,
          T* gated) {
  const int64_t D = table.width, G = table.gates ? table.gate_width : 0;
  for (int64_t d = 0; d < D; ++d) plain[d] = 0;
  for (int64_t g = 0; g < G; ++g) gated[g] = 0;

  double mass = table.weights ? 0 : count;
  const int32_t* end = rows + count;
  for (Run<T> run = next_run(table, rows, end); run.count;) {
    const Run<T> next = next_run(table, rows, end);
    add_run(table, run, plain, gated);
    for (int i = 0; table.weights && i < run.count; ++i) {
      mass += normalize == Normalize::kL2 ? double(run.weights[i]) * run.weights[i] : run.weights[i];
    }
    run = next;
  }

  if (normalize == Normalize::kSum) return 1;
  const T scale = mass == 0 ? 0 : T(1 / (normalize == Normalize::kL2 ? __builtin_sqrt(mass) : mass));
  for (int64_t d = 0; d < D; ++d) plain[d] *= scale;
  for (int64_t g = 0; g < G; ++g) gated[g] *= scale;
  return scale;
}

template <class T, class Cols>
PYAAN_INLINE Vec<T> sum_texts(const T* grads, int64_t width, const T* scales, const int32_t* texts,
                              int64_t count, Cols at) {
  Vec<T> sum{};
  for (int64_t i = 0; i < count; ++i) sum += scales[texts[i]] * at.load(grads + texts[i] * width);
  return sum;
}

// The texts' gradients are summed first, so a row's gates are evaluated once however often it occurs.
template <class T>
void backward(const BagTable<T>& table, const BagGradient<T>& gradient, int64_t row, const int32_t* texts,
              int64_t count, T* grad_vector, T* grad_gates) {
  const int64_t D = table.width, G = table.gate_width;
  const T weight = table.weights ? table.weights[row] : 1;
  const T *vector = table.vectors + row * D, *gates = table.gates ? table.gates + row * G : nullptr;
  const bool together = gates && G == D;
  for_columns<T>(D, [=](auto at) PYAAN_LAMBDA {
    Vec<T> grad = weight * sum_texts(gradient.plain, D, gradient.scales, texts, count, at);
    if (together) {
      const Vec<T> open = sigmoid(at.load(gates));
      const Vec<T> passed = weight * open * sum_texts(gradient.gated, D, gradient.scales, texts, count, at);
      at.store(grad_gates, passed * (1 - open) * at.load(vector));
      grad += passed;
    }
    at.store(grad_vector, grad);
  });
  if (!gates || together) return;

  int64_t column = 0;
  for_columns<T>(G, [=, &column](auto at) PYAAN_LAMBDA {
    const Vec<T> open = sigmoid(at.load(gates));
    const Vec<T> passed = weight * open * sum_texts(gradient.gated, G, gradient.scales, texts, count, at);
    for (int lane = 0; lane < at.count; ++lane) {
      grad_vector[column] += passed[lane];
      grad_gates[at.at + lane] = passed[lane] * (1 - open[lane]) * vector[column];
      if (++column == D) column = 0;
    }
  });
}

}  // namespace

const ByType<BagKernels> bag_kernels = {{forward<float>, backward<float>},
                                        {forward<double>, backward<double>}};

}  // namespace pyaan::PYAAN_ISA
