#include <string>
#include <system_error>

#include "base/mapped_file.h"
#include "base/parallel.h"
#include "cpu/isa.h"
#include "python/common.h"

namespace pyaan {

void bind_aan(py::module_& module);
void bind_adversary(py::module_& module);
void bind_fasttext_answers(py::module_& module);
void bind_fasttext_file(py::module_& module);
void bind_fasttext_output(py::module_& module);
void bind_ranker(py::module_& module);
void bind_records(py::module_& module);
void bind_scbow(py::module_& module);
void bind_trainers(py::module_& module);
void bind_texts(py::module_& module);
void bind_reading(py::module_& module);

namespace {

void check_signals() {
  with_gil([] { return PyErr_CheckSignals() == 0; });
}

void translate(std::exception_ptr thrown) {
  const auto raise = [](const char* type, const std::exception& error) {
    const std::string what = error.what();
    const auto message = py::bytes(what).attr("decode")("utf-8", "replace");
    py::set_error(py::module_::import("pyaan.errors").attr(type), message);
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const std::invalid_argument& error) {
    raise("DataError", error);
  } catch (const FileChanged& error) {
    raise("ModelFileError", error);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) return raise("FileError", error);
    raise("SettingsError",
          std::runtime_error("the limits on this process allow no further thread: lower threads"));
  }
}

void bind_instruction_sets(py::module_& module) {
  module.def("seconds_in_teams", &seconds_in_teams);
  module.def("active_isa", [] { return isa_name(active_isa()); });
  module.def("available_isas", [] {
    py::list names;
    for (int isa = 0; isa <= int(best_isa()); ++isa) names.append(isa_name(Isa(isa)));
    return names;
  });
  module.def("use_isa", [](const std::string& name) {
    for (int isa = 0; isa <= int(best_isa()); ++isa) {
      if (name == isa_name(Isa(isa))) return use_isa(Isa(isa));
    }
    throw py::value_error("this CPU does not run " + name);
  });
}

}  // namespace
}  // namespace pyaan

PYBIND11_MODULE(_core, module) {
  using namespace pyaan;
  set_interrupt_check(check_signals);
  py::register_local_exception_translator(translate);
  bind_instruction_sets(module);
  bind_texts(module);
  bind_ranker(module);
  bind_scbow(module);
  bind_trainers(module);
  bind_adversary(module);
  bind_aan(module);
  bind_fasttext_file(module);
  bind_fasttext_output(module);
  bind_fasttext_answers(module);
  bind_reading(module);
  bind_records(module);
}
