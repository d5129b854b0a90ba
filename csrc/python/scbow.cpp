#include "python/scbow.h"

#include "base/random.h"
#include "scbow/predictor.h"

namespace pyaan {
namespace {

using namespace py::literals;

TokenMode token_mode(bool whitespace) { return whitespace ? TokenMode::whitespace : TokenMode::unicode; }

// From pyaan.scbow.weights.Features.
FeatureSpec spec_of(const py::object& features) {
  const auto chars = features.attr("char_ngrams").cast<std::pair<int, int>>();
  return {token_mode(features.attr("tokenizer").cast<std::string>() == "whitespace"),
          features.attr("word_ngrams").cast<int>(),
          chars.first,
          chars.second,
          features.attr("buckets").cast<int32_t>(),
          features.attr("pooling").cast<std::string>() == "idf",
          features.attr("counts_repeats").cast<bool>(),
          features.attr("folded").cast<bool>()};
}

// Returns their ids, old or new.
std::vector<int32_t> add_words(Lexicon& lexicon, const Array<uint8_t>& bytes, const Array<int64_t>& offsets) {
  std::vector<int32_t> ids;
  const int64_t* at = offsets.data();
  for (py::ssize_t i = 0; i + 1 < offsets.size(); ++i) {
    require(0 <= at[i] && at[i] <= at[i + 1] && at[i + 1] <= bytes.size(),
            "a word lies outside the vocabulary");
    const std::string_view word(reinterpret_cast<const char*>(bytes.data()) + at[i], at[i + 1] - at[i]);
    ids.push_back(lexicon.add(word));
  }
  return ids;
}

py::array ids_of_words(Corpus& corpus, const Array<uint8_t>& bytes, const Array<int64_t>& offsets) {
  return to_array(add_words(corpus.lexicon(), bytes, offsets));
}

py::tuple chosen_words(const Corpus& corpus, const Array<int64_t>& ids) {
  const Vocabulary& words = corpus.lexicon().words();
  require(all_below(ids, words.size()), "no such word");
  std::vector<uint8_t> bytes;
  std::vector<int64_t> offsets{0};
  for (py::ssize_t i = 0; i < ids.size(); ++i) {
    const std::string_view word = words.word(int32_t(ids.data()[i]));
    bytes.insert(bytes.end(), word.begin(), word.end());
    offsets.push_back(int64_t(bytes.size()));
  }
  return py::make_tuple(to_array(std::move(bytes)), to_array(std::move(offsets)));
}

// The texts' ids, which last until they are discarded, their offsets, and each id's hash.
py::tuple word_ids(const py::object& self) {
  const auto& corpus = self.cast<const Corpus&>();
  require(corpus.size() && corpus.has_ids(), "there are no texts");
  const std::vector<uint32_t>& hashes = corpus.lexicon().hashes();
  return py::make_tuple(
      view_of(corpus.ids(0), corpus.tokens(), self), view_of(corpus.offsets(), corpus.size() + 1, self),
      view_of(reinterpret_cast<const int32_t*>(hashes.data()), int64_t(hashes.size()), self));
}

void bind_corpus(py::module_& module) {
  py::class_<Corpus>(module, "Corpus")
      .def(py::init([](bool whitespace, int64_t memory, const std::string& folder) {
        return std::make_unique<Corpus>(token_mode(whitespace), Spill{memory, folder});
      }))
      .def("add_words", &ids_of_words)
      .def("add", [](Corpus& corpus, const PyTexts& texts,
                     int threads) { without_gil([&] { corpus.add(texts.views, threads); }); })
      .def("discard_ids", &Corpus::discard_ids)
      .def("words", &chosen_words)
      .def("word_ids", &word_ids)
      .def("fingerprints",
           [](const Corpus& corpus, int threads) {
             require(corpus.has_ids(), "the texts have been discarded");
             return to_array(without_gil([&] { return fingerprints(corpus.texts(), threads); }));
           })
      .def("texts_of_words",
           [](const Corpus& corpus, const Array<bool>& among, int threads) {
             require(corpus.has_ids() && among.size() == corpus.size(), "expected a mark for each text");
             return to_array(without_gil([&] {
               return texts_of_words(corpus.texts(), among.data(), corpus.lexicon().words().size(), threads);
             }));
           })
      .def("shares_of_words",
           [](const Corpus& corpus, const Array<bool>& marks, int threads) {
             require(corpus.has_ids() && marks.size() == corpus.lexicon().words().size(),
                     "expected a mark for each word");
             return to_array(
                 without_gil([&] { return shares_of_words(corpus.texts(), marks.data(), threads); }));
           })
      .def("__len__", &Corpus::size)
      .def_property_readonly("tokens", &Corpus::tokens);
}

void bind_examples(py::module_& module) {
  const auto viewed = [](auto member) {
    return [member](const py::object& self) {
      const auto& values = self.cast<const Examples&>().*member;
      return view_of(values.data(), int64_t(values.size()), self);
    };
  };
  py::class_<Examples>(module, "Examples")
      .def(py::init([](const Corpus& corpus, const py::object& features, int32_t min_count,
                       const Array<uint8_t>& listed, const Array<int32_t>& texts_of_word,
                       const Array<int32_t>& times, int shards, bool merge_singles,
                       const Array<float>& known_idf_squared, int64_t earlier_texts, int threads) {
             const FeatureSpec spec = spec_of(features);
             const ExampleOptions options{min_count,
                                          to_vector(listed),
                                          to_vector(texts_of_word),
                                          to_vector(times),
                                          features.attr("idf_power").cast<float>(),
                                          features.attr("char_weight").cast<float>(),
                                          shards,
                                          merge_singles,
                                          to_vector(known_idf_squared),
                                          earlier_texts};
             return without_gil([&] { return std::make_unique<Examples>(corpus, spec, options, threads); });
           }),
           "corpus"_a, "features"_a, "min_count"_a, "listed"_a, "texts_of_word"_a, "times"_a, "shards"_a,
           "merge_singles"_a, "known_idf_squared"_a, "earlier_texts"_a, "threads"_a)
      .def("__len__", &Examples::size)
      .def_readonly("shards", &Examples::shards)
      .def_readonly("first_merged_row", &Examples::first_merged_row)
      .def_property_readonly("rows", viewed(&Examples::rows))
      .def_property_readonly("offsets", viewed(&Examples::offsets))
      .def_property_readonly("idf_squared", viewed(&Examples::idf_squared))
      .def("take_row_of_key",
           [](Examples& examples) { return to_array(std::exchange(examples.row_of_key, {})); });

  py::class_<PyTargets>(module, "Targets")
      .def(py::init([](const Array<int64_t>& offsets, const Array<int32_t>& labels,
                       const std::optional<Array<float>>& weights, int64_t classes) {
        const int64_t size = offsets.size() - 1, *at = offsets.data();
        require(size >= 0 && at[0] == 0 && at[size] == labels.size() && std::is_sorted(at, at + size + 1) &&
                    (!weights || weights->size() == size),
                "Targets: the offsets, labels and weights do not fit each other");
        require(all_below(labels, classes), "Targets: a label is out of range");
        return PyTargets{{at, labels.data(), weights ? weights->data() : nullptr, classes},
                         size,
                         py::make_tuple(offsets, labels, weights)};
      }));
}

py::array new_table(int64_t rows, int64_t width) {
  return to_array(Buffer<float>(rows * row_stride(width))).reshape({rows, row_stride(width)});
}

void randomize_rows(MutableFloats table, int64_t width, const Array<int32_t>& rows, float bound,
                    uint64_t seed, int threads) {
  require(table.ndim() == 2 && width <= table.shape(1), "randomize_rows: the table is too narrow");
  require(all_below(rows, table.shape(0)), "randomize_rows: no such row");
  constexpr int64_t kRowsPerStream = 4096;
  const auto fill = [&, data = table.mutable_data(), stride = table.shape(1)](Range run, int) {
    Random random(seed, ~uint64_t(run.begin / kRowsPerStream));
    for (int64_t i = run.begin; i < run.end; ++i) {
      float* row = data + rows.data()[i] * stride;
      for (int64_t d = 0; d < width; ++d) row[d] = random.within(bound);
    }
  };
  without_gil([&] { parallel_ranges(rows.size(), kRowsPerStream, threads, fill); });
}

// From pyaan.scbow.weights.Prior, or None.
Prior prior_of(const py::object& given, int64_t classes) {
  if (given.is_none()) return {};
  Prior prior{to_vector(given.attr("bias").cast<Array<float>>()),
              to_vector(given.attr("blank_logits").cast<Array<float>>())};
  require(int64_t(prior.bias.size()) == classes && int64_t(prior.blank.size()) == classes,
          "the prior does not fit the labels");
  return prior;
}

PyPredictor make_predictor(const py::object& features, const Array<uint8_t>& words,
                           const Array<int64_t>& word_offsets, const Array<int32_t>& row_of_key,
                           const Array<float>& idf_squared, const Array<float>& table, int64_t width,
                           const std::optional<Array<float>>& output, const py::object& csr_index,
                           const py::object& prior, int threads) {
  const FeatureSpec spec = spec_of(features);
  const int64_t rows = csr_index.is_none() ? table.shape(0) : idf_squared.size();
  const bool unpadded = width > 0 && table.ndim() == 2 && table.shape(1) == width;  // as in fastText's files
  if (csr_index.is_none() && !unpadded) check_table(table, rows, width);
  require(!output || (output->ndim() == 2 && output->shape(0) > 0 && output->shape(1) == width),
          "the output matrix does not fit the table");
  require(!spec.idf || idf_squared.size() == rows, "the idf weights do not fit the table");
  Lexicon lexicon;
  const auto given = int64_t(add_words(lexicon, words, word_offsets).size());
  require(given == lexicon.words().size(), "a word stands twice in the vocabulary");
  require(row_of_key.size() == int64_t(spec.buckets) + lexicon.words().size(),
          "the keys do not fit the vocabulary");

  const RowPooling pooling = spec.idf ? (spec.counts_repeats ? RowPooling::tf_idf : RowPooling::idf)
                             : features.attr("pooling").cast<std::string>() == "mean"
                                 ? RowPooling::mean
                                 : RowPooling::mean_of_known;
  const int64_t classes = output ? output->shape(0) : width;
  RowMap map(row_of_key.data(), row_of_key.size(), idf_squared.data(), rows, pooling, threads);
  if (!csr_index.is_none()) {
    return {Predictor(spec, std::move(lexicon), std::move(map),
                      sparse_table_of(csr_index, table, rows, classes), prior_of(prior, classes), threads),
            py::make_tuple(idf_squared, table, csr_index)};
  }
  return {Predictor(spec, std::move(lexicon), std::move(map), table.data(), table.shape(1), width,
                    output ? output->data() : nullptr, classes, prior_of(prior, classes), threads),
          py::make_tuple(idf_squared, table)};
}

Array<float> scores(const PyPredictor& self, const PyTexts& texts, const CalibrationTuple& given,
                    int threads) {
  Array<float> out({int64_t(texts.views.size()), self.predictor.classes()});
  const std::optional<Calibration> calibration = calibration_of(given);
  without_gil([&] {
    self.predictor.scores(texts.views, calibration ? &*calibration : nullptr, out.mutable_data(), threads);
  });
  return out;
}

Ranker ranker(const PyPredictor& self, const PyTexts& texts, const CalibrationTuple& calibration,
              int threads) {
  return self.predictor.ranker(texts.views, calibration_of(calibration), threads);
}

int32_t best(const PyPredictor& self, const py::str& text) {
  py::object copy;
  const Texts texts{utf8_of(text, copy)};
  int32_t label = 0;
  float logit = 0;
  without_gil([&] { self.predictor.ranker(texts, {}, 1).top(1, &label, &logit); });
  return label;
}

py::tuple features_of(const PyPredictor& self, const py::str& text) {
  py::object copy;
  const std::string_view bytes = utf8_of(text, copy);
  const std::vector<int64_t> characters = characters_before(bytes);
  Predictor::Parts parts = self.predictor.parts(bytes);
  py::list found;
  for (const Predictor::Feature& feature : parts.features) {
    found.append(py::make_tuple(characters[feature.span.begin], characters[feature.span.end],
                                to_str(feature.name), feature.row));
  }
  return py::make_tuple(found, to_array(std::move(parts.rows)), parts.scale);
}

}  // namespace

void bind_scbow(py::module_& module) {
  bind_corpus(module);
  bind_examples(module);
  module.attr("LISTED_ANYWAY") = ExampleOptions::kAnyway;
  module.def("new_table", &new_table);
  module.def("randomize_rows", &randomize_rows);
  py::class_<PyPredictor>(module, "Predictor")
      .def(py::init(&make_predictor))
      .def_property_readonly("classes", [](const PyPredictor& self) { return self.predictor.classes(); })
      .def("scores", &scores)
      .def("ranker", &ranker, py::keep_alive<0, 1>(), py::keep_alive<0, 2>())
      .def("known_shares",
           [](const PyPredictor& self, const PyTexts& texts, int threads) {
             return to_array(without_gil([&] { return self.predictor.known_shares(texts.views, threads); }));
           })
      .def("best", &best)
      .def("features", &features_of);
}

}  // namespace pyaan
