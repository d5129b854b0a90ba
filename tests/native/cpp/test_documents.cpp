#include <string>

#include "aan/batch.h"
#include "aan/encoder.h"
#include "base/random.h"
#include "check.h"

using namespace pyaan;

namespace {

const ReadingRules kRules{3, true, {{"c"}, {}, {}, {}, {}, {"a"}, {}, {","}}};

std::shared_ptr<const AanLexicon> small_lexicon() {
  const std::vector<std::vector<std::string>> keywords{{"a, b", "b"}, {"c", "unseen"}};
  return std::make_shared<AanLexicon>(Texts{"a", "b", "c", ",", "."}, keywords, kRules);
}

std::vector<std::string> random_texts() {
  const char* pieces[] = {"a", "b", "c", "x", " ", " ", ",", ".", "\n", "é", "。", "\xff"};
  Random random(0);
  std::vector<std::string> texts(300);
  for (std::string& text : texts) {
    for (uint64_t left = random.below(8) ? random.below(12) : 900; left > 0; --left) {
      text += pieces[random.below(std::size(pieces))];
    }
  }
  return texts;
}

}  // namespace

TEST(a_corpus_and_raw_text_encode_alike) {
  const auto lexicon = small_lexicon();
  const std::vector<std::string> strings = random_texts();
  const Texts texts(strings.begin(), strings.end());
  DocumentCorpus corpus(kRules, {});
  corpus.add(texts, 2);
  corpus.finish(lexicon);

  constexpr int64_t kWidth = 16;
  const auto count = int64_t(texts.size()), rows = int64_t(5 + 2 + 2 * lexicon->keywords.words().size());
  Random random(1);
  const auto noise = [&](int64_t size) {
    std::vector<float> values(size);
    for (float& value : values) value = random.within(1);
    return values;
  };
  const auto taps = noise(rows * 3 * kWidth), weight = noise(9 * kWidth), bias = noise(kWidth);
  const auto outputs = noise(2 * kWidth), output_bias = noise(2), ngram_weight = noise(2);
  const int32_t features[] = {0, 2};
  const float idf[] = {1, 2};
  const auto ngrams =
      std::make_shared<Ngrams>(lexicon, features, idf, 2, std::array{1.f, 0.f, 0.1f, 0.3f}, true);
  const AanEncoder encoder(lexicon, ngrams,
                           {9, kWidth, 1, taps.data(), true, weight.data(), bias.data(), outputs.data(),
                            output_bias.data(), ngram_weight.data()},
                           {{1, 0, 0, 0.3f}, {0, 0.1f, 0.3f, 0}, true, 0.01f});

  std::vector<int64_t> documents(count);
  for (int64_t i = 0; i < count; ++i) documents[i] = i;
  const std::vector<int32_t> aspects(count, 0);
  const DocumentAspects selection{documents.data(), aspects.data(), count};
  std::vector<float> from_text(count * (kWidth + 2)), from_corpus(from_text);
  std::vector<uint8_t> assertion_statuses(count);
  const auto parts = [&](std::vector<float>& all) {
    return EncodedDocuments{all.data(), all.data() + count * kWidth, all.data() + count * (kWidth + 1),
                            assertion_statuses.data()};
  };
  encoder.encode(texts, 0, parts(from_text), 1);
  CHECK(assertion_statuses == corpus.assertion_statuses(selection, 2));
  encoder.encode(corpus, selection, parts(from_corpus), 3);
  CHECK(from_text == from_corpus);
  CHECK(from_text != std::vector<float>(from_text.size()));

  const std::vector<float> word_dropout(count, 0.1f);
  const AanBatch batch = assemble_batch(corpus, selection, {true, word_dropout.data(), 0});
  CHECK(int64_t(batch.tokens.size()) == corpus.words().size());
  for (int64_t i = 0; i < count; ++i) {
    const auto sentences = int64_t(encoder.sentences(texts[i], aspects[i]).size());
    CHECK(sentences == batch.document_offsets[i + 1] - batch.document_offsets[i]);
  }
}

TEST(a_repeated_word_and_an_unknown_aspect_are_refused) {
  CHECK_THROWS(AanLexicon({"a", "a"}, {}, kRules));
  CHECK_THROWS(small_lexicon()->check_aspect(2));
}
