#include "scbow/predictor.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/parallel.h"
#include "cpu/matrix_product.h"
#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr int64_t kBlockBytes = 16 << 10;
constexpr int64_t kTextsAtOnce = 12;  // They share each pass over the output matrix.
constexpr int64_t kLeastSharedFolding = 6;

}  // namespace

struct Predictor::Worker {
  WordReader unicode_reader{TokenMode::unicode}, whitespace_reader{TokenMode::whitespace};
  KeyMaker maker;
  RowMap::Scratch scratch;
  std::vector<float> hidden, logits;
  bool ends_texts = true;
  int64_t rows_found = 0;  // In the last text.
  Scores scores;
};

Predictor::Predictor(const FeatureSpec& spec, Lexicon lexicon, RowMap map, const float* table, int64_t stride,
                     int64_t width, const float* output, int64_t classes, Prior prior, int threads)
    : spec_(spec),
      lexicon_(std::move(lexicon)),
      map_(std::move(map)),
      table_(table),
      file_(MappedFile::holding(table)),
      stride_(stride),
      width_(width),
      classes_(classes),
      prior_(std::move(prior)) {
  spec.validate();
  map_.fold_char_ngrams(spec, lexicon_.words(), threads);
  if (!output) return;
  output_columns_ = Buffer<float>(width * padded(classes));
  for (int64_t c = 0; c < classes; ++c) {
    for (int64_t d = 0; d < width; ++d) output_columns_[d * padded(classes) + c] = output[c * width + d];
  }
  // Processes share a file, but each has a folded table of its own.
  if (row_stride(classes) * (file_ ? kLeastSharedFolding : 1) < stride) fold(threads);
}

Predictor::Predictor(const FeatureSpec& spec, Lexicon lexicon, RowMap map, const SparseTable& table,
                     Prior prior, int threads)
    : Predictor(spec, std::move(lexicon), std::move(map), nullptr, 0, table.classes, nullptr, table.classes,
                std::move(prior), threads) {
  const auto base = [&](const std::vector<float>& logits) {
    return BaseScores(logits.empty() ? nullptr : logits.data(), classes_);
  };
  sparse_ = Sparse{table, base(prior_.bias), base(prior_.blank)};
}

// The model is linear, so with few labels a narrower table of logits gives the same answers.
void Predictor::fold(int threads) {
  constexpr int64_t kRows = 384;
  const int64_t from = stride_, to = row_stride(classes_), wide = padded(classes_);
  folded_table_ = Buffer<float>(map_.rows() * to);
  PerThread<Buffer<float>> products(threads, kRows * wide);
  parallel_for((map_.rows() + kRows - 1) / kRows, threads, [&](int64_t block, int worker) {
    const int64_t first = block * kRows, count = std::min(kRows, map_.rows() - first);
    float* product = products[worker].data();
    product_kernels().f32.multiply({table_ + first * from, from, 1}, {output_columns_.data(), wide}, count,
                                   width_, classes_, {product, wide});
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(product + i * wide, classes_, &folded_table_[(first + i) * to]);
  });
  if (file_) std::exchange(file_, nullptr)->require_unchanged();
  table_ = folded_table_.data();
  stride_ = to;
  width_ = classes_;
  output_columns_ = {};
}

// With no word known, a few n-grams will still find a row by sharing a bucket with another. Scaled to unit
// length, those would give a confident answer at random.
bool Predictor::is_blank(const WordReader& reader, int64_t words, int64_t keys, int64_t rows) const {
  const auto is_known = [](int32_t id) { return id != Vocabulary::kUnknown; };
  if (prior_.blank.empty() || std::any_of(reader.ids(), reader.ids() + words - 1, is_known)) return false;
  const int64_t end = is_known(reader.ids()[words - 1]), ngrams = keys - end;
  const double by_chance = double(ngrams) * double(map_.rows()) / std::max(spec_.buckets, 1);
  return double(rows - end) <= std::min(by_chance + 3 * std::sqrt(by_chance), double(ngrams) / 3);
}

