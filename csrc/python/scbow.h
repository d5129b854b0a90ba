// Checked views of SCBow's arrays, for the binding files of its trainers.
#pragma once

#include <stdexcept>
#include <string>

#include "python/common.h"
#include "scbow/examples.h"

namespace pyaan {

// An array that native code writes to, so it must not be converted.
using MutableFloats = py::array_t<float, py::array::c_style>;

inline void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

// `_core.Targets`: validated once, and keeps its arrays alive.
struct PyTargets {
  Targets view;
  int64_t size;
  py::object owner;
};

}  // namespace pyaan
