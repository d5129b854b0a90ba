// fastText's predict() for one text. Pipelines call it once a record, so all of it is one native call.
#include "python/scbow.h"

namespace pyaan {
namespace {

constexpr size_t kQuickBytes = 256;  // A shorter text takes less time than handing the GIL over.

class Answerer {
 public:
  // With a calibration the predictor gives probabilities. Without, they are a tree's or the stepped
  // sigmoid's.
  Answerer(const PyPredictor& predictor, py::tuple labels, const CalibrationTuple& calibration,
           const LabelTree* tree, std::optional<Array<float>> forks)
      : predictor_(predictor.predictor), labels_(std::move(labels)), tree_(tree), forks_(std::move(forks)) {
    const auto count = int64_t(labels_.size()), width = predictor_.classes();
    require((forks_ ? tree && forks_->size() == count * width : count == width) &&
                (!tree || (tree->labels() == count && !calibration)),
            "Answerer: the labels do not fit the model");
    calibration_ = calibration_of(calibration);
  }

  py::tuple answer(py::handle text, int64_t k, float threshold, bool ended) const {
    require(PyUnicode_Check(text.ptr()) || PyBytes_Check(text.ptr()), "a text must be a string");
    py::object copy;
    const std::string_view bytes =
        PyUnicode_Check(text.ptr()) ? utf8_of(text, copy) : text.cast<std::string_view>();
    const auto count = int64_t(labels_.size());
    const auto find = [&] { return best(bytes, k < 1 ? count : std::min(k, count), threshold, ended); };
    const std::vector<Candidate> found = bytes.size() < kQuickBytes ? find() : without_gil(find);

    py::tuple labels(found.size());
    Array<double> probabilities(py::ssize_t(found.size()));
    for (size_t i = 0; i < found.size(); ++i) {
      labels[i] = labels_[found[i].node];
      probabilities.mutable_data()[i] = found[i].probability;
    }
    return py::make_tuple(std::move(labels), std::move(probabilities));
  }

 private:
  std::vector<Candidate> best(std::string_view text, int64_t k, float threshold, bool ended) const {
    if (ended && calibration_ && !calibration_->softmax) {  // Ranked as a list of texts is.
      const auto lists = predictor_.ranker({text}, calibration_, 1).top_k_above(0, k, threshold);
      std::vector<Candidate> found;
      for (const auto& [label, probability] : lists[0]) found.push_back({probability, label});
      return found;
    }
    const int64_t width = predictor_.classes();
    std::vector<float> scores(width);
    if (!predictor_.scores(text, ended, calibration_ ? &*calibration_ : nullptr, scores.data())) return {};
    if (tree_) return tree_->best(scores.data(), width, forks_ ? forks_->data() : nullptr, k, threshold);
    if (!calibration_) stepped_sigmoid(scores.data(), width, scores.data());
    return likeliest_of(scores.data(), width, k, threshold);
  }

  const Predictor& predictor_;
  py::tuple labels_;
  std::optional<Calibration> calibration_;
  const LabelTree* tree_;
  std::optional<Array<float>> forks_;  // The tree's output matrix, if the predictor gives hidden vectors.
};

}  // namespace

void bind_fasttext_answers(py::module_& module) {
  py::class_<Answerer>(module, "Answerer")
      .def(py::init<const PyPredictor&, py::tuple, const CalibrationTuple&, const LabelTree*,
                    std::optional<Array<float>>>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>())
      .def("answer", &Answerer::answer);
}

}  // namespace pyaan
