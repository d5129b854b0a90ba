#include <algorithm>
#include <optional>

#include "cpu/rows.h"
#include "python/scbow.h"
#include "scbow/adversary/clustering.h"
#include "scbow/adversary/gated.h"
#include "scbow/adversary/poster.h"

namespace pyaan {
namespace {

using namespace py::literals;

// From pyaan.scbow.sources.Cells.
Cells cells_of(const py::object& given, const Examples& examples, int64_t classes) {
  const auto copied = [&](const char* name) {
    const auto values = given.attr(name).cast<Array<int32_t>>();
    return std::vector<int32_t>(values.data(), values.data() + values.size());
  };
  Cells cells{copied("of_text"), copied("label")};
  cells.validate(examples.size(), classes);
  return cells;
}

void require_fit(const Examples& examples, const PyTargets& targets, const MutableFloats& table,
                 int64_t width) {
  require(targets.size == examples.size() && targets.view.classes > 1 && width > 0 &&
              table.size() == examples.table_rows() * row_stride(width),
          "the examples, targets and table do not fit each other");
}

py::array clustering(const Examples& examples, const py::object& given, int64_t classes) {
  const Cells cells = cells_of(given, examples, classes);
  std::vector<float> values;
  {
    const py::gil_scoped_release unlocked;
    values = source_clustering(examples, cells);
  }
  return to_array(std::move(values));
}

py::array hidden_vectors(const Examples& examples, const Array<float>& table, const Array<int64_t>& texts,
                         int threads) {
  require(table.ndim() == 2 && table.shape(0) == examples.table_rows() &&
              table.shape(1) == row_stride(table.shape(1)),
          "hidden_vectors: the table does not fit the examples");
  const int64_t count = texts.size(), stride = table.shape(1), *chosen = texts.data();
  require(
      std::all_of(chosen, chosen + count, [&](int64_t text) { return 0 <= text && text < examples.size(); }),
      "hidden_vectors: no such text");
  Array<float> out({count, stride});
  float* vectors = out.mutable_data();
  const float* rows = table.data();
  {
    const py::gil_scoped_release unlocked;
    constexpr int64_t kBlock = 512;
    parallel_for((count + kBlock - 1) / kBlock, threads, [&](int64_t block, int) {
      for (int64_t i = block * kBlock; i < std::min(count, (block + 1) * kBlock); ++i) {
        const Range own = examples.of(chosen[i]);
        float* vector = vectors + i * stride;
        row_kernels().sum(rows, stride, examples.rows.data() + own.begin, own.size(), vector);
        for (int64_t d = 0; d < stride; ++d) vector[d] *= examples.scale[chosen[i]];
      }
    });
  }
  return out;
}

std::unique_ptr<Adversary> make_adversary(const Examples& examples, const PyTargets& targets,
                                          MutableFloats table, int64_t width, const py::object& cells,
                                          const Array<float>& pressure, float strength, float gate_start,
                                          float gate_rate, float guess_start, float guess_rate,
                                          uint64_t seed) {
  require_fit(examples, targets, table, width);
  require(pressure.size() == examples.table_rows(), "Adversary: each row needs a pressure");
  return std::make_unique<Adversary>(
      examples, targets.view, cells_of(cells, examples, targets.view.classes), pressure.data(),
      table.mutable_data(), width,
      AdversaryOptions{strength, gate_start, gate_rate, guess_start, guess_rate, seed});
}

std::unique_ptr<PosterTrainer> make_poster_trainer(const Examples& examples, const PyTargets& targets,
                                                   MutableFloats table, MutableFloats output, int64_t width,
                                                   const py::object& cells, bool softmax, float alpha,
                                                   float beta, float gate_start, float view_scale,
                                                   int64_t batch, uint64_t seed) {
  require_fit(examples, targets, table, width);
  require(output.size() == targets.view.classes * width && batch > 0,
          "PosterTrainer: the output does not fit");
  return std::make_unique<PosterTrainer>(
      examples, targets.view, cells_of(cells, examples, targets.view.classes),
      Parameters{table.mutable_data(), output.mutable_data(), width},
      PosterOptions{softmax, alpha, beta, gate_start, view_scale, batch, seed});
}

std::pair<double, double> run_poster_epoch(PosterTrainer& trainer, bool adversarial, float lambda,
                                           const py::function& report) {
  const py::gil_scoped_release unlocked;
  const PosterTrainer::Losses losses = trainer.run_epoch(adversarial, lambda, [&](int64_t done) {
    const py::gil_scoped_acquire locked;
    report(done);
  });
  return {losses.label, losses.adversary};
}

}  // namespace

void bind_adversary(py::module_& module) {
  module.attr("LINEUP") = kLineup;
  module.attr("GATES") = kGates;
  module.def("source_clustering", &clustering);
  module.def("hidden_vectors", &hidden_vectors);
  py::class_<Adversary, Penalty>(module, "Adversary")
      .def(py::init(&make_adversary), "examples"_a, "targets"_a, "table"_a.noconvert(), "width"_a, "cells"_a,
           "pressure"_a, "strength"_a, "gate_start"_a, "gate_rate"_a, "guess_start"_a, "guess_rate"_a,
           "seed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def_property_readonly("loss", &Adversary::loss);
  py::class_<PosterTrainer>(module, "PosterTrainer")
      .def(py::init(&make_poster_trainer), "examples"_a, "targets"_a, "table"_a.noconvert(),
           "output"_a.noconvert(), "width"_a, "cells"_a, "softmax"_a, "alpha"_a, "beta"_a, "gate_start"_a,
           "view_scale"_a, "batch"_a, "seed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
      .def("run_epoch", &run_poster_epoch);
}

}  // namespace pyaan
