#include <sys/mman.h>

#include "python/common.h"
#include "text/fasttext_lines.h"
#include "text/utf8_survey.h"

namespace pyaan {
namespace {

// bytearray(size) would first fill with zeros what a read is about to overwrite.
py::bytearray uninitialised_bytearray(size_t size) {
  py::bytearray data(nullptr, size);
#ifdef MADV_HUGEPAGE
  // Faulting fresh memory in 4 kB at a time takes longer than reading the file into it.
  constexpr uintptr_t kHugePage = 2 << 20;
  const auto address = reinterpret_cast<uintptr_t>(PyByteArray_AS_STRING(data.ptr()));
  const uintptr_t begin = (address + kHugePage - 1) & -kHugePage, end = (address + size) & -kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
  return data;
}

Utf8Survey survey(const py::bytearray& data) {
  const py::buffer_info held = py::buffer(data).request();
  const py::gil_scoped_release released;
  return survey_utf8({static_cast<const char*>(held.ptr), size_t(held.size)});
}

py::tuple scan(const py::bytearray& data, const std::string& label_prefix) {
  const py::buffer_info held = py::buffer(data).request(true);
  Lines lines = [&] {
    const py::gil_scoped_release released;
    return scan_lines(static_cast<char*>(held.ptr), held.size, label_prefix);
  }();
  py::list labels;
  for (int32_t id = 0; id < lines.labels.size(); ++id) labels.append(to_str(lines.labels.word(id)));
  return py::make_tuple(to_array(std::move(lines.starts)), to_array(std::move(lines.ends)),
                        to_array(std::move(lines.label_offsets)), to_array(std::move(lines.label_ids)),
                        labels);
}

}  // namespace

void bind_reading(py::module_& module) {
  py::class_<Utf8Survey>(module, "Utf8Survey")
      .def_readonly("lines", &Utf8Survey::lines)
      .def_readonly("multibyte", &Utf8Survey::multibyte)
      .def_readonly("invalid", &Utf8Survey::invalid)
      .def_readonly("first_invalid", &Utf8Survey::first_invalid);
  module.def("uninitialised_bytearray", &uninitialised_bytearray);
  module.def("survey_utf8", &survey);
  module.def("scan_lines", &scan);
}

}  // namespace pyaan
