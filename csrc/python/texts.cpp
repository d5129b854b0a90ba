#include "python/common.h"
#include "text/hashing.h"

namespace pyaan {

std::string_view utf8_of(py::handle text, py::object& copies) {
  if (PyUnicode_IS_ASCII(text.ptr())) {
    return {static_cast<const char*>(PyUnicode_DATA(text.ptr())), size_t(PyUnicode_GET_LENGTH(text.ptr()))};
  }
  // Not PyUnicode_AsUTF8, which would leave a second copy inside each of the caller's strings for good.
  const auto bytes =
      py::reinterpret_steal<py::object>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "replace"));
  if (!bytes) throw py::error_already_set();
  if (!copies) copies = py::list();
  if (PyList_Append(copies.ptr(), bytes.ptr()) != 0) throw py::error_already_set();
  return {PyBytes_AS_STRING(bytes.ptr()), size_t(PyBytes_GET_SIZE(bytes.ptr()))};
}

std::vector<int64_t> characters_before(std::string_view utf8) {
  std::vector<int64_t> counts{0};
  for (const char byte : utf8) counts.push_back(counts.back() + ((byte & 0xC0) != 0x80));
  return counts;
}

py::str to_str(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), py::ssize_t(bytes.size()), "replace");
  if (!text) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

namespace {

PyTexts from_strings(const py::iterable& strings) {
  const py::tuple held(strings);  // Another thread may change the caller's list.
  py::object copies = py::list();
  PyTexts texts{{}, py::make_tuple(held, copies)};
  texts.views.reserve(held.size());
  for (const py::handle text : held) {
    if (!PyUnicode_Check(text.ptr())) {
      throw py::type_error("text " + std::to_string(texts.views.size()) + " is of type " +
                           Py_TYPE(text.ptr())->tp_name + ", not str");
    }
    texts.views.push_back(utf8_of(text, copies));
  }
  return texts;
}

PyTexts from_buffer(const py::buffer& buffer, const Array<int64_t>& starts, const Array<int64_t>& ends) {
  const py::memoryview held(buffer);  // While it lives, the buffer cannot be resized or closed.
  const Py_buffer* bytes = PyMemoryView_GET_BUFFER(held.ptr());
  require(PyBuffer_IsContiguous(bytes, 'C') && starts.size() == ends.size(),
          "Texts: expected a contiguous buffer, and as many starts as ends");
  PyTexts texts{Texts(starts.size()), held};
  for (py::ssize_t i = 0; i < starts.size(); ++i) {
    const int64_t start = starts.data()[i], end = ends.data()[i];
    if (start < 0 || end < start || end > bytes->len) {
      throw std::invalid_argument("Texts: text " + std::to_string(i) + " lies outside the buffer");
    }
    texts.views[i] = {static_cast<const char*>(bytes->buf) + start, size_t(end - start)};
  }
  return texts;
}

std::string_view text_at(const PyTexts& texts, int64_t index) {
  const auto size = int64_t(texts.views.size());
  if (index < -size || index >= size) throw py::index_error("no text " + std::to_string(index));
  return texts.views[index < 0 ? index + size : index];
}

PyTexts take(const PyTexts& texts, const Array<int64_t>& indices) {
  PyTexts taken{Texts(indices.size()), texts.owner};
  for (py::ssize_t i = 0; i < indices.size(); ++i) taken.views[i] = text_at(texts, indices.data()[i]);
  return taken;
}

py::list to_list(const PyTexts& texts) {
  py::list strings;
  for (const std::string_view view : texts.views) strings.append(to_str(view));
  return strings;
}

py::list tokenize(const py::str& text, bool whitespace) {
  py::object copies;
  const std::string_view bytes = utf8_of(text, copies);
  const std::vector<int64_t> characters = characters_before(bytes);
  Tokenizer tokenizer(whitespace ? TokenMode::whitespace : TokenMode::unicode, true);
  py::list tokens;
  for (int64_t i = 0, count = tokenizer.split(bytes); i < count; ++i) {
    const ByteSpan span = tokenizer.span(i);
    tokens.append(py::make_tuple(to_str(tokenizer.token(i)), characters[span.begin], characters[span.end]));
  }
  return tokens;
}

}  // namespace

void bind_texts(py::module_& module) {
  py::class_<PyTexts>(module, "Texts")
      .def(py::init(&from_strings))
      .def(py::init(&from_buffer))
      .def("__len__", [](const PyTexts& texts) { return texts.views.size(); })
      .def("__getitem__", [](const PyTexts& texts, int64_t index) { return to_str(text_at(texts, index)); })
      .def("tolist", &to_list)
      .def("take", &take);
  module.def("tokenize", &tokenize, py::arg("text"), py::arg("whitespace") = false);
  module.def("hash_word", [](std::string_view word) { return hash_word(word.data(), word.size()); });
}

}  // namespace pyaan
