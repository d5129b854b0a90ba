// The ops' threaded passes on arrays of exactly their size, so that the sanitizers see any stray access.
// Values are checked against plain loops and finite differences, on every instruction set that the CPU has.
#include <map>
#include <numeric>

#include "base/random.h"
#include "check.h"
#include "cpu/relevance_pool.h"
#include "torch/bigram_bag_passes.h"
#include "torch/sentence_conv_backward.h"
#include "torch/sentence_conv_forward.h"
#include "torch/sparse_adam_passes.h"
#include "torch/thread_pool.h"

using namespace pyaan;
using namespace pyaan::ops;

namespace {

using Ids = std::vector<int64_t>;

const Workers kWorkers{
    3, [](int parts, const Workers::Body& body) { run_team(parts, [&](Team&, int rank) { body(rank); }); }};
const std::vector<Ids> kOffsets = {{0}, {0, 0}, {0, 1}, {0, 0, 2, 2, 5, 5}, {0, 93, 94, 190, 191, 700}};

template <class Body>
void on_each_instruction_set(Body body) {
  for (int isa = 0; isa <= int(best_isa()); ++isa) {
    use_isa(Isa(isa));
    body();
  }
}

template <class T>
std::vector<T> noise(int64_t count, uint64_t stream, float bound = 1) {
  Random random(0, stream);
  std::vector<T> values(count);
  for (T& value : values) value = random.within(bound);
  return values;
}

Ids random_ids(int64_t count, int64_t limit) {
  Random random(1);
  Ids ids(count);
  for (int64_t& id : ids) id = random.below(limit);
  return ids;
}

template <class T>
double dot(const std::vector<T>& a, const std::vector<T>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

template <class T>
void nudge(std::vector<T>& values, const std::vector<T>& direction, double step) {
  for (size_t i = 0; i < values.size(); ++i) values[i] += T(step * direction[i]);
}

struct Outcome {
  double value, slope;
};

// A random mix of the convolution's outputs, `step` along a random direction in all its parameters.
template <class T>
Outcome convolve(const Ids& offsets, int64_t K, bool per_word, double step) {
  const int64_t V = 60, E = 21, H = 35, C = 19, count = offsets.back(), S = offsets.size() - 1;
  const Ids tokens = random_ids(count, V);
  Ids sample;
  for (int64_t t = 0; t < count; t += per_word ? 3 : 1) sample.push_back(t);
  const int64_t N = sample.size();

  std::vector<std::vector<T>> values, directions, grads;
  for (const int64_t size : {V * E, H * E * K, H, H, C * H, C}) {
    values.push_back(noise<T>(size, values.size(), 0.3f));
    directions.push_back(noise<T>(size, 10 + values.size()));
    nudge(values.back(), directions.back(), step);
    grads.emplace_back(size, T(NAN));
  }
  const ConvProblem<T> problem{values[0].data(),
                               values[1].data(),
                               values[2].data(),
                               values[3].data(),
                               values[4].data(),
                               tokens.data(),
                               offsets.data(),
                               sample.data(),
                               V,
                               E,
                               count,
                               S,
                               H,
                               K,
                               N,
                               C,
                               make_dropout(5, DropoutStream::kInput, 0.2),
                               make_dropout(5, DropoutStream::kHidden, 0.2),
                               per_word,
                               0.01};
  const std::vector<T> target = noise<T>(V * C, 20), mix = noise<T>(S * H, 21);
  std::vector<T> sentences(S * H), mean(H), variance(H), conv(count * H), slope(N * C);
  std::vector<int32_t> winners(S * H);
  T loss;
  ConvForwardPass<T>(problem,
                     {target.data(), values[5].data(), sentences.data(), &loss, mean.data(), variance.data(),
                      winners.data(), conv.data(), slope.data()},
                     kWorkers)
      .run();
  ConvBackwardPass<T>(
      problem, {mix.data(), 1, mean.data(), variance.data(), winners.data(), conv.data(), slope.data()},
      {nullptr,
       {grads[0].data(), V, E, false},
       grads[1].data(),
       grads[2].data(),
       grads[3].data(),
       grads[4].data(),
       grads[5].data()},
      kWorkers)
      .run();

  Outcome outcome{dot(sentences, mix) + loss, 0};
  for (size_t i = 0; i < grads.size(); ++i) outcome.slope += dot(grads[i], directions[i]);
  return outcome;
}

template <class T>
Outcome pool_bag(const Ids& offsets, int64_t D, int64_t G, double step) {
  const int64_t V = 500, count = offsets.back(), B = offsets.size() - 1, used = std::min(2 * count, V);
  const Ids tokens = random_ids(count, 30);
  std::vector<T> vectors = noise<T>(V * D, 0), gates = noise<T>(V * G, 1), weights = noise<T>(V, 2);
  const std::vector<T> along_vectors = noise<T>(V * D, 3), along_gates = noise<T>(V * G, 4);
  nudge(vectors, along_vectors, step);
  nudge(gates, along_gates, step);
  std::vector<int32_t> bucket_rows(97);
  for (size_t b = 0; b < bucket_rows.size(); ++b) bucket_rows[b] = b % 3 ? int32_t(V - b) : -1;

  const BagTable<T> table{vectors.data(), gates.data(), weights.data(), D, G};
  std::vector<T> plain(B * D), gated(B * G), scales(B), grad_vectors(V * D, T(NAN)),
      grad_gates(used * G, T(NAN));
  Ids rows(2 * count), doubled = offsets, gate_rows(used);
  CHECK(bag_forward<T>(table,
                       {tokens.data(), offsets.data(), B, nullptr, bucket_rows.data(), 97, V, Normalize::kL2},
                       {plain.data(), gated.data(), rows.data(), scales.data()}, kWorkers));
  for (int64_t& offset : doubled) offset *= 2;
  const std::vector<T> plain_mix = noise<T>(B * D, 5), gated_mix = noise<T>(B * G, 6);
  const RowGroups groups = group_rows(rows.data(), 2 * count, V);
  bag_backward<T>(table, {plain_mix.data(), gated_mix.data(), scales.data()}, groups, doubled.data(), B,
                  {grad_vectors.data(), V, D, false}, {grad_gates.data(), used, G, true}, kWorkers);
  list_rows(groups, used, gate_rows.data());

  Outcome outcome{dot(plain, plain_mix) + dot(gated, gated_mix), dot(grad_vectors, along_vectors)};
  for (int64_t i = 0; i < used * G; ++i)
    outcome.slope += grad_gates[i] * along_gates[gate_rows[i / G] * G + i % G];
  return outcome;
}

// run(zero, step) computes in the type of `zero`.
template <class Run>
void check_slope(Run run) {
  const double step = 1e-8;
  const Outcome exact = run(0.0, 0), rounded = run(0.f, 0);
  const double difference = (run(0.0, step).value - run(0.0, -step).value) / (2 * step);
  CHECK_NEAR(exact.slope, difference, 1e-4 * (1 + std::abs(difference)));
  CHECK_NEAR(rounded.value, exact.value, 1e-3);
  CHECK_NEAR(rounded.slope, exact.slope, 1e-2);
}

}  // namespace

TEST(the_matrix_product_equals_three_loops) {
  on_each_instruction_set([] {
    for (const int64_t rows : {1, 4, 6, 11, 13}) {
      for (const int64_t columns : {1, 8, 16, 17, 70, 100, 205}) {
        const int64_t depth = 5, stride = padded(columns);
        const std::vector<float> left = noise<float>(rows * depth, 0),
                                 right = noise<float>(depth * stride, 1);
        std::vector<float> out(rows * stride);
        PackedMatrix<float>({right.data(), stride, 1}, depth, columns)
            .multiply(left.data(), depth, rows, out.data(), stride);
        product_kernels().f32.accumulate({left.data(), depth, 1}, {right.data(), stride}, rows, depth,
                                         columns, {out.data(), stride});
        for (int64_t i = 0; i < rows * columns; ++i) {
          double sum = 0;
          for (int64_t k = 0; k < depth; ++k)
            sum += left[i / columns * depth + k] * right[k * stride + i % columns];
          CHECK_NEAR(out[i / columns * stride + i % columns], 2 * sum, 1e-5);
        }
      }
    }
  });
}

TEST(rows_are_grouped_in_order_whatever_the_size_of_the_table) {
  for (const int64_t limit : {1, 7, 4096, 4097, 1 << 24, INT32_MAX}) {
    Ids rows = random_ids(300, limit);
    rows[5] = -1, rows[6] = rows[200] = limit - 1;
    std::map<int64_t, std::vector<int32_t>> expected, actual;
    for (int32_t i = 0; i < 300; ++i) expected[rows[i]].push_back(i);
    expected.erase(-1);
    const RowGroups groups = group_rows(rows.data(), 300, limit);
    for (int64_t g = 0; g < groups.size(); ++g)
      actual[groups.rows[g]].assign(groups.members_of(g), groups.members_of(g + 1));
    CHECK(actual == expected && std::is_sorted(groups.rows.begin(), groups.rows.end()));
  }
}

TEST(the_convolutions_gradient_is_its_slope) {
  on_each_instruction_set([] {
    for (const Ids& offsets : kOffsets) {
      for (const int kind : {0, 1, 2}) {  // in tiles, by position, by word
        const int64_t window = kind == 1 ? 5 : 3;
        const bool per_word = kind == 2;
        check_slope([&](auto zero, double step) {
          return convolve<decltype(zero)>(offsets, window, per_word, step);
        });
      }
    }
  });
}

TEST(the_bags_gradient_is_its_slope) {
  on_each_instruction_set([] {
    for (const Ids& offsets : kOffsets) {
      for (const int64_t width : {3, 21}) {
        check_slope(
            [&](auto zero, double step) { return pool_bag<decltype(zero)>(offsets, width, 21, step); });
      }
    }
  });
}

TEST(pooling_stays_inside_ragged_rows) {
  on_each_instruction_set([] {
    const int64_t width = 19;
    const std::vector<float> sentences = noise<float>(2 * width, 0), relevance{3, 1},
                             grad = noise<float>(width, 1);
    std::vector<float> pooled(width), grad_sentences(2 * width), grad_relevance(2);
    const RatedSentences<float> document{sentences.data(), relevance.data(), 2, width, 0};
    pool_kernels().f32.forward(document, pooled.data());
    pool_kernels().f32.backward(document, pooled.data(), grad.data(), grad_sentences.data(),
                                grad_relevance.data());
    for (int64_t h = 0; h < width; ++h) {
      CHECK_NEAR(pooled[h], 0.75 * sentences[h] + 0.25 * sentences[width + h], 1e-6);
      CHECK(grad_sentences[width + h] == grad[h] / 4);
    }
    // Scaling every relevance alike changes nothing.
    CHECK_NEAR(dot(grad_relevance, relevance), 0, 1e-6);
  });
}

TEST(adam_moves_only_the_rows_in_use) {
  on_each_instruction_set([] {
    const int64_t V = 900, D = 37, count = 1500;
    const Ids rows = random_ids(count, V);
    const std::vector<float> grads(count * D, 1);
    std::vector<float> table(V * D), mean(V * D), variance(V * D);
    sparse_adam_step<float>({0.5, 0, 0, 1e-9}, {table.data(), mean.data(), variance.data(), D},
                            group_rows(rows.data(), count, V), grads.data(), kWorkers);
    for (int64_t row = 0; row < V; ++row) {
      const auto uses = std::count(rows.begin(), rows.end(), row);
      CHECK(mean[row * D + D - 1] == uses);
      CHECK_NEAR(table[row * D + D - 1], uses ? -0.5 : 0, 1e-6);
    }
  });
}

TEST(a_thread_pool_does_each_part_once_whether_its_helpers_poll_or_sleep) {
  ThreadPool thread_pool(5);
  std::vector<int> done(5), expected(5);
  for (int round = 0; round < 2000; ++round) {
    const int parts = round % 5 + 1;
    const auto pause = [&](int every) {
      if (round % every == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    };
    pause(97);
    thread_pool.run(parts, [&](int part) {
      if (part < 2) pause(101);
      if (part == 1) pause(101);
      ++done[part];
    });
    for (int part = 0; part < parts; ++part) ++expected[part];
    CHECK(done == expected);
  }
}
