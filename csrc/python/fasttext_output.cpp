#include "python/scbow.h"
#include "scbow/counts.h"
#include "scbow/fasttext_trainer.h"

namespace pyaan {
namespace {

void check_matrix(const Array<float>& matrix, std::optional<int64_t> width) {
  require(matrix.ndim() == 2 && (!width || matrix.shape(1) == *width),
          "the scores do not fit the model's labels or dimension");
}

Array<float> stepped(const Array<float>& logits) {
  check_matrix(logits, std::nullopt);
  Array<float> probabilities({logits.shape(0), logits.shape(1)});
  stepped_sigmoid(logits.data(), logits.size(), probabilities.mutable_data());
  return probabilities;
}

Array<float> tree_probabilities(const LabelTree& tree, const Array<float>& logits, int threads) {
  check_matrix(logits, tree.labels());
  const int64_t texts = logits.shape(0);
  Array<float> probabilities({texts, tree.labels()});
  without_gil([&] { tree.probabilities(logits.data(), texts, probabilities.mutable_data(), threads); });
  return probabilities;
}

Array<int32_t> word_counts(const Corpus& corpus, int threads) {
  require(corpus.has_ids(), "word_counts: the corpus has let go of its texts");
  return to_array(without_gil([&] { return count_keys(corpus, {}, nullptr, nullptr, nullptr, threads); }));
}

std::unique_ptr<FastTextTrainer> make_fasttext_trainer(const Examples& examples, const PyTargets& targets,
                                                       const py::object& weights,
                                                       const std::vector<int64_t>& label_counts,
                                                       std::optional<int> negatives, uint64_t seed) {
  const int64_t classes = targets.view.classes;
  const Parameters parameters = parameters_of(examples, weights, classes);
  require(parameters.output && int64_t(label_counts.size()) == classes &&
              all_below(label_counts, INT64_MAX) && !examples.has_idf,
          "FastTextTrainer: expected a count for each label, a plain mean and an output matrix");
  return std::make_unique<FastTextTrainer>(examples, targets.of(examples), parameters, label_counts,
                                           negatives, seed);
}

}  // namespace

void bind_fasttext_output(py::module_& module) {
  module.def("stepped_sigmoid", &stepped);
  py::class_<LabelTree>(module, "LabelTree")
      .def(py::init<const std::vector<int64_t>&>())
      .def("turns", &LabelTree::turns)
      .def("probabilities", &tree_probabilities);
  module.def("word_counts", &word_counts);
  using namespace py::literals;
  py::class_<FastTextTrainer>(module, "FastTextTrainer")
      .def(py::init(&make_fasttext_trainer), "examples"_a, "targets"_a, "weights"_a, "label_counts"_a,
           "negatives"_a, "seed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("run_epoch",
           [](FastTextTrainer& trainer, float first_rate, float last_rate, const py::function& report) {
             return without_gil([&] { return trainer.run_epoch({first_rate, last_rate, reporter(report)}); });
           });
}

}  // namespace pyaan
