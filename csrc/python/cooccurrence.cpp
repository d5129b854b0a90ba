#include "aan/cooccurrence.h"

#include "cpu/sparse_product.h"
#include "python/common.h"

namespace pyaan {
namespace {

SparseMatrix pmi_of(const Array<int32_t>& tokens, const Array<int64_t>& offsets, int32_t vocabulary_size,
                    int window, double context_exponent, int64_t max_occurrences, int threads) {
  const Passages passages{tokens.data(), tokens.size(), offsets.data(), offsets.size() - 1};
  const py::gil_scoped_release released;
  return positive_pmi(passages, vocabulary_size, {window, context_exponent, max_occurrences}, threads);
}

Array<float> multiply(const SparseMatrix& matrix, const Array<float>& dense, int threads) {
  if (dense.ndim() != 2 || dense.shape(0) != matrix.size() || dense.shape(1) % kSparseProductWidthStep) {
    throw std::invalid_argument("multiply: expected " + std::to_string(matrix.size()) +
                                " rows, a multiple of " + std::to_string(kSparseProductWidthStep) + " wide");
  }
  const int64_t width = dense.shape(1);
  Array<float> product({matrix.size(), width});
  float* out = product.mutable_data();
  {
    const py::gil_scoped_release released;
    matrix.multiply(dense.data(), width, out, threads);
  }
  return product;
}

}  // namespace

void bind_cooccurrence(py::module_& module) {
  py::class_<SparseMatrix>(module, "SparseMatrix")
      .def("transposed", &SparseMatrix::transposed, py::call_guard<py::gil_scoped_release>())
      .def("multiply", &multiply);
  module.def("positive_pmi", &pmi_of);
}

}  // namespace pyaan
