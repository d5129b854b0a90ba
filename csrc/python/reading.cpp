#include <sys/mman.h>

#include "python/common.h"
#include "text/fasttext_lines.h"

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

py::tuple scan(const py::bytearray& data, const std::string& label_prefix) {
  const py::buffer_info held = py::buffer(data).request(true);
  Lines lines =
      without_gil([&] { return scan_lines(static_cast<char*>(held.ptr), held.size, label_prefix); });
  py::list labels;
  for (int32_t id = 0; id < lines.labels.size(); ++id) {
    const std::string_view label = lines.labels.word(id);  // The drop-in needs its bytes, UTF-8 or not.
    labels.append(py::reinterpret_steal<py::str>(
        PyUnicode_DecodeUTF8(label.data(), py::ssize_t(label.size()), "surrogateescape")));
  }
  return py::make_tuple(to_array(std::move(lines.starts)), to_array(std::move(lines.ends)),
                        to_array(std::move(lines.label_offsets)), to_array(std::move(lines.label_ids)),
                        labels);
}

}  // namespace

void bind_reading(py::module_& module) {
  module.def("uninitialised_bytearray", &uninitialised_bytearray);
  module.def("scan_lines", &scan);
}

}  // namespace pyaan
