#include "aan/batch.h"
#include "aan/cooccurrence.h"
#include "aan/encoder.h"
#include "aan/product.h"
#include "base/layout.h"
#include "python/common.h"

namespace pyaan {
namespace {

using ByMention = std::array<float, kMentionKinds>;
using Documents = Array<int64_t>;
using Aspects = Array<int32_t>;

DocumentAspects selection_of(const Documents& documents, const Aspects& aspects) {
  require(documents.size() == aspects.size(), "expected an aspect for each document");
  return {documents.data(), aspects.data(), documents.size()};
}

// Of a pyaan.aan.reading.ReadingRules.
ReadingRules rules_of(const py::object& rules) {
  return {rules.attr("format").cast<int>(), rules.attr("clauses").cast<bool>(),
          rules.attr("phrases")().cast<Phrases>()};
}

// Those that occur `min_count` times, and in `least_documents`.
py::dict frequent_words(const DocumentCorpus& corpus, int64_t min_count, int32_t least_documents,
                        int threads) {
  const std::vector<int32_t> documents = without_gil([&] { return corpus.documents_of_words(threads); });
  const std::vector<int64_t> counts = without_gil([&] { return corpus.count_seen(); });
  py::dict frequent;
  for (int32_t id = 0; id < corpus.seen().size(); ++id) {
    if (counts[id] >= min_count && documents[id] >= least_documents)
      frequent[to_str(corpus.seen().word(id))] = counts[id];
  }
  return frequent;
}

py::array words(const py::object& self) {
  const auto& corpus = self.cast<const DocumentCorpus&>();
  corpus.lexicon();  // Only a finished corpus stays where it is.
  return view_of(corpus.words().data(), corpus.words().size(), self);
}

py::array word_offsets(const DocumentCorpus& corpus) {
  std::vector<int64_t> offsets{0};
  for (int64_t i = 0; i < corpus.size(); ++i) offsets.push_back(corpus[i].end());
  return to_array(std::move(offsets));
}

py::array sentence_offsets(const DocumentCorpus& corpus) {
  std::vector<int64_t> offsets{0};
  for (int64_t i = 0; i < corpus.size(); ++i) {
    const Document document = corpus[i];
    offsets.insert(offsets.end(), document.bounds + 1, document.bounds + 1 + document.sentences);
  }
  return to_array(std::move(offsets));
}

py::tuple match_keywords(const DocumentCorpus& corpus, int threads) {
  Array<bool> mentions({corpus.size(), int64_t(corpus.lexicon().keywords.aspects())});
  const auto matches =
      without_gil([&] { return corpus.match_keywords(mentions.mutable_data(), std::max(threads, 1)); });
  return py::make_tuple(mentions, matches);
}

py::array assertion_statuses(const DocumentCorpus& corpus, const Documents& documents, const Aspects& aspects,
                             int threads) {
  const DocumentAspects selection = selection_of(documents, aspects);
  return to_array(without_gil([&] { return corpus.assertion_statuses(selection, threads); }));
}

py::array ngram_counts(const DocumentCorpus& corpus, const Documents& documents, const Aspects& aspects,
                       bool mark) {
  return to_array(without_gil([&] { return count_ngrams(corpus, selection_of(documents, aspects), mark); }));
}

py::tuple batch(const DocumentCorpus& corpus, const Documents& documents, const Aspects& aspects, bool mark,
                const Array<float>& word_dropout, uint64_t seed) {
  const DocumentAspects selection = selection_of(documents, aspects);
  if (word_dropout.size() != selection.count)
    throw std::invalid_argument("each document needs a dropout rate");
  AanBatch b =
      without_gil([&] { return assemble_batch(corpus, selection, {mark, word_dropout.data(), seed}); });
  const std::array<int64_t, 2> by_sentence{int64_t(b.aspects.size()), corpus.lexicon().keywords.aspects()};
  const auto give = [](auto& values) { return to_array(std::move(values)); };
  return py::make_tuple(give(b.rows), give(b.marked), give(b.tokens), give(b.sentence_offsets),
                        give(b.document_offsets), give(b.aspects), give(b.mentions),
                        give(b.hits).reshape(by_sentence));
}

void bind_documents(py::module_& module) {
  module.def("keyword_words", &keyword_words);
  py::class_<AanLexicon, std::shared_ptr<AanLexicon>>(module, "AanLexicon")
      .def(py::init([](const PyTexts& words, const Phrases& keywords, const py::object& rules) {
        return std::make_shared<AanLexicon>(words.views, keywords, rules_of(rules));
      }))
      .def("keyword_words", [](const AanLexicon& lexicon) { return to_array(lexicon.keywords.words()); });
  py::class_<DocumentCorpus>(module, "DocumentCorpus")
      .def(py::init([](const py::object& rules, int64_t memory_bytes, std::string folder) {
        return std::make_unique<DocumentCorpus>(rules_of(rules), Spill{memory_bytes, std::move(folder)});
      }))
      .def("__len__", &DocumentCorpus::size)
      .def("add", [](DocumentCorpus& corpus, const PyTexts& texts,
                     int threads) { without_gil([&] { corpus.add(texts.views, std::max(threads, 1)); }); })
      .def("frequent_words", &frequent_words)
      .def("fingerprints",
           [](const DocumentCorpus& corpus, int threads) {
             return to_array(without_gil([&] { return corpus.fingerprints(threads); }));
           })
      .def("finish",
           [](DocumentCorpus& corpus, std::shared_ptr<AanLexicon> lexicon) {
             without_gil([&] { corpus.finish(lexicon); });
           })
      .def("words", &words)
      .def("word_offsets", &word_offsets)
      .def("sentence_offsets", &sentence_offsets)
      .def("match_keywords", &match_keywords)
      .def("assertion_statuses", &assertion_statuses)
      .def("count_ngrams", &ngram_counts)
      .def("batch", &batch);
}

SparseMatrix pmi_of(const Array<int32_t>& tokens, const Array<int64_t>& offsets, int32_t vocabulary_size,
                    int window, double context_exponent, int64_t max_occurrences, int threads) {
  const Passages passages{tokens.data(), tokens.size(), offsets.data(), offsets.size() - 1};
  const PmiSettings settings{window, context_exponent, max_occurrences};
  return without_gil([&] { return positive_pmi(passages, vocabulary_size, settings, threads); });
}

Array<float> multiply(const SparseMatrix& matrix, const Array<float>& dense, int threads) {
  if (dense.ndim() != 2 || dense.shape(0) != matrix.size() || dense.shape(1) % kPadding) {
    throw std::invalid_argument("multiply: expected " + std::to_string(matrix.size()) +
                                " rows, a multiple of " + std::to_string(kPadding) + " wide");
  }
  Array<float> product({dense.shape(0), dense.shape(1)});
  without_gil([&] { matrix.multiply(dense.data(), dense.shape(1), product.mutable_data(), threads); });
  return product;
}

// `pooling`, here and below, is a pyaan.aan.recipe.SentencePooling.
std::shared_ptr<Ngrams> make_ngrams(std::shared_ptr<AanLexicon> lexicon, const Array<int32_t>& features,
                                    const Array<float>& idf, const py::object& pooling) {
  require(lexicon && features.size() == idf.size(), "expected a lexicon, and an idf per n-gram");
  return std::make_shared<Ngrams>(lexicon, features.data(), idf.data(), idf.size(),
                                  pooling.attr("expected")().cast<ByMention>(),
                                  pooling.attr("mark_keywords").cast<bool>());
}

py::tuple ngram_matrix(const Ngrams& ngrams, const DocumentCorpus& corpus, const Documents& documents,
                       const Aspects& aspects, int threads) {
  NgramMatrix m =
      without_gil([&] { return ngrams.matrix(corpus, selection_of(documents, aspects), threads); });
  return py::make_tuple(to_array(std::move(m.values)), to_array(std::move(m.columns)),
                        to_array(std::move(m.offsets)));
}

// The encoder, with the arrays that it points into.
struct PyEncoder {
  std::map<std::string, Array<float>> arrays;
  AanEncoder encoder;

