#include "aan/encoder.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/parallel.h"
#include "cpu/folded_conv.h"
#include "cpu/matrix_product.h"

namespace pyaan {
namespace {

constexpr int64_t kBlockBytes = 64 << 10, kEncodedAtOnce = 64;
constexpr int64_t kTile = 48;  // Sentences held at once, however long the document.

}  // namespace

class AanEncoder::Worker {
 public:
  explicit Worker(const AanEncoder& encoder)
      : encoder_(encoder),
        weights_(encoder.weights_),
        tile_(kTile * weights_.width),
        scored_(tile_.size()),
        hidden_(tile_.size()) {}

  // Calls visit(its words' range, its vector, its weight, its score, how surely it mentions the aspect) for
  // each sentence of the document as the aspect sees it, and returns that document.
  template <class Visit>
  Document for_each_sentence(const Document& whole, int32_t aspect, Visit visit) {
    const SentencePooling& pooling = encoder_.pooling_;
    const int64_t width = weights_.width;
    const auto is_scored = [&](int64_t s) {
      return aspect != kWholeText && pooling.gain[mentions_.mention(s)] != 0;
    };
    const Document document = mentions_.find(*encoder_.lexicon_, whole, aspect);
    for (int64_t first = 0; first < document.sentences; first += kTile) {
      const int64_t end = std::min(first + kTile, document.sentences);
      const auto vector_of = [&](int64_t s) { return tile_.data() + (s - first) * width; };
      int64_t count = 0;
      for (int64_t s = first; s < end; ++s) {
        encode_sentence(document, s, vector_of(s));
        if (is_scored(s)) std::copy_n(vector_of(s), width, &scored_[count++ * width]);
      }
      product_kernels().f32.multiply({scored_.data(), width, 1}, {weights_.scorer_weight, width}, count,
                                     weights_.hidden, width, {hidden_.data(), width});
      for (int64_t s = first, next = 0; s < end; ++s) {
        const Range words{document.bounds[s], document.bounds[s + 1]};
        if (!is_scored(s)) {
          visit(words, vector_of(s), aspect == kWholeText ? 1.f : pooling.base[mentions_.mention(s)], 0.f,
                1.f);
          continue;
        }
        const float score = kernels_.score(&hidden_[next++ * width], weights_.scorer_bias,
                                           weights_.aspect_weight + aspect * width, width) +
                            weights_.aspect_bias[aspect];
        const float output = pooling.sigmoid ? 1 / (1 + std::exp(-score)) : std::max(score, 0.f);
        const Mention mention = mentions_.mention(s);
        visit(words, vector_of(s), pooling.base[mention] + pooling.gain[mention] * output, score,
              std::min(output, 1.f));
      }
      if (end < document.sentences) poll_interrupt();
    }
    return document;
  }

  void encode(const Document& document, int32_t aspect, const EncodedDocuments& out, int64_t index) {
    float* pooled = out.pooled + index * weights_.width;
    float mass = encoder_.pooling_.eps, surest = 0;
    const auto pool = [&](Range, const float* vector, float weight, float, float sure) {
      kernels_.accumulate(vector, weight, weights_.width, pooled);
      mass += weight;
      surest = std::max(surest, sure);
    };
    const Document seen = for_each_sentence(document, aspect, pool);
    for (int64_t h = 0; mass > 0 && h < weights_.hidden; ++h) pooled[h] /= mass;
    out.mention[index] = surest;
    out.assertion_status[index] = mentions_.assertion_status();
    if (encoder_.ngrams_) add_ngrams(seen, out.ngram_logits + index * weights_.labels);
  }

