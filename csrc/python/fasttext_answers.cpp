// fastText's predict(). Pipelines call it once a record, so all of it is one native call. A list of texts
// goes through the same routine, so that a text gets the same labels either way, however they tie.
#include "python/scbow.h"

namespace pyaan {
namespace {

constexpr size_t kQuickBytes = 256;  // A shorter text takes less time than handing the GIL over.

class Answerer {
 public:
  // With a calibration the predictor gives probabilities. Without, they are a tree's or the stepped
  // sigmoid's. Only a model that is `imported` breaks ties as fastText does.
  Answerer(const PyPredictor& predictor, const CalibrationTuple& calibration, bool imported,
           const LabelTree* tree, std::optional<Array<float>> forks)
      : predictor_(predictor.predictor),
        calibration_(calibration_of(calibration)),
        imported_(imported),
        tree_(tree),
        forks_(std::move(forks)),
        labels_(tree ? tree->labels() : predictor_.classes()) {
    const int64_t width = predictor_.classes();
    require((forks_ ? tree && forks_->size() == labels_ * width : labels_ == width) &&
                (calibration ? !tree && (!imported || calibration_->softmax) : imported),
            "Answerer: the parts do not make a model");
  }

  py::tuple answer(py::handle text, int64_t k, float threshold, bool ended, const py::tuple& names) const {
    require(PyUnicode_Check(text.ptr()) || PyBytes_Check(text.ptr()), "a text must be a string");
    require(int64_t(names.size()) == labels_, "Answerer: expected a name for each label");
    py::object copy;
    const std::string_view bytes =
        PyUnicode_Check(text.ptr()) ? utf8_of(text, copy) : text.cast<std::string_view>();
    const auto find = [&] { return best(bytes, k < 1 ? labels_ : std::min(k, labels_), threshold, ended); };
    const std::vector<Candidate> found = bytes.size() < kQuickBytes ? find() : without_gil(find);

    py::tuple labels(found.size());
    Array<double> probabilities(py::ssize_t(found.size()));
    for (size_t i = 0; i < found.size(); ++i) {
      labels[i] = names[found[i].node];
      probabilities.mutable_data()[i] = found[i].probability;
    }
    return py::make_tuple(std::move(labels), std::move(probabilities));
  }

  // The labels and their probabilities as [texts, k]. A place that is left over has the label -1.
  py::tuple top(const PyTexts& texts, int64_t k, float threshold, int threads) const {
    require(1 <= k && k <= labels_, "k must lie between 1 and the number of labels");
    return run_top(int64_t(texts.views.size()), k, [&](TopLabels top) {
      predictor_.ranker(texts.views, calibration_, threads)
          .for_each_text(k, [&](int64_t text, Answer& answer) {
            std::vector<Candidate> found = choose(answer, k, threshold);
            found.resize(k, {0, -1});
            for (int64_t i = 0; i < k; ++i) {
              top.labels[text * k + i] = found[i].node;
              top.probabilities[text * k + i] = found[i].probability;
            }
          });
    });
  }

 private:
  std::vector<Candidate> best(std::string_view text, int64_t k, float threshold, bool ended) const {
    std::vector<Candidate> found;
    predictor_.answer(text, ended, calibration_ ? &*calibration_ : nullptr,
                      [&](int64_t, Answer& answer) { found = choose(answer, k, threshold); });
    return found;
  }

  std::vector<Candidate> choose(Answer& answer, int64_t k, float threshold) const {
    if (!imported_) {
      std::vector<Candidate> found;
      for (const auto& [label, probability] : answer.best(0, k, answer.bar_for(threshold)))
        found.push_back({probability, label});
      return found;
    }
    float* scores = answer.scores.all();
    if (tree_)
      return tree_->best(scores, predictor_.classes(), forks_ ? forks_->data() : nullptr, k, threshold);
    if (!calibration_) stepped_sigmoid(scores, labels_, scores);
    return likeliest_of(scores, labels_, k, threshold);
  }

  const Predictor& predictor_;
  std::optional<Calibration> calibration_;
  bool imported_;
  const LabelTree* tree_;
  std::optional<Array<float>> forks_;  // The tree's output matrix, if the predictor gives hidden vectors.
  int64_t labels_;
};

}  // namespace

void bind_fasttext_answers(py::module_& module) {
  py::class_<Answerer>(module, "Answerer")
      .def(py::init<const PyPredictor&, const CalibrationTuple&, bool, const LabelTree*,
                    std::optional<Array<float>>>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>())
      .def("answer", &Answerer::answer)
      .def("top", &Answerer::top);
}

}  // namespace pyaan
