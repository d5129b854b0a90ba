#include <algorithm>
#include <string>

#include "check.h"
#include "cpu/rows.h"
#include "scbow/adversary/clustering.h"
#include "scbow/adversary/gated.h"
#include "scbow/adversary/poster.h"
#include "scbow/trainer.h"

using namespace pyaan;

namespace {

std::vector<float> random_floats(int64_t count, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = random.within(1);
  return values;
}

}  // namespace

TEST(gates_take_the_gradient_of_the_view) {
  constexpr int kCount = 70;  // More than two blocks.
  for (int isa = 0; isa <= int(best_isa()); ++isa) {
    use_isa(Isa(isa));
    Random random(1);
    const std::vector<float> before = random_floats(kCount * kGates, random),
                             votes = random_floats(kCount, random);
    const std::vector<float> source = random_floats(kGates, random),
                             confusion = random_floats(kGates, random);
    std::vector<int32_t> slots;
    for (int i = kCount; i--;) slots.push_back(i);
    std::vector<float> gates = before, squares(kCount, 1), view(kGates), passed(kCount),
                       scratch(kCount * (kGates + 1));
    const GatedFeatures features{slots.data(), votes.data(), kCount};
    gate_kernels().view(gates.data(), features, view.data());
    gate_kernels().learn(gates.data(), squares.data(), features, source.data(), confusion.data(), 0.5f,
                         passed.data(), scratch.data());

    for (int i = 0; i < kCount; ++i) {
      double by_vote = 0, square = 1;
      for (int g = 0; g < kGates; ++g) {
        const int at = slots[i] * kGates + g;
        const double open = 1 / (1 + std::exp(-double(before[at]))),
                     gradient = votes[i] * source[g] * open * (1 - open);
        view[g] -= float(votes[i] * open);
        by_vote += open * confusion[g];
        square += gradient * gradient / kGates;
        CHECK_NEAR(gates[at], before[at] - 0.5 * gradient / std::sqrt(squares[slots[i]]), 1e-5);
      }
      CHECK_NEAR(passed[i], by_vote, 1e-5);
      CHECK_NEAR(squares[slots[i]], square, 1e-5);
    }
    for (const float left : view) CHECK_NEAR(left, 0, 1e-4);
  }
}

TEST(a_sampler_gradients_are_the_slopes_of_its_losses) {
  for (const int64_t width : {2, 12, 16}) {
    Random random(2);
    const std::vector<float> weights = random_floats(5 * width, random);
    std::vector<float> view = random_floats(width, random), by_loss(width), by_confusion(width);
    SampledSoftmax softmax;
    for (int32_t& group : softmax.groups) group = int32_t(random.below(5));
    softmax.forward(weights.data(), width, view.data());
    softmax.loss_gradient(weights.data(), width, by_loss.data());
    softmax.confusion_gradient(weights.data(), width, by_confusion.data());
    for (int64_t d = 0; d < width; ++d) {
      double loss = 0, confusion = 0;
      for (const float step : {0.01f, -0.01f}) {
        std::vector<float> moved = view;
        moved[d] += step;
        loss += softmax.forward(weights.data(), width, moved.data()) / (2 * step);
        for (const float p : softmax.probabilities) confusion -= std::log(p) / kCandidates / (2 * step);
      }
      CHECK_NEAR(by_loss[d], loss, 1e-3);
      CHECK_NEAR(by_confusion[d], confusion, 1e-3);
    }
  }
}

TEST(both_adversaries_find_the_sources_on_any_number_of_shards) {
  constexpr int64_t kTexts = 301, kClasses = 3, kSources = 12, kWidth = 5;
  std::vector<std::string> strings;
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> labels;
  SourceGroups groups;
  for (int source = 0; source < kSources; ++source) groups.label.push_back(source % kClasses);
  for (int i = 0; i < kTexts; ++i) {
    labels.push_back(i % kClasses);
    offsets.push_back(i + 1);
    groups.of_text.push_back(i % 7 ? i % kSources : kNoGroup);
    strings.push_back(i % 50 ? "topic" + std::to_string(i % kClasses) + " name" + std::to_string(i % kSources)
                             : "");
  }
  const Targets targets{offsets.data(), labels.data(), nullptr, kClasses};
  const auto ignore = [](int64_t) {};
  for (const int shards : {1, 2, 5}) {
    const FeatureSpec spec{TokenMode::unicode, 2, 0, 0, 5000, false};
    Corpus corpus(spec.mode, {});
    corpus.add(Texts(strings.begin(), strings.end()), shards);
    ExampleOptions options;
    options.shards = shards;
    const Examples examples(corpus, spec, options, shards);
    const std::vector<float> clustering = source_clustering(examples, groups);
    CHECK(*std::max_element(clustering.begin(), clustering.end()) > 10);

    Random random(3);
    std::vector<float> table(examples.table_rows() * row_stride(kWidth));
    std::vector<float> output = random_floats(kClasses * kWidth, random);
    const Parameters parameters{table.data(), output.data(), kWidth};
    TrainerOptions schedule;
    schedule.margin = 10;  // Makes the votes large enough to read in a few steps.
    schedule.output_rate = 0.01f;
    Trainer trainer(examples, targets, parameters, schedule);
    Adversary adversary(examples, targets, groups, clustering.data(), parameters,
                        {0.001f, -2, 0.4f, 0.3f, 0.2f, 0});
    for (int epoch = 0; epoch < 12; ++epoch)
      CHECK(std::isfinite(trainer.run_epoch({0.3f, 0.3f, ignore}, &adversary)));
    CHECK(adversary.loss() < std::log(kCandidates) - 0.3);

    PosterTrainer poster(examples, targets, groups, parameters, {true, 0.01f, 0.05f, 0, 10, 64, 0});
    PosterTrainer::Losses losses{};
    for (int epoch = 0; epoch < 24; ++epoch) losses = poster.run_epoch(epoch > 0, 0, ignore);
    CHECK(losses.label < 0.5 && losses.adversary < std::log(kCandidates) - 0.3);
  }
}