// A blank text gives none.
std::optional<RowMap::Found> Predictor::find_rows(std::string_view text, Worker& worker) const {
  WordReader& reader = spec_.mode == TokenMode::unicode ? worker.unicode_reader : worker.whitespace_reader;
  const int64_t words = reader.read(text, lexicon_.words());
  const int64_t keys = worker.maker.from_reader(reader, words - !worker.ends_texts, lexicon_);
  // Any text has a style, so that does not count as knowing it.
  const int64_t styles = std::min(worker.maker.style_keys(), keys);
  const int32_t* end = worker.maker.keys() + keys;
  const int64_t known_styles =
      std::count_if(end - styles, end, [&](int32_t key) { return map_.row_of(key) != kNoRow; });
  const RowMap::Found found = map_.find(worker.maker.keys(), keys, worker.scratch);
  worker.rows_found = found.count;
  if (is_blank(reader, words, keys - styles, found.count - known_styles)) return std::nullopt;
  return found;
}

void Predictor::run_sparse(const Texts& texts, int64_t begin, int64_t end, const Calibration* calibration,
                           Worker& worker, const Consumer& consume) const {
  for (int64_t text = begin; text < end; ++text) {
    const std::optional<RowMap::Found> found = find_rows(texts[text], worker);
    const auto [rows, count, scale] = found.value_or(RowMap::Found{});
    worker.scores.compute(sparse_->table, found ? sparse_->bias : sparse_->blank, rows, count, scale);
    Answer answer(worker.scores, calibration);
    consume(text, answer);
  }
}

void Predictor::run(const Texts& texts, int64_t begin, int64_t end, const Calibration* calibration,
                    Worker& worker, const Consumer& consume) const {
  worker.maker.use(spec_);
  if (sparse_) return run_sparse(texts, begin, end, calibration, worker, consume);
  if (file_) MappedFile::catch_faults();
  const int64_t hidden_stride = padded(width_), logit_stride = padded(classes_);
  const bool has_output = output_columns_.size() > 0;
  worker.hidden.resize(kTextsAtOnce * hidden_stride);
  worker.logits.resize(has_output ? kTextsAtOnce * logit_stride : 0);
  float* logits = has_output ? worker.logits.data() : worker.hidden.data();
  for (int64_t first = begin; first < end; first += kTextsAtOnce) {
    const int64_t count = std::min(kTextsAtOnce, end - first);
    bool blank[kTextsAtOnce];
    for (int64_t t = 0; t < count; ++t) {
      const std::optional<RowMap::Found> rows = find_rows(texts[first + t], worker);
      const RowMap::Found found = rows.value_or(RowMap::Found{});
      blank[t] = !rows;
      float* hidden = &worker.hidden[t * hidden_stride];
      row_kernels().f32.sum(table_, stride_, found.rows, found.count, nullptr, hidden);
      for (int64_t d = 0; d < width_; ++d) hidden[d] *= found.scale;
    }
    if (has_output) {
      product_kernels().f32.multiply({worker.hidden.data(), hidden_stride, 1},
                                     {output_columns_.data(), logit_stride}, count, width_, classes_,
                                     {logits, logit_stride});
    }
    for (int64_t t = 0; t < count; ++t) {
      float* own = logits + t * logit_stride;
      for (size_t c = 0; c < prior_.bias.size(); ++c) own[c] += prior_.bias[c];
      if (blank[t]) std::copy(prior_.blank.begin(), prior_.blank.end(), own);
      // Several sigmoids can round to 1, so their labels are ranked by the logits.
      const bool softmax = calibration && calibration->softmax;
      if (softmax) calibration->apply(own, classes_);
      worker.scores.view(own, classes_);
      Answer answer(worker.scores, softmax ? nullptr : calibration);
      consume(first + t, answer);
    }
  }
  if (file_) file_->require_unchanged();
}

