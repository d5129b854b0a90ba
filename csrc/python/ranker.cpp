#include "python/scbow.h"

namespace pyaan {
namespace {

Ranker ranker_of(const py::array_t<float, py::array::c_style>& probabilities) {
  require(probabilities.ndim() == 2 && probabilities.shape(1) > 0, "Ranker: expected [texts, labels]");
  return Ranker::of_matrix(probabilities.data(), probabilities.shape(0), probabilities.shape(1));
}

py::tuple top(const Ranker& self, int64_t k) {
  require(1 <= k && k <= self.classes, "k must lie between 1 and the number of labels");
  return run_top(self.texts, k, [&](TopLabels out) { self.top(k, out.labels, out.probabilities); });
}

py::tuple top_k_above(const Ranker& self, int64_t least, int64_t most, float threshold) {
  require(0 <= least && least <= most && 1 <= most && most <= self.classes,
          "top_k_above: expected counts within the labels");
  std::vector<int64_t> counts;
  std::vector<int32_t> labels;
  std::vector<float> probabilities;
  without_gil([&] {
    for (const auto& list : self.top_k_above(least, most, threshold)) {
      counts.push_back(int64_t(list.size()));
      for (const auto& [label, probability] : list)
        labels.push_back(label), probabilities.push_back(probability);
    }
  });
  return py::make_tuple(to_array(std::move(counts)), to_array(std::move(labels)),
                        to_array(std::move(probabilities)));
}

py::tuple ranks(const Ranker& self, const PyTargets& targets, float threshold) {
  const Targets& truth = targets.view;
  require(targets.size == self.texts && truth.classes == self.classes,
          "ranks: expected targets that fit the texts and the labels");
  Array<int32_t> before(truth.offsets[targets.size]), reaching(targets.size);
  Array<float> probabilities(before.size());
  without_gil([&] {
    self.ranks(truth.offsets, truth.labels, threshold, before.mutable_data(), probabilities.mutable_data(),
               reaching.mutable_data());
  });
  return py::make_tuple(before, probabilities, reaching);
}

}  // namespace

void bind_ranker(py::module_& module) {
  py::class_<Ranker>(module, "Ranker")
      .def(py::init(&ranker_of), py::arg("probabilities").noconvert(), py::keep_alive<1, 2>())
      .def("top", &top)
      .def("top_k_above", &top_k_above)
      .def("ranks", &ranks);
}

}  // namespace pyaan