 private:
  void encode_sentence(const Document& document, int64_t sentence, float* out) {
    const AanLexicon& lexicon = *encoder_.lexicon_;
    const int32_t first_marked = lexicon.vocabulary.size() + 1;
    const int32_t zeros =
        first_marked + (weights_.mark_keywords ? 2 * int32_t(lexicon.keywords.words().size()) : 0);
    const int64_t begin = document.bounds[sentence], count = document.bounds[sentence + 1] - begin;
    if (int64_t(rows_.size()) < count + 2) rows_.resize(count + 2);
    rows_[0] = rows_[count + 1] = zeros;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t word = document.words[begin + i];
      const int mark = weights_.mark_keywords ? mentions_.marked(begin + i) : 0;
      rows_[i + 1] = mark ? first_marked + 2 * lexicon.keywords.slot(word) + (mark < 0) : word + 1;
    }
    kernels_.encode(weights_.taps, weights_.width, rows_.data(), count, out);
  }

  void add_ngrams(const Document& document, float* logits) {
    const auto most = size_t(2 * (document.end() - document.begin()));
    if (columns_.size() < most) columns_.resize(most), values_.resize(most);
    const int64_t count = encoder_.ngrams_->entries(document, mentions_, columns_.data(), values_.data());
    for (int64_t label = 0; label < weights_.labels; ++label) {
      float sum = 0;
      for (int64_t i = 0; i < count; ++i) {
        sum += values_[i] * weights_.ngram_weight[columns_[i] * weights_.labels + label];
      }
      logits[label] = sum;
    }
  }

  const AanEncoder& encoder_;
  const AanWeights& weights_;
  const FoldedConvKernels& kernels_ = folded_conv_kernels();
  AspectMentions mentions_;
  std::vector<float> tile_, scored_, hidden_, values_;
  std::vector<int32_t> rows_, columns_;
};

AanEncoder::AanEncoder(std::shared_ptr<const AanLexicon> lexicon, std::shared_ptr<const Ngrams> ngrams,
                       const AanWeights& weights, const SentencePooling& pooling)
    : lexicon_(std::move(lexicon)), ngrams_(std::move(ngrams)), weights_(weights), pooling_(pooling) {
  if (weights.width % kPadding || weights.hidden > weights.width) {
    throw std::invalid_argument("the width must cover the filters and be a multiple of " +
                                std::to_string(kPadding));
  }
  if (ngrams_ && &ngrams_->lexicon() != lexicon_.get()) {
    throw std::invalid_argument("the n-grams have another lexicon");
  }
}

void AanEncoder::encode(const Texts& texts, int32_t aspect, const EncodedDocuments& out, int threads) const {
  lexicon_->check_aspect(aspect);
  const std::vector<int64_t> cuts = blocks_of(texts, kBlockBytes);
  parallel_for(int64_t(cuts.size()) - 1, threads, [&](int64_t block, int) {
    DocumentReader reader(*lexicon_);
    Worker worker(*this);
    for (int64_t i = cuts[block]; i < cuts[block + 1]; ++i)
      worker.encode(reader.read(texts[i]), aspect, out, i);
  });
}

void AanEncoder::encode(const DocumentCorpus& corpus, const DocumentAspects& selection,
                        const EncodedDocuments& out, int threads) const {
  corpus.check(selection, *lexicon_);
  parallel_ranges(selection.count, kEncodedAtOnce, threads, [&](Range range, int) {
    Worker worker(*this);
    for (int64_t i = range.begin; i < range.end; ++i) {
      worker.encode(corpus[selection.documents[i]], selection.aspects[i], out, i);
    }
  });
}

std::vector<SentenceRelevance> AanEncoder::sentences(std::string_view text, int32_t aspect) const {
  lexicon_->check_aspect(aspect);
  DocumentReader reader(*lexicon_, true);
  std::vector<SentenceRelevance> found;
  const auto note = [&](Range words, const float*, float weight, float score, float) {
    found.push_back({{reader.spans()[words.begin].begin, reader.spans()[words.end - 1].end}, weight, score});
  };
  Worker(*this).for_each_sentence(reader.read(text), aspect, note);
  return found;
}

}  // namespace pyaan
