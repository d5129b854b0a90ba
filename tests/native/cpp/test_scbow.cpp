#include <stdexcept>
#include <string>

#include "base/random.h"
#include "check.h"
#include "cpu/rows.h"
#include "scbow/predictor.h"
#include "scbow/trainer.h"

using namespace pyaan;

namespace {

std::vector<float> random_floats(int64_t count, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = random.within(1);
  return values;
}

template <class Body>
void on_each_instruction_set(const Body& body) {
  for (int isa = 0; isa <= int(best_isa()); ++isa) use_isa(Isa(isa)), body();
}

}  // namespace

TEST(rows_are_summed_and_updated_at_any_width) {
  on_each_instruction_set([] {
    Random random(1);
    for (const int64_t stride : {1, 2, 3, 4, 8, 12, 20, 52, 56, 100, 104, 108, 209, 212, 736}) {
      std::vector<float> table = random_floats(5 * stride, random), step = random_floats(stride, random),
                         sum(stride);
      for (int64_t d = 16; d < 48 && d < stride; ++d) step[d] = 0;
      const std::vector<float> before = table, idf_squared{1, 2, 3, 4, 5};
      const std::vector<int32_t> rows{4, 1, 4};
      const std::vector<float> weights{0.5f, -1, 2};
      std::vector<float> weighted(stride), moved = before;
      const RowKernels<float>& kernels = row_kernels().f32;
      kernels.sum(table.data(), stride, rows.data(), 3, nullptr, sum.data());
      kernels.sum(table.data(), stride, rows.data(), 3, weights.data(), weighted.data());
      kernels.add(moved.data(), stride, rows.data(), 3, weights.data(), step.data());
      kernels.add_by_idf_squared(table.data(), stride, rows.data(), 3, idf_squared.data(), 0, step.data());
      for (int64_t d = 0; d < stride; ++d) {
        CHECK_NEAR(sum[d], before[stride + d] + 2 * before[4 * stride + d], 1e-5);
        CHECK_NEAR(table[4 * stride + d], before[4 * stride + d] + 10 * step[d], 1e-5);
        CHECK_NEAR(weighted[d], 2.5 * before[4 * stride + d] - before[stride + d], 1e-5);
        CHECK_NEAR(moved[4 * stride + d], before[4 * stride + d] + 2.5 * step[d], 1e-5);
        CHECK(table[2 * stride + d] == before[2 * stride + d]);
      }
    }
  });
}

TEST(the_errors_of_each_loss_are_its_slopes) {
  constexpr int64_t kClasses = 5, kText = 9;
  CHECK(!loss_kernels().named("other"));
  on_each_instruction_set([] {
    for (const char* name : {"softmax", "logistic", "squared_hinge"}) {
      const auto run = [&](std::vector<float>& logits) {
        const TrueLabel labels[] = {{kText, 1, logits[kTile + kText], 0.5f},
                                    {kText, 3, logits[3 * kTile + kText], 0.5f}};
        LossTile tile{logits.data(), kClasses, labels, 2, {}, 0, {}, {}};
        tile.rates[kText] = -0.5f;
        loss_kernels().named(name)(tile);
        CHECK(tile.moves[kText]);
        return tile.losses[kText];
      };
      std::vector<float> logits(kClasses * kTile);
      for (int64_t c = 0; c < kClasses; ++c) logits[c * kTile + kText] = 0.4f * c - 0.2f;
      for (int64_t at = kText; at < kClasses * kTile; at += kTile) {
        std::vector<float> errors = logits, above = logits, below = logits;
        above[at] += 0.01f, below[at] -= 0.01f;
        run(errors);
        CHECK_NEAR(errors[at], -0.5 * (run(above) - run(below)) / 0.02, 1e-3);
      }
    }
  });
}

TEST(ngram_buckets_are_fasttexts) {
  const auto keys_of = [](const char* text, const FeatureSpec& spec) {
    WordReader reader(spec.mode);
    KeyMaker maker(spec);
    const Lexicon empty;
    const int64_t count = maker.from_reader(reader, reader.read(text, empty.words()), empty);
    return std::vector<int32_t>(maker.keys(), maker.keys() + count);
  };
  CHECK(keys_of("the __label__x cat", {TokenMode::whitespace, 3, 0, 0, 2000000}) ==
        std::vector{284411, 144982, 1352850});
  CHECK(keys_of("é", {TokenMode::whitespace, 1, 2, 3, 2000000}) == std::vector{36627, 1996781, 806231});
}

TEST(a_store_moves_to_disk_and_keeps_its_values) {
  Store<int64_t> store({1000, "/tmp"});
  for (int64_t value = 0; value < 500; ++value) store.append(&value, 1);
  CHECK(store.on_disk());
  for (int64_t value = 0; value < 500; ++value) CHECK(store[value] == value);
}

TEST(an_exception_in_one_thread_unwinds_the_whole_team) {
  CHECK_THROWS(run_team(3, [](Team& team, int rank) {
    if (rank == 2) throw std::runtime_error("stop");
    for (;;) team.poll();
  }));
}

TEST(each_part_of_a_phase_runs_once_and_after_the_whole_phase_before) {
  constexpr int kParts = 5;
  std::vector<int64_t> runs(kParts);
  std::atomic<int64_t> ended{0};
  run_phases(2000, kParts, [&](int64_t phase, int part) {
    CHECK(ended / kParts == phase && runs[part]++ == phase);
    ++ended;
  });
  CHECK(ended == 2000 * kParts);
}

TEST(any_number_of_shards_learns_from_memory_or_disk) {
  constexpr int64_t kTexts = 300, kClasses = 3, kWidth = 5;
  std::vector<std::string> strings;
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> labels;
  for (int i = 0; i < kTexts; ++i) {
    labels.push_back(i % kClasses);
    offsets.push_back(i + 1);
    strings.push_back("Topic" + std::to_string(i % kClasses) + " naïve\xff " + std::to_string(i * 7919 % 97));
  }
  const Texts texts(strings.begin(), strings.end());
  for (const int shards : {1, 2, 5}) {
    for (const bool idf : {true, false}) {
      const FeatureSpec spec{TokenMode::unicode, 2, 3, 4, 5000, idf, idf, idf};
      Corpus corpus(spec.mode, {shards == 2 ? 256 : 1 << 20, "/tmp"});
      corpus.add(texts, shards);
      ExampleOptions options;
      options.shards = shards;
      options.merge_singles = !idf;
      const Examples examples(corpus, spec, options, shards);
      Random random(3);
      std::vector<float> table(examples.table_rows() * row_stride(kWidth));
      std::vector<float> output = random_floats(kClasses * kWidth, random);
      Trainer trainer(examples, {offsets.data(), labels.data(), nullptr, kClasses},
                      {table.data(), output.data(), kWidth}, {});
      for (int epoch = 0; epoch < 10; ++epoch)
        CHECK(std::isfinite(trainer.run_epoch({0.3f, 0.3f, [](int64_t) {}})));

      RowMap map(examples.row_of_key.data(), examples.row_of_key.size(), examples.idf_squared.data(),
                 examples.table_rows(), idf ? RowPooling::tf_idf : RowPooling::mean, shards);
      const Predictor predictor(spec, std::move(corpus.lexicon()), std::move(map), table.data(),
                                row_stride(kWidth), kWidth, output.data(), kClasses, {}, shards);
      std::vector<int32_t> best(kTexts);
      std::vector<float> scores(kTexts);
      predictor.ranker(texts, {}, shards).top(1, best.data(), scores.data());
      CHECK(best == labels);
    }
  }
}
