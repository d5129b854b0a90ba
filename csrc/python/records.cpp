// The scanners of CSV and JSON Lines. Their cells point into the data, and they run without the GIL.
#include <array>
#include <cstring>

#include "python/common.h"
#include "text/delimited.h"
#include "text/json_lines.h"

namespace pyaan {
namespace {

std::string_view bytes_of(const py::memoryview& held) {
  const Py_buffer* buffer = PyMemoryView_GET_BUFFER(held.ptr());
  return {static_cast<const char*>(buffer->buf), size_t(buffer->len)};
}

// A row for each struct, all of whose members are 64-bit integers.
template <class Struct>
Array<int64_t> to_matrix(const std::vector<Struct>& rows) {
  Array<int64_t> matrix({py::ssize_t(rows.size()), py::ssize_t(sizeof(Struct) / sizeof(int64_t))});
  if (!rows.empty()) std::memcpy(matrix.mutable_data(), rows.data(), rows.size() * sizeof(Struct));
  return matrix;
}

Dialect make_dialect(std::string delimiter, char line_end, int64_t width, std::vector<std::string> header,
                     bool padded, bool quotes_strings, int64_t free_column) {
  require(width >= 0 && free_column < width, "Dialect: the free column lies outside the table");
  return {std::move(delimiter), line_end, width, std::move(header), padded, quotes_strings, free_column};
}

py::tuple rows_of(const py::bytearray& data, Dialect& dialect, int64_t patience) {
  const py::memoryview held(data);  // While it lives, the data cannot be resized.
  const std::string_view bytes = bytes_of(held);
  const py::bytearray unescaped(nullptr, bytes.size());
  char* scratch = PyByteArray_AS_STRING(unescaped.ptr());
  Rows found = without_gil([&] { return scan_rows(bytes, dialect, patience, scratch); });
  found.cells.emplace_back("");
  PyTexts cells{std::move(found.cells), py::make_tuple(held, unescaped)};
  return py::make_tuple(to_matrix(found.rows), std::move(cells), found.end, found.lines);
}

struct JsonLines {
  JsonLines(const py::bytearray& data, char line_end, const std::vector<std::string>& paths,
            const std::optional<std::string>& bare_key)
      : held(data),
        bytes(bytes_of(held)),
        found(without_gil([&] { return scan_json_lines(bytes, line_end, paths, bare_key); })) {}

  py::list keys() const {
    py::list names;
    for (int32_t id = 0; id < found.keys.size(); ++id) names.append(to_str(found.keys.word(id)));
    return names;
  }

  PyTexts values(int32_t key) const { return {found.values(key), held}; }

  Array<int64_t> places(int32_t key) const {
    std::vector<std::array<int64_t, 2>> spans;
    for (const std::string_view value : found.values(key)) {
      const int64_t start = value.empty() ? 0 : value.data() - bytes.data();
      spans.push_back({start, start + int64_t(value.size())});
    }
    return to_matrix(spans);
  }

  std::optional<PyTexts> strings(int32_t key) const {
    Texts texts = found.values(key);
    size_t size = 0;
    for (const std::string_view text : texts) {
      if (text.empty() || (text[0] != '"' && text != "null")) return std::nullopt;
      size += text.size();
    }
    const py::bytearray unescaped(nullptr, size);
    char* out = PyByteArray_AS_STRING(unescaped.ptr());
    without_gil([&] {
      for (std::string_view& text : texts) {
        text = text.substr(1, text[0] == '"' ? text.size() - 2 : 0);
        if (text.find('\\') == text.npos) continue;
        char* start = std::exchange(out, unescape_json(text, out));
        text = {start, size_t(out - start)};
      }
    });
    return PyTexts{std::move(texts), py::make_tuple(held, unescaped)};
  }

  py::memoryview held;
  std::string_view bytes;
  JsonRecords found;
};

}  // namespace

void bind_records(py::module_& module) {
  py::class_<Dialect>(module, "Dialect")
      .def(py::init(&make_dialect), py::arg("delimiter"), py::arg("line_end"), py::arg("width") = 0,
           py::arg("header") = std::vector<std::string>(), py::arg("padded") = true,
           py::arg("quotes_strings") = false, py::arg("free_column") = -1);
  module.def("scan_rows", &rows_of);
  py::class_<JsonLines>(module, "JsonLines")
      .def(py::init<const py::bytearray&, char, const std::vector<std::string>&,
                    const std::optional<std::string>&>())
      .def("records", [](const JsonLines& lines) { return to_matrix(lines.found.records); })
      .def("bad_lines", [](const JsonLines& lines) { return to_matrix(lines.found.bad_lines); })
      .def("keys", &JsonLines::keys)
      .def("values", &JsonLines::values)
      .def("places", &JsonLines::places)
      .def("strings", &JsonLines::strings);
}

}  // namespace pyaan