// `wanted` is the most labels that a text is asked for.
void Predictor::for_each_text(const Texts& texts, const Calibration* calibration, int64_t wanted, int threads,
                              const Consumer& consume) const {
  // Ctrl-C is noticed between blocks, so they shrink as the labels' share of a text's work grows.
  const int64_t work = wanted + (sparse_ ? 0 : classes_ / 16);
  const std::vector<int64_t> bounds = blocks_of(texts, kBlockBytes / (1 + work / 4096));
  const auto blocks = int64_t(bounds.size()) - 1;
  if (blocks == 1 && texts.back().size() <= kBlockBytes) {
    // Setting up scratch space would take far longer than a short call, so each calling thread keeps some.
    thread_local Worker kept;
    return run(texts, 0, bounds[1], calibration, kept, consume);
  }
  PerThread<Worker> workers(threads);
  parallel_for(blocks, threads, [&](int64_t block, int worker) {
    run(texts, bounds[block], bounds[block + 1], calibration, workers[worker], consume);
  });
}

void Predictor::scores(const Texts& texts, const Calibration* calibration, float* out, int threads) const {
  for_each_text(texts, calibration, classes_, threads,
                [&](int64_t text, Answer& answer) { answer.copy_all(out + text * classes_, classes_); });
}

void Predictor::answer(std::string_view text, bool ended, const Calibration* calibration,
                       const Consumer& consume) const {
  thread_local Worker kept;
  std::optional<Worker> large;
  Worker& worker = text.size() <= kBlockBytes ? kept : large.emplace();
  worker.ends_texts = ended;
  run({text}, 0, 1, calibration, worker, [&](int64_t, Answer& answer) {
    if (ended || worker.rows_found) consume(0, answer);
  });
}

Ranker Predictor::ranker(const Texts& texts, const std::optional<Calibration>& calibration,
                         int threads) const {
  return {int64_t(texts.size()), classes_, calibration,
          [this, &texts, calibration, threads](int64_t wanted, const Consumer& consume) {
            for_each_text(texts, calibration ? &*calibration : nullptr, wanted, threads, consume);
          }};
}

std::vector<float> Predictor::known_shares(const Texts& texts, int threads) const {
  std::vector<float> shares(texts.size());
  PerThread<Worker> workers(threads);
  parallel_ranges(int64_t(texts.size()), 64, threads, [&](Range part, int index) {
    Worker& worker = workers[index];
    worker.maker.use(spec_);
    const WordReader& reader =
        spec_.mode == TokenMode::unicode ? worker.unicode_reader : worker.whitespace_reader;
    for (int64_t text = part.begin; text < part.end; ++text) {
      if (!find_rows(texts[text], worker) || !reader.spelt()) continue;
      const auto unknown = std::count(reader.ids(), reader.ids() + reader.spelt(), Vocabulary::kUnknown);
      shares[text] = 1 - float(unknown) / float(reader.spelt() + 1);
    }
  });
  return shares;
}

Predictor::Parts Predictor::parts(std::string_view text) const {
  Worker worker;
  worker.maker.use(spec_);
  const std::optional<RowMap::Found> found = find_rows(text, worker);
  if (!found) return {};
  Parts parts{{}, {found->rows, found->rows + found->count}, found->scale};

  WordReader reader(spec_.mode, true);
  KeyMaker& maker = worker.maker;
  const int64_t words = reader.read(text, lexicon_.words());
  const std::vector<KeyMaker::Origin> origins = maker.origins(reader, words, lexicon_);
  const auto spelt = int64_t(origins.size());
  for (int64_t i = 0; i < spelt + maker.style_keys(); ++i) {
    const int32_t row = map_.row_of(maker.keys()[i]);
    if (row == kNoRow) continue;
    Feature feature{
        {uint32_t(text.size()), uint32_t(text.size())}, i == spelt ? "<capitals>" : "<length>", row};
    if (i < spelt) {
      const auto [first, last] = origins[i];
      feature.name = reader.word(first);
      for (int64_t word = first + 1; word <= last; ++word) feature.name.append(" ").append(reader.word(word));
      if (first < words - 1)
        feature.span = {reader.span(first).begin, reader.span(std::min(last, words - 2)).end};
    }
    parts.features.push_back(feature);
    for (const int32_t folded : map_.folded_into(row))
      parts.features.push_back({feature.span, feature.name, folded});
  }
  return parts;
}

}  // namespace pyaan
