// SCBow's trainers, and the tables that they fill.
#include "python/scbow.h"
#include "scbow/csr_index.h"
#include "scbow/shortlists.h"
#include "scbow/solver.h"
#include "scbow/trainer.h"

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

std::unique_ptr<Solver> make_solver(const Examples& examples, const PyTargets& targets,
                                    const py::object& weights, const Array<float>& variances, bool competing,
                                    float margin, uint64_t seed) {
  const Parameters parameters = parameters_of(examples, weights, targets.view.classes);
  require(examples.has_idf && !parameters.output && variances.size() == examples.table_rows(),
          "Solver: expected idf weights, a variance for each row and no output matrix");
  return std::make_unique<Solver>(examples, targets.of(examples), parameters, to_vector(variances),
                                  SolverOptions{competing, margin, seed});
}

py::tuple solve_epoch(Solver& solver, float cost, const std::optional<Array<float>>& among, float first_rate,
                      float last_rate, const py::function& report, Penalty* penalty) {
  require(cost > 0 && (!among || among->size() == solver.texts()),
          "Solver: expected a cost, and a mark a text");
  const PassTotals totals = without_gil([&] {
    return solver.run_epoch(cost, among ? among->data() : nullptr, {first_rate, last_rate, reporter(report)},
                            penalty);
  });
  return py::make_tuple(totals.loss, totals.gain, totals.scale_slope, totals.scale_curvature);
}

std::unique_ptr<Trainer> make_trainer(const Examples& examples, const PyTargets& targets,
                                      const py::object& weights, const std::string& loss, float margin,
                                      float skip_below, float output_rate, float highest_rate,
                                      float longest_output, bool draws_one_label, uint64_t seed) {
  const Parameters parameters = parameters_of(examples, weights, targets.view.classes);
  require(parameters.output, "Trainer: expected an output matrix");
  return std::make_unique<Trainer>(examples, targets.of(examples), parameters,
                                   TrainerOptions{loss, margin, skip_below, output_rate, highest_rate,
                                                  longest_output, draws_one_label, seed});
}

double train_epoch(Trainer& trainer, float first_rate, float last_rate, const py::function& report,
                   Penalty* penalty) {
  return without_gil([&] { return trainer.run_epoch({first_rate, last_rate, reporter(report)}, penalty); });
}

py::tuple shortlists_of(const Examples& examples, const py::object& weights, int64_t classes,
                        const Array<int64_t>& given, int64_t best, int64_t sampled) {
  require(all_below(given, examples.size()) && 1 <= best && best <= classes && 0 <= sampled,
          "shortlists: expected texts of the examples, and no more labels than there are");
  const Parameters parameters = parameters_of(examples, weights, classes);
  const std::vector<int64_t> texts = to_vector(given);
  Shortlists lists =
      without_gil([&] { return shortlists(examples, parameters, classes, texts, best, sampled); });
  return py::make_tuple(to_array(std::move(lists.labels)), to_array(std::move(lists.logits)),
                        to_array(std::move(lists.counts)), to_array(std::move(lists.scales)));
}

// Null for None. The array is not converted, so it lasts as long as its owner.
float* floats_of(const py::object& array, int64_t size) {
  if (array.is_none()) return nullptr;
  require(py::isinstance<MutableFloats>(array) && array.cast<MutableFloats>().size() == size,
          "the weights do not fit each other");
  return array.cast<MutableFloats>().mutable_data();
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

Parameters parameters_of(const Examples& examples, const py::object& weights, int64_t classes) {
  const auto table = weights.attr("table").cast<py::array>();
  const auto width = weights.attr("width").cast<int64_t>();
  Parameters parameters{floats_of(table, table.size()), floats_of(weights.attr("output"), classes * width),
                        width, floats_of(weights.attr("bias"), classes)};
  require(parameters.output || width == classes, "without an output matrix, each label needs a column");
  if (const py::object csr_index = weights.attr("csr_index"); csr_index.is_none()) {
    check_table(table, examples.table_rows(), width);
  } else {
    require(!parameters.output, "a sparse table has no output matrix");
    parameters.sparse = sparse_table_of(csr_index, table, examples.table_rows(), classes);
  }
  return parameters;
}

void bind_trainers(py::module_& module) {
  module.def("find_csr_index", &csr_index_of);
  module.def("shortlists", &shortlists_of);
  py::class_<Penalty>(module, "Penalty");
  py::class_<Solver>(module, "Solver")
      .def(py::init(&make_solver), "examples"_a, "targets"_a, "weights"_a, "variances"_a, "competing"_a,
           "margin"_a, "seed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("run_epoch", &solve_epoch)
      .def("relearn_variances", [](Solver& solver) { without_gil([&] { solver.relearn_variances(); }); });
  py::class_<Trainer>(module, "Trainer")
      .def(py::init(&make_trainer), "examples"_a, "targets"_a, "weights"_a, "loss"_a, "margin"_a,
           "skip_below"_a, "output_rate"_a, "highest_rate"_a, "longest_output"_a, "draws_one_label"_a,
           "seed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("run_epoch", &train_epoch);
}

}  // namespace pyaan