  template <class Encode>
  py::tuple run(int64_t count, Encode encode) const {
    const AanWeights& weights = encoder.weights();
    Buffer<float> pooled(count * weights.width), logits(count * weights.labels), mention(count);
    std::vector<uint8_t> assertion_status(count);
    without_gil([&] {
      encode(EncodedDocuments{pooled.data(), logits.data(), mention.data(), assertion_status.data()});
    });
    return py::make_tuple(to_array(std::move(pooled)).reshape({count, weights.width}),
                          to_array(std::move(logits)).reshape({count, weights.labels}),
                          to_array(std::move(mention)), to_array(std::move(assertion_status)));
  }
};

PyEncoder make_encoder(std::shared_ptr<AanLexicon> lexicon, std::optional<std::shared_ptr<Ngrams>> ngrams,
                       const py::object& pooling, std::map<std::string, Array<float>> arrays) {
  require(bool(lexicon), "expected a lexicon");
  const bool mark = pooling.attr("mark_keywords").cast<bool>();
  const int64_t hidden = arrays.at("scorer_weight").shape(0), width = arrays.at("scorer_weight").shape(1);
  const int64_t labels = arrays.at("ngram_weight").shape(1);
  const int64_t rows =
      lexicon->vocabulary.size() + 2 + (mark ? 2 * int64_t(lexicon->keywords.words().size()) : 0);
  const int64_t aspects = lexicon->keywords.aspects(), columns = ngrams ? (*ngrams)->size() : 0;
  const auto sized = [&](const char* name, int64_t size) {
    require(arrays.at(name).size() == size, "the network's arrays do not fit each other");
    return arrays.at(name).data();
  };
  const AanWeights weights{hidden,
                           width,
                           labels,
                           sized("taps", rows * 3 * width),
                           mark,
                           sized("scorer_weight", hidden * width),
                           sized("scorer_bias", width),
                           sized("aspect_weight", aspects * width),
                           sized("aspect_bias", aspects),
                           sized("ngram_weight", columns * labels)};
  const SentencePooling rule{pooling.attr("base").cast<ByMention>(), pooling.attr("gain").cast<ByMention>(),
                             pooling.attr("sigmoid").cast<bool>(), pooling.attr("eps").cast<float>()};
  return {std::move(arrays), AanEncoder(lexicon, ngrams.value_or(nullptr), weights, rule)};
}

void dense_product(const Array<float>& left, const Array<float>& right, MutableFloats out) {
  require(left.ndim() == 2 && right.ndim() == 2 && left.shape(1) == right.shape(0) &&
              out.size() == left.shape(0) * right.shape(1),
          "the network's arrays do not fit each other");
  float* result = out.mutable_data();
  without_gil([&] {
    matrix_product(left.data(), right.data(), left.shape(0), left.shape(1), right.shape(1), result);
  });
}

py::tuple encode_texts(const PyEncoder& self, const PyTexts& texts, int32_t aspect, int threads) {
  return self.run(int64_t(texts.views.size()),
                  [&](auto out) { self.encoder.encode(texts.views, aspect, out, threads); });
}

py::tuple encode_corpus(const PyEncoder& self, const DocumentCorpus& corpus, const Documents& documents,
                        const Aspects& aspects, int threads) {
  const DocumentAspects selection = selection_of(documents, aspects);
  return self.run(selection.count, [&](auto out) { self.encoder.encode(corpus, selection, out, threads); });
}

py::list sentences(const PyEncoder& self, const py::str& text, int32_t aspect) {
  py::object copy;
  const std::string_view bytes = utf8_of(text, copy);
  const std::vector<int64_t> characters = characters_before(bytes);
  py::list found;
  for (const auto& [span, weight, score] :
       without_gil([&] { return self.encoder.sentences(bytes, aspect); })) {
    found.append(py::make_tuple(characters[span.begin], characters[span.end], weight, score));
  }
  return found;
}

}  // namespace

void bind_aan(py::module_& module) {
  bind_documents(module);
  module.attr("FOLDED_WIDTH_STEP") = kPadding;
  py::class_<SparseMatrix>(module, "SparseMatrix")
      .def("transposed",
           [](const SparseMatrix& self) { return without_gil([&] { return self.transposed(); }); })
      .def("multiply", &multiply);
  module.def("positive_pmi", &pmi_of);
  py::class_<Ngrams, std::shared_ptr<Ngrams>>(module, "Ngrams")
      .def(py::init(&make_ngrams))
      .def("matrix", &ngram_matrix);
  py::class_<PyEncoder>(module, "AanEncoder")
      .def(py::init(&make_encoder))
      .def("encode_texts", &encode_texts)
      .def("encode_corpus", &encode_corpus)
      .def("sentences", &sentences);
  module.def("multiply", &dense_product, py::arg("left"), py::arg("right"), py::arg("out").noconvert());
}

}  // namespace pyaan
