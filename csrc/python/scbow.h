// Checked views of SCBow's arrays, for its binding files.
#pragma once

#include "cpu/rows.h"
#include "cpu/sparse_rows.h"
#include "python/common.h"
#include "scbow/examples.h"
#include "scbow/fasttext_output.h"
#include "scbow/predictor.h"

namespace pyaan {

// `_core.Targets`: validated once, and keeps its arrays alive.
struct PyTargets {
  Targets view;
  int64_t size;
  py::object owner;

  const Targets& of(const Examples& examples) const {
    require(size == examples.size(), "the targets do not fit the examples");
    return view;
  }
};

struct PyPredictor {
  Predictor predictor;
  py::object owner;
};

inline void check_table(const py::array& table, int64_t rows, int64_t width) {
  require(width > 0 && table.ndim() == 2 && table.shape(0) == rows && table.shape(1) == row_stride(width),
          "the table has the wrong shape");
}

// `csr_index` is a pyaan.scbow.csr_index.CsrIndex. Its arrays are not converted, so keeping it alive is
// enough.
SparseTable sparse_table_of(const py::object& csr_index, const py::array& table, int64_t rows,
                            int64_t classes);

// From pyaan.scbow.weights.Weights, which must be kept alive.
Parameters parameters_of(const Examples& examples, const py::object& weights, int64_t classes);

// From pyaan.scbow.calibration.Calibration, or None.
using CalibrationTuple = std::optional<std::tuple<bool, float, float, float, float>>;

inline std::optional<Calibration> calibration_of(const CalibrationTuple& given) {
  if (!given) return {};
  const auto [softmax, slope, shift, bend, knee] = *given;
  return Calibration{softmax, slope, shift, bend, knee};
}

// Allocates the results of a search for the k best labels, and runs it without the GIL.
template <class Search>
py::tuple run_top(int64_t texts, int64_t k, Search search) {
  Array<int32_t> labels({texts, k});
  Array<float> probabilities({texts, k});
  without_gil([&] { search(TopLabels{k, labels.mutable_data(), probabilities.mutable_data()}); });
  return py::make_tuple(labels, probabilities);
}

// For a trainer to call with the number of texts done, while the GIL is released.
inline auto reporter(const py::function& report) {
  return [&report](int64_t done) {
    with_gil([&] {
      PyObject* result = PyObject_CallFunction(report.ptr(), "L", static_cast<long long>(done));
      Py_XDECREF(result);
      return result != nullptr;
    });
  };
}

}  // namespace pyaan
