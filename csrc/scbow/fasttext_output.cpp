#include "scbow/fasttext_output.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr int64_t kTextsPerTask = 256;
constexpr int kSteps = 512;
constexpr float kStepLimit = 8;
// fastText adds this at every fork, to take a logarithm. On a deep path it adds up to a visible amount.
constexpr float kForkFloor = 1e-5f;

// The k best of what is offered. Which of several equals stay, and in what order, follows from the heap.
class Best {
 public:
  Best(int64_t k, float floor) : k_(k), floor_(floor) {}

  bool wants(float probability) const {
    return probability >= (heap_.size() < k_ ? floor_ : heap_[0].probability);
  }

  void offer(Candidate label) {
    if (!wants(label.probability)) return;
    if (k_ == 1) return heap_.assign(1, label);
    heap_.push_back(label);
    std::push_heap(heap_.begin(), heap_.end(), Likelier{});
    if (heap_.size() > k_) {
      std::pop_heap(heap_.begin(), heap_.end(), Likelier{});
      heap_.pop_back();
    }
  }

  std::vector<Candidate>& sorted() {
    std::sort_heap(heap_.begin(), heap_.end(), Likelier{});
    for (Candidate& label : heap_) label.probability = std::min(label.probability, 1.f);
    return heap_;
  }

 private:
  struct Likelier {
    bool operator()(Candidate a, Candidate b) const { return a.probability > b.probability; }
  };
  size_t k_;
  float floor_;
  std::vector<Candidate> heap_;
};

// NaN, which only overflowing weights give, counts as 0.
float sigmoid(float logit) { return std::isnan(logit) ? 0.f : 1.f / (1.f + std::exp(-logit)); }

const std::array<float, kSteps + 1> kStepValues = [] {
  std::array<float, kSteps + 1> values{};
  for (int step = 0; step <= kSteps; ++step)
    values[step] = sigmoid(step * 2 * kStepLimit / kSteps - kStepLimit);
  return values;
}();

float step_value(float logit) {
  if (!(logit >= -kStepLimit)) return 0;
  if (logit > kStepLimit) return 1;
  return kStepValues[static_cast<int>((logit + kStepLimit) * (kSteps / 2 / kStepLimit))];
}

}  // namespace

// Each fork waits for the one above, so this keeps its chain of additions short.
float dot(const float* a, const float* b, int64_t width) {
  using Four = float __attribute__((vector_size(16)));
  const auto product = [&](int64_t column) {
    Four left, right;  // The rows need not be aligned.
    std::memcpy(&left, a + column, sizeof left);
    std::memcpy(&right, b + column, sizeof right);
    return left * right;
  };
  Four sums = {};
  int64_t column = 0;
  for (; column + 16 <= width; column += 16) {
    sums += (product(column) + product(column + 4)) + (product(column + 8) + product(column + 12));
  }
  for (; column + 4 <= width; column += 4) sums += product(column);
  float rest = 0;
  for (; column < width; ++column) rest += a[column] * b[column];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]) + rest;
}

void stepped_sigmoid(const float* logits, int64_t count, float* probabilities) {
  std::transform(logits, logits + count, probabilities, step_value);
}

std::vector<Candidate> likeliest_of(const float* probabilities, int64_t labels, int64_t k, float threshold) {
  Best best(k, threshold);
  for (int32_t label = 0; label < labels; ++label) best.offer({probabilities[label], label});
  return std::move(best.sorted());
}

// Files list labels from the most frequent down, and forks are made in rising order of count, so the two
// rarest nodes always lie at the ends of these two queues.
LabelTree::LabelTree(const std::vector<int64_t>& label_counts) {
  if (label_counts.empty()) throw std::invalid_argument("a tree needs at least one label");
  const auto label_count = static_cast<int32_t>(label_counts.size());
  std::vector<double> counts(label_counts.begin(), label_counts.end());
  int32_t next_label = label_count - 1, next_fork = label_count;
  const auto take_rarest = [&] {
    const bool fork_waits = next_fork < static_cast<int32_t>(counts.size());
    return next_label >= 0 && (!fork_waits || counts[next_label] < counts[next_fork]) ? next_label--
                                                                                      : next_fork++;
  };
  ways_.assign(2 * label_counts.size() - 1, -1);
  while (labels() < label_count) {
    const int32_t left = take_rarest(), right = take_rarest();
    ways_[left] = 2 * int32_t(forks_.size());
    ways_[right] = ways_[left] + 1;
    forks_.push_back({left, right});
    counts.push_back(counts[left] + counts[right]);
  }
}

std::vector<int> LabelTree::turns(int32_t label) const {
  std::vector<int> result(labels());
  if (label < 0 || label >= labels()) throw std::invalid_argument("the tree has no such label");
  climb(label, [&](int32_t fork, bool right) { result[fork] = right ? 1 : -1; });
  return result;
}

void LabelTree::probabilities(const float* logits, int64_t texts, float* probabilities, int threads) const {
  const int64_t count = labels();
  parallel_ranges(texts, kTextsPerTask, threads, [&](Range range, int) {
    std::vector<float> reach(2 * count - 1, 1.f);
    for (int64_t text = range.begin; text < range.end; ++text) {
      for (int64_t fork = count - 2; fork >= 0; --fork) {
        const float right = sigmoid(logits[text * count + fork]);
        reach[forks_[fork].left] = reach[count + fork] * (1 - right + kForkFloor);
        reach[forks_[fork].right] = reach[count + fork] * (right + kForkFloor);
      }
      for (int64_t label = 0; label < count; ++label) {
        probabilities[text * count + label] = std::min(reach[label], 1.f);
      }
    }
  });
}

std::vector<Candidate> LabelTree::best(const float* score, int64_t width, const float* output, int64_t k,
                                       float threshold) const {
  Best best(k, threshold + kForkFloor);
  const int64_t count = labels();
  const std::unique_ptr<Candidate[]> pending(new Candidate[count]);  // Not cleared, as little of it is used.
  pending[0] = {1.f, static_cast<int32_t>(2 * count - 2)};
  for (int64_t waiting = 1; waiting > 0;) {
    auto [probability, node] = pending[--waiting];
    // The likelier side goes first, and then usually rules the other out. Its logit's sign picks it, so
    // the next fork need not wait for the sigmoid.
    while (node >= count && best.wants(probability)) {
      const int64_t fork = node - count;
      const float logit = output ? dot(output + fork * width, score, width) : score[fork];
      const int32_t sides[] = {forks_[fork].left, forks_[fork].right};
      const float likelier = sigmoid(std::abs(logit));
      pending[waiting++] = {probability * (1 - likelier + kForkFloor), sides[!(logit > 0)]};
      probability *= likelier + kForkFloor;
      node = sides[logit > 0];
    }
    if (node < count) best.offer({probability, node});
  }
  return std::move(best.sorted());
}

}  // namespace pyaan
