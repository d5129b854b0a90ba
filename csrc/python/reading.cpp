#include <sys/mman.h>

#include <cstring>

#include "python/common.h"
#include "text/fasttext_lines.h"
#include "text/unicode.h"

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

py::tuple scan(const py::bytearray& data, const std::string& label_prefix, char line_end) {
  const py::buffer_info held = py::buffer(data).request(true);
  Lines lines = without_gil(
      [&] { return scan_lines(static_cast<char*>(held.ptr), held.size, label_prefix, line_end); });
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

Array<int64_t> split_lines(const py::bytearray& data, char line_end) {
  const py::buffer_info held = py::buffer(data).request();
  const std::string_view bytes(static_cast<const char*>(held.ptr), size_t(held.size));
  std::vector<int64_t> bounds{0};
  without_gil([&] {
    while (size_t(bounds.back()) < bytes.size()) {
      bounds.push_back(int64_t(std::min(bytes.find(line_end, bounds.back()), bytes.size() - 1)) + 1);
    }
  });
  return to_array(std::move(bounds));
}

size_t valid_utf8_bytes(std::string_view text) {
  for (const char *at = text.data(), *end = at + text.size(); at < end;) {
    uint64_t words[4];
    if (end - at >= 32 &&
        (std::memcpy(words, at, 32), !((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080))) {
      at += 32;
      continue;
    }
    for (const char* stop = at + std::min<int64_t>(end - at, 32); at < stop;) {
      const char* first = at;
      if (unicode::decode(at, end) == unicode::kReplacement && at == first + 1) return first - text.data();
    }
  }
  return text.size();
}

std::vector<int64_t> undecodable(const PyTexts& texts) {
  std::vector<int64_t> found;
  without_gil([&] {
    for (size_t i = 0; i < texts.views.size(); ++i) {
      if (valid_utf8_bytes(texts.views[i]) < texts.views[i].size()) found.push_back(int64_t(i));
    }
  });
  return found;
}

py::tuple distinct(const PyTexts& texts) {
  Vocabulary values;
  std::vector<int32_t> codes(texts.views.size());
  without_gil([&] {
    for (size_t i = 0; i < codes.size(); ++i) codes[i] = values.add(texts.views[i]);
  });
  py::list strings;
  for (int32_t id = 0; id < values.size(); ++id) strings.append(to_str(values.word(id)));
  return py::make_tuple(to_array(std::move(codes)), strings);
}

}  // namespace

void bind_reading(py::module_& module) {
  module.def("uninitialised_bytearray", &uninitialised_bytearray);
  module.def("scan_lines", &scan);
  module.def("split_lines", &split_lines);
  module.def("valid_utf8_bytes", [](const py::bytearray& data) {
    const py::buffer_info held = py::buffer(data).request();
    return without_gil([&] { return valid_utf8_bytes({static_cast<char*>(held.ptr), size_t(held.size)}); });
  });
  module.def("undecodable", &undecodable);
  module.def("distinct", &distinct);
}

}  // namespace pyaan
