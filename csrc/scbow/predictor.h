// Raw texts in, scores out. It never changes after construction, so any number of threads may share one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/mapped_file.h"
#include "scbow/features.h"
#include "scbow/ranker.h"
#include "scbow/row_map.h"

namespace pyaan {

// What a model knows of the labels before it reads a text. Each part is [classes], or empty.
struct Prior {
  std::vector<float> bias;   // Added to every text's logits.
  std::vector<float> blank;  // The logits of a text with no known feature.
};

class Predictor {
 public:
  // The arrays must outlive it. `table` is [map.rows(), stride], and may lie unaligned in a MappedFile.
  // `output` is [classes, width] or null.
  Predictor(const FeatureSpec& spec, Lexicon lexicon, RowMap map, const float* table, int64_t stride,
            int64_t width, const float* output, int64_t classes, Prior prior, int threads);
  Predictor(const FeatureSpec& spec, Lexicon lexicon, RowMap map, const SparseTable& table, Prior prior,
            int threads);

  int64_t classes() const { return classes_; }

  // Each fills one row per text. Without a calibration, the scores are logits.
  void scores(const Texts& texts, const Calibration* calibration, float* out, int threads) const;
  // For one text. Unless it has `ended` it lacks kEndOfText, as in fastText a line without a newline does.
  // Then it may have no feature at all, and gets no answer.
  void answer(std::string_view text, bool ended, const Calibration* calibration,
              const Ranker::Consumer& consume) const;
  // The texts must outlive it.
  Ranker ranker(const Texts& texts, const std::optional<Calibration>& calibration, int threads) const;

  // The share of each text's words that have a row, kEndOfText included; 0 if it has none, or gets the blank
  // logits.
  std::vector<float> known_shares(const Texts& texts, int threads) const;

  // One occurrence of a feature that has a row. Character n-grams take the span of their word.
  struct Feature {
    ByteSpan span;
    std::string name;
    int32_t row;
  };
  // The hidden vector is `scale` times the sum of `rows`. A text that gets the blank logits has no features.
  struct Parts {
    std::vector<Feature> features;
    std::vector<int32_t> rows;
    float scale;
  };
  Parts parts(std::string_view text) const;

 private:
  struct Worker;
  using Consumer = Ranker::Consumer;

  void fold(int threads);
  std::optional<RowMap::Found> find_rows(std::string_view text, Worker& worker) const;
  bool is_blank(const WordReader& reader, int64_t words, int64_t keys, int64_t rows) const;
  void for_each_text(const Texts& texts, const Calibration* calibration, int64_t wanted, int threads,
                     const Consumer& consume) const;
  void run(const Texts& texts, int64_t begin, int64_t end, const Calibration* calibration, Worker& worker,
           const Consumer& consume) const;
  void run_sparse(const Texts& texts, int64_t begin, int64_t end, const Calibration* calibration,
                  Worker& worker, const Consumer& consume) const;

  FeatureSpec spec_;
  Lexicon lexicon_;
  RowMap map_;
  const float* table_;
  const MappedFile* file_;  // Null unless the table lies in one.
  int64_t stride_, width_, classes_;
  Prior prior_;
  Buffer<float> folded_table_;
  Buffer<float> output_columns_;  // [width, padded(classes)]; empty when the table gives the logits.

  struct Sparse {
    SparseTable table;
    BaseScores bias, blank;
  };
  std::optional<Sparse> sparse_;
};

}  // namespace pyaan
