// Training makes keys from stored word ids and prediction from the text; both must give the same ones.
#include <vector>

#include "fuzz.h"
#include "scbow/features.h"

using namespace pyaan;

void fuzz(std::string_view input) {
  if (input.size() < 3) return;
  const auto choice = [&input](int i) { return int(uint8_t(input[i])); };
  FeatureSpec spec;
  spec.mode = choice(0) & 1 ? TokenMode::whitespace : TokenMode::unicode;
  spec.idf = choice(0) & 2;
  spec.folded = spec.idf && choice(0) & 16;
  spec.word_ngrams = 1 + choice(0) / 4 % 4;
  spec.min_chars = choice(1) % 4;
  spec.max_chars = spec.min_chars ? spec.min_chars + choice(1) / 4 % 6 : 0;
  spec.buckets = 2 + choice(2) * 4099;
  spec.validate();
  const std::string_view text = input.substr(3);

  Lexicon lexicon;
  lexicon.add(kEndOfText);
  WordReader reader(spec.mode, true);
  KeyMaker maker(spec);
  const int64_t count = reader.read(text, lexicon.words());
  const int64_t keys_of_unknown_words = maker.from_reader(reader, count, lexicon);
  REQUIRE(int64_t(maker.origins(reader, count, lexicon).size()) + maker.style_keys() ==
          keys_of_unknown_words);

  std::vector<int32_t> ids;
  for (int64_t i = 0; i < count; ++i) ids.push_back(lexicon.add(reader.word(i)));
  REQUIRE(reader.read(text, lexicon.words()) == count);
  const int64_t size = maker.from_reader(reader, count, lexicon);
  const std::vector<int32_t> keys(maker.keys(), maker.keys() + size);
  for (const int32_t key : keys) REQUIRE(0 <= key && key < spec.buckets + lexicon.words().size());
  REQUIRE(maker.from_ids({ids.data(), count, reader.style()}, lexicon, nullptr) == size);
  REQUIRE(keys == std::vector<int32_t>(maker.keys(), maker.keys() + size));
}
