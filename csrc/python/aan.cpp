#include <optional>

#include "aan/batch.h"
#include "aan/encoder.h"
#include "cpu/folded_conv.h"
#include "python/common.h"

namespace pyaan {
namespace {

using Release = py::gil_scoped_release;
using ByMention = std::array<float, kMentionKinds>;

DocumentAspects views_of(const Array<int64_t>& documents, const Array<int32_t>& aspects) {
  if (documents.size() != aspects.size()) throw std::invalid_argument("expected an aspect for each document");
  return {documents.data(), aspects.data(), documents.size()};
}

int at_least_one(int threads) { return std::max(threads, 1); }

template <class Work>
auto without_gil(Work work) {
  const Release released;
  return work();
}

void bind_corpus(py::module_& module) {
  py::class_<AanLexicon, std::shared_ptr<AanLexicon>>(module, "AanLexicon")
      .def(
          py::init([](const PyTexts& words, const std::vector<std::vector<std::string>>& keywords,
                      bool clauses) { return std::make_shared<AanLexicon>(words.views, keywords, clauses); }))
      .def("keyword_words", [](const AanLexicon& lexicon) { return to_array(lexicon.keywords.words()); });

  py::class_<DocumentCorpus>(module, "DocumentCorpus")
      .def(py::init([](bool clauses, int64_t memory_bytes, std::string folder) {
        return std::make_unique<DocumentCorpus>(clauses, Spill{memory_bytes, std::move(folder)});
      }))
      .def("__len__", &DocumentCorpus::size)
      .def(
          "add",
          [](DocumentCorpus& corpus, const PyTexts& texts, int threads) {
            corpus.add(texts.views, at_least_one(threads));
          },
          py::call_guard<Release>())
      .def("frequent_words",
           [](const DocumentCorpus& corpus, int64_t min_count) {
             const std::vector<int64_t> seen = without_gil([&] { return corpus.count_seen(); });
             py::dict counts;
             for (int32_t id = 0; id < corpus.seen().size(); ++id) {
               if (seen[id] >= min_count) counts[to_str(corpus.seen().word(id))] = seen[id];
             }
             return counts;
           })
      .def(
          "finish",
          [](DocumentCorpus& corpus, std::shared_ptr<AanLexicon> lexicon) {
            corpus.finish(std::move(lexicon));
          },
          py::call_guard<Release>())
      .def("words",
           [](const py::object& self) {
             const auto& corpus = self.cast<const DocumentCorpus&>();
             corpus.lexicon();  // Only a finished corpus stays where it is.
             return view_of(corpus.words().data(), corpus.words().size(), self);
           })
      .def("word_offsets",
           [](const DocumentCorpus& corpus) {
             std::vector<int64_t> offsets{0};
             for (int64_t i = 0; i < corpus.size(); ++i) offsets.push_back(corpus[i].end());
             return to_array(std::move(offsets));
           })
      .def("match_keywords",
           [](const DocumentCorpus& corpus, int threads) {
             Array<bool> mentions({corpus.size(), int64_t(corpus.lexicon().keywords.aspects())});
             bool* out = mentions.mutable_data();
             auto matches = without_gil([&] { return corpus.match_keywords(out, at_least_one(threads)); });
             return py::make_tuple(mentions, matches);
           })
      .def("count_ngrams",
           [](const DocumentCorpus& corpus, const Array<int64_t>& documents, const Array<int32_t>& aspects,
              bool mark) {
             const DocumentAspects views = views_of(documents, aspects);
             return to_array(without_gil([&] { return count_ngrams(corpus, views, mark); }));
           })
      .def("batch", [](const DocumentCorpus& corpus, const Array<int64_t>& documents,
                       const Array<int32_t>& aspects, bool mark, float word_dropout, uint64_t seed) {
        const DocumentAspects views = views_of(documents, aspects);
        AanBatch b = without_gil([&] { return assemble_batch(corpus, views, {mark, word_dropout, seed}); });
        const auto give = [](auto& values) { return to_array(std::move(values)); };
        return py::make_tuple(give(b.rows), give(b.marked), give(b.tokens), give(b.sentence_offsets),
                              give(b.document_offsets), give(b.aspects), give(b.mentions), give(b.hits));
      });

  py::class_<Ngrams, std::shared_ptr<Ngrams>>(module, "Ngrams")
      .def(py::init([](std::shared_ptr<AanLexicon> lexicon, const Array<int32_t>& features,
                       const Array<float>& idf, ByMention relevance, bool mark) {
        if (!lexicon || features.size() != idf.size())
          throw std::invalid_argument("expected an idf per n-gram");
        return std::make_shared<Ngrams>(lexicon, features.data(), idf.data(), idf.size(), relevance, mark);
      }))
      .def("matrix", [](const Ngrams& ngrams, const DocumentCorpus& corpus, const Array<int64_t>& documents,
                        const Array<int32_t>& aspects, int threads) {
        const DocumentAspects views = views_of(documents, aspects);
        NgramMatrix m = without_gil([&] { return ngrams.matrix(corpus, views, at_least_one(threads)); });
        return py::make_tuple(to_array(std::move(m.values)), to_array(std::move(m.columns)),
                              to_array(std::move(m.offsets)));
      });
}

// The encoder, with the arrays that it points into.
struct PyEncoder {
  std::vector<Array<float>> arrays;
  AanEncoder encoder;

