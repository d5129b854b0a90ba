#include <cmath>

#include "python/scbow.h"
#include "scbow/sparse/csr_index.h"
#include "scbow/sparse/shortlists.h"
#include "scbow/sparse/trainer.h"

namespace pyaan {
namespace {

using namespace py::literals;

template <class T>
using Exactly = py::array_t<T, py::array::c_style>;

py::tuple csr_index_of(const Examples& examples, const PyTargets& given, int32_t labels_per_feature,
                       int32_t full_from, int64_t most_full) {
  const Targets& targets = given.of(examples);
  require(labels_per_feature > 0 && full_from > 0, "find_csr_index: a row needs room for a label");
  CsrIndex csr_index = without_gil(
      [&] { return find_csr_index(examples, targets, {labels_per_feature, full_from, most_full}); });
  return py::make_tuple(to_array(std::move(csr_index.starts)), to_array(std::move(csr_index.labels)));
}

std::unique_ptr<SparseTrainer> make_sparse_trainer(const Examples& examples, const PyTargets& targets,
                                                   const py::object& csr_index, MutableFloats table,
                                                   const Array<float>& bias, bool softmax, float margin,
                                                   float skip_below, float highest_rate, uint64_t seed,
                                                   int threads) {
  const int64_t classes = targets.view.classes;
  require(
      examples.has_idf() && table.writeable() && bias.size() == classes && skip_below > 0,
      "SparseTrainer: expected idf weights, a table to write to, a bias for each label and a least error");
  return std::make_unique<SparseTrainer>(
      examples, targets.of(examples), sparse_table_of(csr_index, table, examples.table_rows(), classes),
      bias.data(), SparseOptions{softmax, margin, skip_below, highest_rate, seed, threads});
}

py::tuple shortlists_of(const Examples& examples, const PyTargets& truth, const py::object& csr_index,
                        const py::array& table, const Array<float>& bias, const Array<int64_t>& given,
                        int64_t k, const std::vector<float>& slopes) {
  const Targets& targets = truth.of(examples);
  require(
      examples.has_idf() && all_below(given, examples.size()) && bias.size() == targets.classes && 1 <= k &&
          k <= targets.classes,
      "shortlists: expected texts of examples with idf weights, a bias for each label and a k within them");
  const SparseTable sparse = sparse_table_of(csr_index, table, examples.table_rows(), targets.classes);
  const std::vector<int64_t> texts = to_vector(given);
  Shortlists lists =
      without_gil([&] { return shortlists(examples, targets, sparse, bias.data(), texts, k, slopes); });
  return py::make_tuple(to_array(std::move(lists.labels)), to_array(std::move(lists.logits)),
                        to_array(std::move(lists.summary)));
}

}  // namespace

SparseTable sparse_table_of(const py::object& csr_index, const py::array& table, int64_t rows,
                            int64_t classes) {
  const py::object given_starts = csr_index.attr("starts"), given_labels = csr_index.attr("labels");
  require(py::isinstance<Exactly<uint32_t>>(given_starts) && py::isinstance<Exactly<int32_t>>(given_labels) &&
              py::isinstance<Exactly<float>>(table),
          "the sparse table has the wrong types");
  const auto starts = given_starts.cast<Exactly<uint32_t>>();
  const auto labels = given_labels.cast<Exactly<int32_t>>();
  const uint32_t* at = starts.data();
  require(classes > 0 && starts.size() == rows + 1 && at[0] == 0 && std::is_sorted(at, at + rows + 1) &&
              at[rows] == labels.size() && table.size() == labels.size(),
          "the sparse table's rows do not fit its entries");
  const int32_t* label = labels.data();
  bool in_order = true;
  for (int64_t row = 0; row < rows; ++row) {
    int32_t last = -1;
    for (uint32_t i = at[row]; i < at[row + 1]; last = label[i++]) in_order &= label[i] > last;
    in_order &= last < classes;
  }
  require(in_order, "the sparse table's labels are out of order or out of range");
  return {at, label, static_cast<float*>(const_cast<void*>(table.data())), classes, labels.size()};
}

void bind_sparse(py::module_& module) {
  module.def("find_csr_index", &csr_index_of);
  std::vector<float> middles{0};
  for (int bin = 1; bin < kBins; ++bin)
    middles.push_back(std::exp2(kLowestOctave + (float(bin) - 0.5f) / kBinsPerOctave));
  module.attr("BIN_MIDDLES") = middles;
  module.def("shortlists", &shortlists_of);
  py::class_<SparseTrainer>(module, "SparseTrainer")
      .def(py::init(&make_sparse_trainer), "examples"_a, "targets"_a, "csr_index"_a, "table"_a.noconvert(),
           "bias"_a, "softmax"_a, "margin"_a, "skip_below"_a, "highest_rate"_a, "seed"_a, "threads"_a,
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
      .def("run_epoch", [](SparseTrainer& trainer, float first_rate, float last_rate,
                           const py::function& report, Penalty* penalty) {
        return without_gil(
            [&] { return trainer.run_epoch({first_rate, last_rate, reporter(report)}, penalty); });
      });
}

}  // namespace pyaan
