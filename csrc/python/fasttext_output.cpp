#include "python/scbow.h"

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

py::tuple stepped_top(const Array<float>& logits, int64_t k, int threads) {
  check_matrix(logits, std::nullopt);
  const int64_t texts = logits.shape(0), labels = logits.shape(1);
  return run_top(texts, k,
                 [&](TopLabels top) { stepped_sigmoid_top(logits.data(), texts, labels, top, threads); });
}

Array<float> tree_probabilities(const LabelTree& tree, const Array<float>& logits, int threads) {
  check_matrix(logits, tree.labels());
  const int64_t texts = logits.shape(0);
  Array<float> probabilities({texts, tree.labels()});
  without_gil([&] { tree.probabilities(logits.data(), texts, probabilities.mutable_data(), threads); });
  return probabilities;
}

py::tuple tree_top(const LabelTree& tree, const Array<float>& scores,
                   const std::optional<Array<float>>& output, int64_t k, int threads) {
  require(!output || (output->ndim() == 2 && output->shape(0) == tree.labels()),
          "the output matrix needs a row per label");
  check_matrix(scores, output ? output->shape(1) : tree.labels());
  const int64_t texts = scores.shape(0), width = scores.shape(1);
  const float* rows = output ? output->data() : nullptr;
  return run_top(texts, k, [&](TopLabels top) { tree.top(scores.data(), texts, width, rows, top, threads); });
}

}  // namespace

void bind_fasttext_output(py::module_& module) {
  module.def("stepped_sigmoid", &stepped);
  module.def("stepped_sigmoid_top", &stepped_top);
  py::class_<LabelTree>(module, "LabelTree")
      .def(py::init<const std::vector<int64_t>&>())
      .def("turns", &LabelTree::turns)
      .def("probabilities", &tree_probabilities)
      .def("top", &tree_top);
}

}  // namespace pyaan