  template <class Encode>
  py::tuple run(int64_t count, Encode encode) const {
    const AanWeights& weights = encoder.weights();
    Buffer<float> pooled(count * weights.width), logits(count * weights.labels), mention(count);
    without_gil([&] { encode(Encodings{pooled.data(), logits.data(), mention.data()}); });
    return py::make_tuple(to_array(std::move(pooled)).reshape({count, weights.width}),
                          to_array(std::move(logits)).reshape({count, weights.labels}),
                          to_array(std::move(mention)));
  }
};

PyEncoder make_encoder(std::shared_ptr<AanLexicon> lexicon, std::optional<std::shared_ptr<Ngrams>> ngrams,
                       std::vector<Array<float>> arrays, bool mark, ByMention base, ByMention gain,
                       bool sigmoid, float eps) {
  if (!lexicon || arrays.size() != 6) throw std::invalid_argument("expected a lexicon and 6 arrays");
  const int64_t hidden = arrays[1].shape(0), width = arrays[1].shape(1), labels = arrays[5].shape(1);
  const int64_t rows =
      lexicon->vocabulary.size() + 2 + (mark ? int64_t(lexicon->keywords.words().size()) : 0);
  const int64_t aspects = lexicon->keywords.aspects(), columns = ngrams ? (*ngrams)->size() : 0;
  const auto sized = [&](int index, int64_t size) {
    if (arrays[index].size() != size)
      throw std::invalid_argument("the network's arrays do not fit each other");
    return arrays[index].data();
  };
  const AanWeights weights{hidden,
                           width,
                           labels,
                           sized(0, rows * 3 * width),
                           mark,
                           sized(1, hidden * width),
                           sized(2, width),
                           sized(3, aspects * width),
                           sized(4, aspects),
                           sized(5, columns * labels)};
  return {std::move(arrays),
          AanEncoder(lexicon, ngrams.value_or(nullptr), weights, {base, gain, sigmoid, eps})};
}

void bind_encoder(py::module_& module) {
  module.attr("FOLDED_WIDTH_STEP") = kFoldedWidthStep;
  py::class_<PyEncoder>(module, "AanEncoder")
      .def(py::init(&make_encoder))
      .def("encode_texts",
           [](const PyEncoder& self, const PyTexts& texts, int32_t aspect, int threads) {
             return self.run(int64_t(texts.views.size()), [&](const Encodings& out) {
               self.encoder.encode(texts.views, aspect, out, at_least_one(threads));
             });
           })
      .def("encode_corpus",
           [](const PyEncoder& self, const DocumentCorpus& corpus, const Array<int64_t>& documents,
              const Array<int32_t>& aspects, int threads) {
             const DocumentAspects views = views_of(documents, aspects);
             return self.run(views.count, [&](const Encodings& out) {
               self.encoder.encode(corpus, views, out, at_least_one(threads));
             });
           })
      .def("sentences", [](const PyEncoder& self, std::string_view utf8, int32_t aspect) {
        py::list found;
        for (const auto& sentence : without_gil([&] { return self.encoder.sentences(utf8, aspect); })) {
          found.append(
              py::make_tuple(sentence.span.begin, sentence.span.end, sentence.weight, sentence.score));
        }
        return found;
      });
}

}  // namespace

void bind_aan(py::module_& module) {
  bind_corpus(module);
  bind_encoder(module);
}

}  // namespace pyaan
