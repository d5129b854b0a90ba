// What the binding files share: checks, array types and the batch of texts.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "python/gil.h"
#include "text/tokenizer.h"

namespace pyaan {

namespace py = pybind11;

// Python sees a DataError.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

// As an argument it is converted, by a copy, when its type or layout differs.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// An array that native code writes to, so it must not be converted.
using MutableFloats = py::array_t<float, py::array::c_style>;

// Whether each of them lies in [0, size).
template <class Indices>
bool all_below(const Indices& indices, int64_t size) {
  return std::all_of(indices.data(), indices.data() + indices.size(),
                     [=](int64_t i) { return 0 <= i && i < size; });
}

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// An array that takes over a std::vector or a Buffer without copying it.
template <class Container>
auto to_array(Container values) {
  using Value = std::remove_pointer_t<decltype(values.data())>;
  auto* held = new Container(std::move(values));
  const py::capsule owner(held, [](void* pointer) { delete static_cast<Container*>(pointer); });
  return Array<Value>(py::ssize_t(held->size()), held->data(), owner);
}

// A read-only array over memory that `owner` keeps alive.
template <class T>
Array<T> view_of(const T* data, int64_t size, py::handle owner) {
  Array<T> array(py::ssize_t(size), data, owner);
  array.attr("setflags")(false);
  return array;
}

// `_core.Texts`: views of UTF-8 that `owner` keeps alive and unchanged while the GIL is released.
struct PyTexts {
  Texts views;
  py::object owner;
};

// The UTF-8 of a str, with '?' for a lone surrogate. Any copy that this needs is appended to `copies`.
std::string_view utf8_of(py::handle text, py::object& copies);

// For each byte position up to the end, how many characters come before it.
std::vector<int64_t> characters_before(std::string_view utf8);

// Bad bytes become U+FFFD.
py::str to_str(std::string_view bytes);

}  // namespace pyaan
