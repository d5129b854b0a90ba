#include "python/scbow.h"
#include "scbow/adversary/clustering.h"
#include "scbow/adversary/gated.h"
#include "scbow/adversary/poster.h"

namespace pyaan {
namespace {

using namespace py::literals;

// From pyaan.scbow.adversary.source_groups.SourceGroups.
SourceGroups groups_of(const py::object& given, const Examples& examples, int64_t classes) {
  const auto copied = [&](const char* name) { return to_vector(given.attr(name).cast<Array<int32_t>>()); };
  SourceGroups groups{copied("of_text"), copied("label")};
  groups.validate(examples.size(), classes);
  return groups;
}

py::array clustering(const Examples& examples, const py::object& given, int64_t classes) {
  const SourceGroups groups = groups_of(given, examples, classes);
  return to_array(without_gil([&] { return source_clustering(examples, groups); }));
}

std::unique_ptr<Adversary> make_adversary(const Examples& examples, const PyTargets& targets,
                                          const py::object& weights, const py::object& groups,
                                          const Array<float>& penalty_weight, float strength,
                                          float gate_start, float gate_rate, float discriminator_start,
                                          float discriminator_rate, uint64_t seed) {
  require(penalty_weight.size() == examples.table_rows(),
          "Adversary: expected a penalty_weight for each row");
  SourceGroups own = groups_of(groups, examples, targets.view.classes + 1);
  const AdversaryOptions options{strength,           gate_start, gate_rate, discriminator_start,
                                 discriminator_rate, seed};
  return std::make_unique<Adversary>(examples, targets.of(examples), std::move(own), penalty_weight.data(),
                                     parameters_of(examples, weights, targets.view.classes), options);
}

std::unique_ptr<PosterTrainer> make_poster_trainer(const Examples& examples, const PyTargets& targets,
                                                   const py::object& weights, const py::object& groups,
                                                   bool softmax, float alpha, float beta, float gate_start,
                                                   float view_scale, int64_t batch, uint64_t seed) {
  const Parameters parameters = parameters_of(examples, weights, targets.view.classes);
  require(targets.view.classes > 1 && batch > 0 && parameters.output,
          "PosterTrainer: expected several classes, a batch size and an output matrix");
  return std::make_unique<PosterTrainer>(
      examples, targets.of(examples), groups_of(groups, examples, targets.view.classes), parameters,
      PosterOptions{softmax, alpha, beta, gate_start, view_scale, batch, seed});
}

std::pair<double, double> run_poster_epoch(PosterTrainer& trainer, bool adversarial, float lambda,
                                           const py::function& report) {
  const auto losses = without_gil([&] { return trainer.run_epoch(adversarial, lambda, reporter(report)); });
  return {losses.label, losses.adversary};
}

}  // namespace

void bind_adversary(py::module_& module) {
  module.attr("CANDIDATES") = kCandidates;
  module.attr("GATES") = kGates;
  module.def("source_clustering", &clustering);
  py::class_<Adversary, Penalty>(module, "Adversary")
      .def(py::init(&make_adversary), "examples"_a, "targets"_a, "weights"_a, "groups"_a, "penalty_weight"_a,
           "strength"_a, "gate_start"_a, "gate_rate"_a, "discriminator_start"_a, "discriminator_rate"_a,
           "seed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def_property_readonly("loss", &Adversary::loss);
  py::class_<PosterTrainer>(module, "PosterTrainer")
      .def(py::init(&make_poster_trainer), "examples"_a, "targets"_a, "weights"_a, "groups"_a, "softmax"_a,
           "alpha"_a, "beta"_a, "gate_start"_a, "view_scale"_a, "batch"_a, "seed"_a, py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("run_epoch", &run_poster_epoch);
}

}  // namespace pyaan
